"""How well anything could correlate with people, and how well the count alone does."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from countlens.analyses.quantifiers.resampling import group_weights, interval, named, rank_correlations, spearman
from countlens.analyses.quantifiers.vocabulary import STATEMENTS
from countlens.scoring.intervals import Floats
from countlens.scoring.metrics import Row

_SPLITS = 500
_RESAMPLED_SPLITS = 10
_FALLING = ("few", "a few", "some")


def human_levels(ratings: pd.DataFrame, quantifier: str) -> dict[str, pd.DataFrame]:
    """One statement's single ratings and image means: `id`, `human`, and the count-only `baseline`."""
    rows = ratings[ratings["quantifier"] == quantifier]
    sign = -1 if quantifier in _FALLING else 1
    single = pd.DataFrame({"id": rows["img_name"], "human": rows["value"], "baseline": sign * rows["count"]})
    return {"rating": single.reset_index(drop=True), "image": single.groupby("id").mean().round(9).reset_index()}


def ceiling_rows(ratings: pd.DataFrame) -> Iterator[Row]:
    """The ceiling is the square root of the reliability: a noise-free rater's correlation with people."""
    people = pd.Index(ratings["participant"].unique())
    rng = np.random.default_rng(0)
    halves = np.column_stack([rng.permutation(len(people)) < len(people) // 2 for _ in range(_SPLITS)])
    for quantifier in STATEMENTS:
        rows = ratings[ratings["quantifier"] == quantifier]
        if rows.empty:
            continue
        agreement = {
            "rating": _two_raters(rows),
            "image": _split_half(rows, halves[people.get_indexer(rows["participant"])]),
        }
        for level, human in human_levels(rows, quantifier).items():
            estimate = np.array(interval(agreement[level], rows["img_name"].nunique()))
            reliability = np.clip(estimate, 0, 1)
            if level == "image":
                reliability = 2 * reliability / (1 + reliability)  # Spearman-Brown: from half to all raters.
            defined = estimate[0] > 0
            ceiling, low, high = np.sqrt(reliability) if defined else (np.nan,) * 3
            count, _, _ = spearman(human[["baseline", "human"]], human["id"])
            yield {
                "level": level,
                "quantifier": quantifier,
                "n": len(human),
                "agreement": estimate[0],
                **named("ceiling", (ceiling, low, high), main=True),
                **named("count_only", (count["spearman"], count["ci_low"], count["ci_high"])),
                "note": count["note"] if defined else "undefined: no agreement between raters",
            }


def _two_raters(rows: pd.DataFrame) -> Floats:
    """The correlation over all ordered pairs of people who rated the same image."""
    rows = rows[["img_name", "participant", "value"]]
    pairs = rows.merge(rows, on="img_name").query("participant_x != participant_y")
    values = pairs[["value_x", "value_y"]].to_numpy(float)
    draws: Floats = rank_correlations(values, group_weights(pairs["img_name"]))[0, 1]
    return draws


def _split_half(rows: pd.DataFrame, in_first: Floats) -> Floats:
    """The correlation between two halves' image means, averaged over the splits in `in_first`'s columns."""
    images, values = rows["img_name"].to_numpy(), rows["value"].to_numpy(float)[:, None]
    first, second = (
        pd.DataFrame(np.where(half, values, np.nan)).groupby(images).mean().round(9)
        for half in (in_first, np.logical_not(in_first))
    )
    both = first.notna() & second.notna()
    weights = group_weights(np.arange(len(first)))
    # A few splits show how the draws spread; all of them give the value.
    splits = [
        rank_correlations(np.column_stack([first[i], second[i]])[both[i]], weights[both[i]])[0, 1]
        for i in range(_RESAMPLED_SPLITS)
    ]
    draws: Floats = np.mean(splits, axis=0)
    draws[0] = first.where(both).rank().corrwith(second.where(both).rank()).mean()
    return draws
