"""How the report words patching and steering: their figure's title and numbers, their table's codes, and terms."""

from countlens.analyses.analysis import Numbers

NUMBERS = {"causal": Numbers("causal", "experiment site layer effect ci_low ci_high", across="site")}

TITLES = {"causal": "Patching and steering"}

WORDS = {
    "patch": "patching the decoder",
    "patch-equal-area": "patching the decoder, at equal area",
    "patch-vision": "patching the vision encoder",
    "steer": "steering towards the truth",
    "steer-random": "steering at random",
    "steer-away": "steering away from the truth",
    "site: image": "image tokens",
    "site: question": "question tokens",
    "site: answer": "answer position",
    "site: object": "the object's patches",
    "site: elsewhere": "as many other patches",
}

TERMS = {
    "Steering": "Pushing the state at the answer position from the count that was answered towards the true one. "
    "It needs the true count, so it is a diagnosis and no repair.",
    "Logit": "A token's score before it becomes a probability.",
}
