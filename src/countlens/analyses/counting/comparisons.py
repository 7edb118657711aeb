"""Paired comparisons between conditions."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from countlens.datasets.roles import NOT_TESTS
from countlens.scoring import intervals
from countlens.scoring.metrics import Row, table_by

_SCENE = ["label", "group", "truth"]
_ERROR = "error_difference error_low error_high error_p_value"
_CALIPER = 0.25  # In cells.


def closed(scored: pd.DataFrame, dataset: str) -> pd.DataFrame:
    return scored[(scored["dataset"] == dataset) & (scored["prompt"] == "closed")]


def same_scenes(first: pd.DataFrame, second: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Both, cut down to the targets, layouts and counts that they share."""
    shared = first[_SCENE].drop_duplicates().merge(second[_SCENE].drop_duplicates())
    return first.merge(shared), second.merge(shared)


def comparisons_table(scored: pd.DataFrame) -> pd.DataFrame:
    columns = "comparison level n first second difference ci_low ci_high p_value groups"
    return table_by(scored, ["model"], columns, _comparisons)


def model_comparisons(answers: pd.DataFrame) -> pd.DataFrame:
    """Each model minus each other, in accuracy and in capped error, on the questions that both were asked."""

    def rows(run: pd.DataFrame) -> Iterator[Row]:
        for (model, ours), (other, theirs) in combinations(run.groupby("model"), 2):
            both = ours.merge(theirs, on=["id", "group"], suffixes=("", "_other"))
            right, other_right, groups = both["correct"].astype(bool), both["correct_other"].astype(bool), both["group"]
            result = intervals.difference(right, groups, other_right, groups)
            error = intervals.difference(both["capped"] / 100, groups, both["capped_other"] / 100, groups)
            sizes = {"n": len(both), "groups": groups.nunique()}
            sizes |= {"only_model": (right & ~other_right).sum(), "only_other": (~right & other_right).sum()}
            errors = dict(zip(_ERROR.split(), error, strict=True))
            yield {"model": model, "other": other, "difference": result.value, **sizes, **result._asdict(), **errors}

    columns = f"model other n difference ci_low ci_high p_value groups only_model only_other {_ERROR}"
    return table_by(answers[~answers["dataset"].isin(NOT_TESTS)], ["dataset", "prompt"], columns, rows)


def _comparisons(answers: pd.DataFrame) -> Iterator[Row]:
    baseline, distractors = closed(answers, "baseline"), closed(answers, "distractors")
    clustered, scattered = closed(answers, "clustered"), closed(answers, "scattered")
    asked_otherwise = answers[(answers["dataset"] == "baseline") & (answers["prompt"] != "closed")].groupby("prompt")
    pairs = [(f"{prompt} - closed", "all", same_scenes(part, baseline)) for prompt, part in asked_otherwise]
    parts = [("all", distractors), *distractors.groupby("distractor_type")]
    parts += [(f"{number:g} added", part) for number, part in distractors.groupby("distractor_count")]
    pairs += [("distractors - baseline", level, same_scenes(part, baseline)) for level, part in parts]
    pairs += [("clustered - scattered", "all", same_scenes(clustered, scattered))]
    pairs += [("clustered - scattered", "matched distance", _match_distance(clustered, scattered))]
    for comparison, level, (first, second) in pairs:
        if len(first) and len(second):
            result = intervals.difference(first["correct"], first["group"], second["correct"], second["group"])
            means = {"first": 100 * first["correct"].mean(), "second": 100 * second["correct"].mean()}
            yield {
                "comparison": comparison,
                "level": level,
                "n": len(first),
                "groups": first["group"].nunique(),
                **means,
                **result._asdict(),
                "difference": result.value,
            }


def _match_distance(clustered: pd.DataFrame, scattered: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Pair layouts of one count whose objects lie, on average, equally far from the image's centre.

    Scattered objects are in border cells far more often, so the plain comparison mixes spacing with position.
    """
    pairs = []
    ours, theirs = (
        part[["truth", "group", "eccentricity"]].drop_duplicates().dropna() for part in (clustered, scattered)
    )
    for count, near in ours.groupby("truth"):
        far = theirs[theirs["truth"] == count]
        gaps = np.abs(near["eccentricity"].to_numpy()[:, None] - far["eccentricity"].to_numpy())
        for i, j in zip(*linear_sum_assignment(np.where(gaps <= _CALIPER, gaps, 1e6)), strict=True):
            if gaps[i, j] <= _CALIPER:
                pairs.append((count, far["group"].iloc[j], near["group"].iloc[i]))
    if not pairs:
        return clustered[:0], scattered[:0]
    matched = scattered.merge(pd.DataFrame(pairs, columns=["truth", "group", "partner"]))
    return same_scenes(clustered, matched.assign(group=matched["partner"]))
