"""How the report words the counting analysis: its figures' titles and numbers, its tables' codes, and its terms."""

from typing import TYPE_CHECKING

from countlens.analyses.analysis import Numbers
from countlens.datasets.roles import BASELINE, NOT_TESTS
from countlens.inference.specs import CLOSED, OPEN

if TYPE_CHECKING:
    import pandas as pd


def _tests(rows: "pd.DataFrame") -> "pd.DataFrame":
    return rows[~rows["dataset"].isin(NOT_TESTS)]


def _closed_baseline(rows: "pd.DataFrame") -> "pd.DataFrame":
    return rows[(rows["dataset"] == BASELINE) & (rows["prompt"] == CLOSED)]


def _asked_both_ways(rows: "pd.DataFrame") -> "pd.DataFrame":
    rows = rows[(rows["dataset"] == BASELINE) & rows["prompt"].isin([CLOSED, OPEN])]
    return rows[rows["model"].isin(rows.loc[rows["prompt"] == OPEN, "model"])]


def _by_class_count_and_size(rows: "pd.DataFrame") -> "pd.DataFrame":
    return rows[rows["column"].isin(["label", "count", "object_size"])]


_F1 = "model prompt count f1 f1_low f1_high"
_CONFUSION = Numbers("confusion", "dataset prompt truth predicted n", _tests)

NUMBERS: dict[str, str | Numbers] = {
    "accuracy": "accuracy dataset prompt model accuracy ci_low ci_high chance n unparsed",
    "accuracy_by_count": Numbers("accuracy_by_count", "dataset prompt model count accuracy ci_low ci_high n", _tests),
    "f1_by_count": Numbers("accuracy_by_count", _F1, _closed_baseline),
    "f1_open_closed": Numbers("accuracy_by_count", _F1, _asked_both_ways, across="prompt"),
    "errors_by": Numbers(
        "errors_by", "model prompt column value error error_low error_high bias accuracy n", _by_class_count_and_size
    ),
    "confusion": _CONFUSION,
    "answer_vs_truth": _CONFUSION,
    "comparisons": "comparisons model comparison level difference ci_low ci_high first second n",
}

TITLES = {
    "accuracy": "Accuracy on each dataset",
    "accuracy_by_count": "Accuracy at each count",
    "f1_by_count": "F1 at each count",
    "errors_by": "Errors by class, count and size",
    "confusion": "Confusion matrices",
    "answer_vs_truth": "Answer against truth",
    "settings": "The kinds of scene",
    "comparisons": "Conditions compared",
    "f1_open_closed": "With and without options",
}

WORDS = {
    "chance": "chance level (%)",
    "unparsed": "unread (%)",
    "error": "MAE",
    "truth": "true count",
    "predicted": "answer",
    "column": "split by",
    "label": "class",
    "level": "part",
    "first": "first condition (%)",
    "second": "second condition (%)",
    "difference": "difference (points)",
    "open - closed": "open minus closed questions",
    "distractors - baseline": "distractors minus baseline",
    "clustered - scattered": "clustered minus scattered",
}

TERMS = {
    "Closed question": "One that lists the counts to choose from, which are its options.",
    "Open question": "One that lists no options.",
    "Reworded question": "The open question in the words of `prompts.reworded`.",
    "Dual encoder": "A model such as CLIP, which writes no text. It gets a caption for each option (“a photo of 3 red "
    "squares”), and its answer is the caption that it finds nearest to the image.",
    "Chance level": "The accuracy of a random pick among the options. Where there are none, it is that of always "
    "answering the commonest count.",
    "Equal questions": "Questions that differ in nothing but the image. A model that ignores the image can't give "
    "higher answers to those whose images hold more objects, however well it guesses from the words.",
    "F1": "The harmonic mean of how often something is found, and how often it is right when said.",
    "MAE, mean absolute error": "By how many objects an answer is off, on average.",
    "Bias": "The mean of the answer minus the true count. Below zero, the model counts too few.",
    "Runaway": "An answer of more than ten times the dataset's largest count, and more than 100.",
    "Unread": "An answer in which no count was found. It counts as wrong.",
    "Capped error": "The mean absolute error, where no answer is off by more than the dataset's largest count (at "
    "least 10), and an unread one by that much. So no single answer decides a ranking.",
    "Test split": "The photos that are set aside for scoring.",
    "Baseline": "The main set of drawn test scenes, each with one kind of object and nothing else.",
    "Distractor": "An object of another kind than the one asked about. The scenes called distractors have some.",
    "Clustered, scattered": "Two sets of drawn scenes, whose objects lie close together or far apart.",
    "Recognition": "Drawn scenes of one object, whose shape or colour is asked for. They test no counting.",
    "Varied-size": "Drawn scenes whose objects vary in size, so that their area doesn't give the count away.",
    "Chain": "The scenes of one layout, which grows by one object at a time.",
}
