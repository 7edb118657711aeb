"""The report's questions, the figures that answer each, and how to read them."""

from typing import NamedTuple


class Section(NamedTuple):
    """`figures` maps a figure's name, or the folder of one figure per model, to its caption."""

    question: str
    figures: dict[str, str]


_CURVES = (
    'How well each statement fits as the count grows. The rows are the ways of asking a model. "Few" should fall '
    'and "many" rise; a flat line means that the count plays no part.'
)
_ALIGNMENT = (
    "Rank correlation with people's ratings, {}. The ceiling is what people's own disagreement allows. A model "
    "shows more than a sense of number only where it beats the count alone."
)

SECTIONS = [
    Section("Can it count?", {
        "accuracy": "Correct answers on each dataset. A closed question lists the options and an open one doesn't.",
        "accuracy_by_count": "Accuracy at each true count. A lone peak marks a favourite answer, not a skill.",
        "f1_by_count": "F1 on the baseline. Unlike accuracy, it also falls when a count is said too often.",
        "confusion": "Each row is a true count, and shows where its answers go. Right answers lie on the diagonal; "
                     "a dark column is a favourite answer, and ? is an answer with no number.",
    }),
    Section("What disturbs it?", {
        "settings": "One image from each setting, with its target and true count.",
        "comparisons": "Paired differences between conditions. A bar that crosses zero shows no clear effect. Matched "
                       "distance compares layouts that lie equally far from the image's centre.",
        "f1_open_closed": "F1 with and without the list of options. A gap is the effect of the list alone.",
    }),
    Section("Where is the count lost?", {
        "layers": "How often a linear probe reads the count from each layer. V is the image tokens and H all tokens, "
                  "as their mean or their last; Enc is the encoder's output. Trust the panel that holds out the most: "
                  "the paper's folds let a probe recognise layouts. Grey marks are probes on the image itself, and "
                  "shuffled labels show chance. A probe shows what can be decoded, not what the model uses.",
    }),
    Section("Does the repair help, and at what cost?", {
        "repair": "Accuracy before and after retraining the output head, with a mark for each seed. Grey marks need "
                  "no trained head: answers clamped to the training range, restricted to valid counts, or with a bias "
                  "for each count. A repair is worth what it adds to those.",
        "repair_by_count": "The change at each count. F1 should rise and the mean absolute error fall; the grey bars "
                           "show how far they could.",
        "side_effects": "Real generation with the repaired head. Left: counts inside and outside the training range. "
                        "Right: how often answers that have nothing to do with counting stay word for word the same.",
    }),
    Section("How does it use quantifiers?", {
        "quantifier_curves_vaquum": _CURVES,
        "quantifier_alignment_images": _ALIGNMENT.format("averaged for each image"),
        "quantifier_alignment_ratings": _ALIGNMENT.format("taken one by one"),
        "quantifier_curves_scenes": _CURVES,
        "quantifier_curves_photos": _CURVES,
        "quantifier_number_or_area": "Whether the number of objects or the area that they cover drives each "
                                     "quantifier: each one's correlation, with the other held fixed.",
        "quantifier_true_or_own_count": "Whether quantifiers follow the true count or the model's own estimate of it: "
                                        "each one's correlation, with the other held fixed.",
    }),
]  # fmt: skip
