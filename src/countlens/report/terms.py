"""The terms and the words for tables' codes that belong to no single analysis."""

from countlens.scoring.certainty import RULE

TERMS = {
    "Group": "Images that are not independent, such as the scenes of one layout, or the questions about one photo. "
    "Certainty rests on the number of groups, and not of images.",
    "95% interval": "The range in which a number would plausibly lie with many more such images. It is written in "
    "brackets, or drawn as a bar or a band.",
    "Clear, clearly": RULE,
    "The paper": "Alghisi, Roccabruna, Rizzoli, Mousavi and Riccardi, “[De|Re]constructing VLMs’ Reasoning in "  # noqa: RUF001
    "Counting”, which the experiments on drawn scenes follow.",
    "VAQUUM paper": "Wong, Nouwen and Gatt, “VAQUUM: Are Vague Quantifiers Grounded in Visual Data?”.",
    "Layout": "Where the objects of a drawn scene lie. One layout is drawn with each kind of object.",
    "Vision encoder": "The part of a model that turns the image into states, in a series of blocks.",
    "Image token": "One of the states that stand for the image among the words of the question.",
    "Answer position": "The last token before the model writes its count.",
    "Held out": "Kept out of training, so that it can serve as a test.",
    "Decoder": "The language model, which gets the image tokens and the question, and writes the answer.",
    "Patching": "Running the model on one scene, with some states copied from a scene of another count. The effect "
    "is 0 if its logit difference between the two counts stays as it was, and 1 if it becomes that of the other "
    "scene.",
    "Connector": "The part that turns the vision encoder's output into image tokens.",
    "Output layer": "The model's last matrix, also called its head, which turns its final state into a score for each "
    "token. The repair `rows` retrains its rows for the digits, and `full` all of it, as in the paper.",
}

WORDS = {
    "n": "number",
    "accuracy": "accuracy (%)",
    "count": "true count",
    "prompt": "question",
    "prompt: closed": "closed questions",
    "prompt: open": "open questions",
    "prompt: reworded": "reworded questions",
    "dataset: training": "training scenes",
    "train: training": "training scenes",
    "f1": "F1",
    "mae": "MAE",
    "p_value": "p",
    "p_holm": "corrected p",
    "predictor: estimate": "own count",
    "spearman": "rank correlation",
    "partial": "partial rank correlation",
    "logprob": "log-probability",
    "logprob_normalised": "normalised probability",
    "score: blank": "blank-image control",
    "score: choice": "chosen of six",
    "choice_without_base": "chosen of five",
    "quantifier: base": "the bare statement",
}
