"""How the report words the quantifier study."""

TERMS = {
    "Quantifier": "One of “few”, “a few”, “some”, “many” and “a lot of”.",
    "Statement": "A sentence such as “There are many cups in the image.”, of which there is one for each quantifier.",
    "Bare statement": "The sentence with no quantifier: “There are cups in the image.”",
    "Rated photos": "The photos of the VAQUUM paper, for which people rated each statement.",
    "Rating": "A number from 0 to 100 for how well a statement fits an image. People set it on a slider, and a model "
    "writes it.",
    "Normalised probability": "The probability that the model writes a statement, as a share of that of all five "
    "statements and the bare one.",
    "Choices": "How often the model picks a statement from a list that is shown in several orders. The list has the "
    "bare statement too, unless the text says otherwise.",
    "Own count": "The model's answer when it is asked how many objects there are.",
    "Count alone": "The correlation with people's ratings that the true count gives by itself, on the same photos. "
    "It is negated for “few”, “a few” and “some”.",
    "People's ceiling": "The correlation with people's ratings that a rater without noise would have. It is estimated "
    "from how well people agree on the same photos, and so is uncertain where these are few.",
}
