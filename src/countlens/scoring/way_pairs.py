"""The pairs of ways of asking that are compared. All of a study's pairs are one family of tests."""

from collections.abc import Iterator
from itertools import combinations

import pandas as pd

from countlens.inference.specs import CLOSED, OPEN
from countlens.inference.ways import BUILT_IN
from countlens.scoring import intervals
from countlens.scoring.certainty import holm

WayPair = tuple[str, str, frozenset[str]]
"""A model, a dataset, and the names of two ways of asking."""


def way_pairs(answers: pd.DataFrame) -> Iterator[tuple[str, str, pd.DataFrame]]:
    """For one model on one dataset: a way, another, and a row for each question. The other's columns end in `_other`.

    The built-in ways come first, so that they are what is subtracted.
    """
    ways = sorted(answers["prompt"].unique(), key=lambda name: (name != CLOSED, name != OPEN, name))
    for other, way in combinations(ways, 2):
        first, second = (answers[answers["prompt"] == name] for name in (way, other))
        yield way, other, first.merge(second, on=["id", "group"], suffixes=("", "_other"), validate="one_to_one")


def corrected_p_values(scored: pd.DataFrame) -> dict[WayPair, float]:
    """`p_holm` of way_comparisons.csv, which has all pairs wherever a config adds a way of asking."""
    p_values: dict[WayPair, float] = {}
    for (model, dataset), answers in scored.groupby(["model", "dataset"]):
        if set(answers["prompt"]) <= set(BUILT_IN):
            continue
        for way, other, both in way_pairs(answers):
            correct, other_correct = both["correct"].astype(bool), both["correct_other"].astype(bool)
            difference = intervals.difference(correct, both["group"], other_correct, both["group"])
            p_values[str(model), str(dataset), frozenset([way, other])] = difference.p_value
    return dict(zip(p_values, holm(p_values.values()), strict=True))
