"""How the report words the quantifier study: its figures' titles and numbers, its tables' codes, and its terms."""

from functools import partial
from typing import TYPE_CHECKING

from countlens.analyses.analysis import Numbers
from countlens.analyses.quantifiers.sources import PAPERS_PHOTOS
from countlens.analyses.quantifiers.specs import VAQUUM
from countlens.analyses.quantifiers.vocabulary import BASE, MAIN_SCORES, PEOPLE, SCENES

if TYPE_CHECKING:
    import pandas as pd


def _curves_on(dataset: str | None, table: "pd.DataFrame") -> "pd.DataFrame":
    """People's curves and the models'. If `dataset` is None, the models' are those on the user's photos."""
    is_on_dataset = ~table["dataset"].isin([VAQUUM, SCENES]) if dataset is None else table["dataset"] == dataset
    return table[(table["score"] == PEOPLE) | (is_on_dataset & table["score"].isin(MAIN_SCORES))]


def _alignment_at(level: str, table: "pd.DataFrame") -> "pd.DataFrame":
    is_drawn = table["score"].isin(["logprob", "blank", *MAIN_SCORES]) & (table["quantifier"] != BASE)
    return table[is_drawn & (table["level"] == level)]


def _rivals_on_scenes(table: "pd.DataFrame") -> "pd.DataFrame":
    is_drawn = table["score"].isin(["logprob_normalised", "rating", "choice_without_base"])
    return table[is_drawn & (table["quantifier"] != BASE) & (table["dataset"] == SCENES)]


_CURVES = "dataset score quantifier model count mean ci_low ci_high"
_ALIGNMENT = "score model quantifier spearman ci_low ci_high count_only ceiling published photos"
_RIVALS = "score model predictor quantifier partial partial_low partial_high"

NUMBERS: dict[str, str | Numbers] = {
    "quantifier_curves_vaquum": Numbers("quantifier_curves", _CURVES, partial(_curves_on, VAQUUM), across="model"),
    "quantifier_curves_scenes": Numbers("quantifier_curves", _CURVES, partial(_curves_on, SCENES), across="model"),
    "quantifier_curves_photos": Numbers("quantifier_curves", _CURVES, partial(_curves_on, None), across="model"),
    "quantifier_alignment_images": Numbers("quantifier_alignment", _ALIGNMENT, partial(_alignment_at, "image")),
    "quantifier_alignment_ratings": Numbers("quantifier_alignment", _ALIGNMENT, partial(_alignment_at, "rating")),
    "quantifier_number_or_area": Numbers("quantifier_number_or_area", _RIVALS, _rivals_on_scenes),
    "quantifier_true_or_own_count": Numbers("quantifier_true_or_own_count", _RIVALS, _rivals_on_scenes),
}

TITLES = {
    "quantifier_curves": "Each statement against the count",
    "quantifier_alignment_images": "Against people's mean ratings",
    "quantifier_alignment_ratings": "Against people's single ratings",
    "quantifier_number_or_area": "Count or area",
    "quantifier_true_or_own_count": "True count or own count",
}

WORDS = {f"score: {score}": words for score, words in MAIN_SCORES.items()} | {
    "score: people": "people's ratings",
    "dataset: vaquum": "the rated photos",
    "dataset: quantifier-scenes": "the drawn scenes",
    "count_only": "count alone",
    "ceiling": "people's ceiling",
    "published": f"published, on all {PAPERS_PHOTOS:,} photos",
}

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
