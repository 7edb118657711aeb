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


def model_comparisons(scored: pd.DataFrame) -> pd.DataFrame:
    """Each model minus each other, on the images that both were asked about."""

    def rows(run: pd.DataFrame) -> Iterator[Row]:
        correct = run.pivot(index=["id", "group"], columns="model", values="correct")
        for model, other in combinations(correct, 2):
            both = correct[[model, other]].dropna().astype(bool)
            groups = both.index.get_level_values("group")
            result = intervals.difference(both[model], groups, both[other], groups)
            sizes = {"n": len(both), "groups": groups.nunique()}
            yield {"model": model, "other": other, "difference": result.value, **sizes, **result._asdict()}

    tests = scored[~scored["dataset"].isin(NOT_TESTS)]
    return table_by(tests, ["dataset", "prompt"], "model other n difference ci_low ci_high p_value groups", rows)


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
