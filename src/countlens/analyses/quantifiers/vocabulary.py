"""The names that the quantifier study's files and tables share."""

BASE = "base"
"""The bare statement, which has no quantifier: "There are cups in the image"."""

QUANTIFIERS = ("few", "a few", "some", "many", "a lot of")
STATEMENTS = (*QUANTIFIERS, BASE)

SCENES = "quantifier-scenes"
"""The synthetic dataset, in which the number of objects and their area vary separately."""

PEOPLE = "people"
"""The `model` and the `score` of table rows that describe the human ratings."""

COUNT = "count"
"""What a model's scores are held against on images that people haven't rated."""

MAIN_SCORES = {
    "logprob_normalised": "normalised probabilities",
    "rating": "ratings",
    "choice": "choices",
    "choice_without_base": "choices without the bare statement",
}
"""The scores on which a verdict rests, with the words for each."""
