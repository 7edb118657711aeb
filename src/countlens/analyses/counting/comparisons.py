"""Paired comparisons: of one model under two conditions, and of two models on the same questions."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from countlens.datasets.roles import BASELINE, CLUSTERED, DISTRACTORS, NOT_TESTS, SCATTERED
from countlens.inference.specs import CLOSED, OPEN, REWORDED
from countlens.scoring import intervals
from countlens.scoring.answers import asked_alike
from countlens.scoring.certainty import holm
from countlens.scoring.metrics import typed_table_by
from countlens.scoring.way_pairs import corrected_p_values

_SCENE = ["label", "group", "truth"]  # The target, the layout and the count
_CALIPER = 0.25  # In cells, how much two matched layouts may differ in their distance from the centre
_COST_OF_NO_MATCH = 1e6


@dataclass(frozen=True)
class ConditionComparison:
    """A row of comparisons.csv: the accuracy under a `first` and a `second` condition, and their difference."""

    comparison: str
    level: str
    n: int
    first: float
    second: float
    difference: float
    ci_low: float
    ci_high: float
    p_value: float
    groups: int


@dataclass(frozen=True)
class ModelComparison:
    """A row of model_comparisons.csv: `model` minus `other`, in accuracy and in capped error."""

    model: str
    other: str
    n: int
    difference: float
    ci_low: float
    ci_high: float
    p_value: float
    groups: int
    only_model: int  # The questions that only `model` gets right
    only_other: int
    error_difference: float
    error_low: float
    error_high: float
    error_p_value: float
    pairs: int  # How many pairs of models are compared on these questions


class _Conditions(NamedTuple):
    """A model's answers under two conditions, on the same scenes."""

    comparison: str
    level: str
    first: pd.DataFrame
    second: pd.DataFrame


def closed_answers(scored: pd.DataFrame, dataset: str) -> pd.DataFrame:
    """The answers to the paper's own question, the built-in closed one, about one dataset."""
    return scored[(scored["dataset"] == dataset) & (scored["prompt"] == CLOSED)]


def same_scenes(first: pd.DataFrame, second: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Both, cut down to the targets, layouts and counts that they share."""
    shared = first[_SCENE].drop_duplicates().merge(second[_SCENE].drop_duplicates())
    return first.merge(shared), second.merge(shared)


def comparisons_table(scored: pd.DataFrame) -> pd.DataFrame:
    """For each model, what another way of asking, distractors and the objects' spacing do to its accuracy.

    `p_holm` is the p-value, corrected for all rows of the table. A difference that way_comparisons.csv has too gets
    that table's `p_holm`, so that it is clear in both or in neither.
    """
    table = typed_table_by(scored, ["model"], ConditionComparison, _compare_conditions)
    of_ways = corrected_p_values(scored)
    p_values = []
    for model, comparison, own in zip(table["model"], table["comparison"], holm(table["p_value"]), strict=True):
        conditions = frozenset(comparison.split(" - "))
        p_values.append(of_ways.get((model, BASELINE, conditions), own))
    return table.assign(p_holm=p_values)


def _compare_conditions(answers: pd.DataFrame) -> Iterator[ConditionComparison]:
    for comparison, level, first, second in _conditions(answers):
        if first.empty or second.empty:
            continue
        difference = intervals.difference(first["correct"], first["group"], second["correct"], second["group"])
        yield ConditionComparison(
            comparison=comparison,
            level=level,
            n=len(first),
            first=100 * first["correct"].mean(),
            second=100 * second["correct"].mean(),
            difference=difference.value,
            ci_low=difference.ci_low,
            ci_high=difference.ci_high,
            p_value=difference.p_value,
            groups=first["group"].nunique(),
        )


def _conditions(answers: pd.DataFrame) -> Iterator[_Conditions]:
    """Each pair of conditions to compare. Both sides are empty where the study lacks one."""
    main = _main_way(answers)

    def of_dataset(name: str) -> pd.DataFrame:
        return answers[(answers["dataset"] == name) & (answers["prompt"] == main)]

    baseline = of_dataset(BASELINE)
    for prompt, part in answers[answers["dataset"] == BASELINE].groupby("prompt"):
        if prompt != main:
            yield _Conditions(f"{prompt} - {main}", "all", *same_scenes(part, baseline))

    comparison = f"{DISTRACTORS} - {BASELINE}"
    distractors = of_dataset(DISTRACTORS)
    yield _Conditions(comparison, "all", *same_scenes(distractors, baseline))
    for distractor_type, part in distractors.groupby("distractor_type"):
        yield _Conditions(comparison, distractor_type, *same_scenes(part, baseline))
    for number, part in distractors.groupby("distractor_count"):
        yield _Conditions(comparison, f"{number:g} added", *same_scenes(part, baseline))

    comparison = f"{CLUSTERED} - {SCATTERED}"
    clustered = of_dataset(CLUSTERED)
    scattered = of_dataset(SCATTERED)
    yield _Conditions(comparison, "all", *same_scenes(clustered, scattered))
    yield _Conditions(comparison, "matched distance", *_match_distance(clustered, scattered))


def _main_way(answers: pd.DataFrame) -> str:
    """The closed question. Where that is switched off, the open one, or else the first way that the config adds."""
    asked: set[str] = set(answers.loc[~answers["dataset"].isin(NOT_TESTS), "prompt"])
    return min(asked, key=lambda name: (name != CLOSED, name != OPEN, name == REWORDED, name), default=CLOSED)


def _match_distance(clustered: pd.DataFrame, scattered: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Pairs layouts of one count whose objects lie, on average, equally far from the image's centre.

    Scattered objects are in border cells far more often, so the plain comparison mixes spacing with position.
    """
    scattered_layouts = _layouts(scattered)
    pairs = []
    for count, partners in _layouts(clustered).groupby("truth"):
        layouts = scattered_layouts[scattered_layouts["truth"] == count]
        # [clustered layouts, scattered layouts]
        gaps = np.abs(partners["eccentricity"].to_numpy()[:, None] - layouts["eccentricity"].to_numpy())
        is_close = gaps <= _CALIPER
        rows, columns = linear_sum_assignment(np.where(is_close, gaps, _COST_OF_NO_MATCH))
        for row, column in zip(rows, columns, strict=True):
            if is_close[row, column]:
                pairs.append((count, layouts["group"].iloc[column], partners["group"].iloc[row]))
    if not pairs:
        return clustered[:0], scattered[:0]

    # Each scattered layout takes the group of its clustered partner, so that the two are paired.
    matched = scattered.merge(pd.DataFrame(pairs, columns=["truth", "group", "partner"]))
    return same_scenes(clustered, matched.assign(group=matched["partner"]))


def _layouts(answers: pd.DataFrame) -> pd.DataFrame:
    return answers[["truth", "group", "eccentricity"]].drop_duplicates().dropna()


def model_comparisons(answers: pd.DataFrame) -> pd.DataFrame:
    """Each pair of models, on the questions that both were asked. `answers` come from `with_errors`.

    `p_holm` and `error_p_holm` are the two p-values, each corrected for all rows of the table.
    """
    on_tests = answers[~answers["dataset"].isin(NOT_TESTS)]
    table = typed_table_by(on_tests, ["dataset", "prompt"], ModelComparison, _compare_models)
    return table.assign(p_holm=holm(table["p_value"]), error_p_holm=holm(table["error_p_value"]))


def same_questions(answers: pd.DataFrame, others: pd.DataFrame) -> pd.DataFrame:
    """A row for each question that both runs were asked. The columns of `others` end in `_other`."""
    return asked_alike(answers.merge(others, on=["id", "group"], suffixes=("", "_other")))


def _compare_models(answers: pd.DataFrame) -> Iterator[ModelComparison]:
    pairs = list(combinations(answers.groupby("model"), 2))
    for (model, model_answers), (other, other_answers) in pairs:
        both = same_questions(model_answers, other_answers)
        if both.empty:
            continue
        groups = both["group"]
        correct = both["correct"].astype(bool)
        other_correct = both["correct_other"].astype(bool)
        accuracy = intervals.difference(correct, groups, other_correct, groups)
        # `difference` multiplies by 100, and errors are counted in objects.
        error = intervals.difference(both["capped"] / 100, groups, both["capped_other"] / 100, groups)
        yield ModelComparison(
            model=model,
            other=other,
            n=len(both),
            difference=accuracy.value,
            ci_low=accuracy.ci_low,
            ci_high=accuracy.ci_high,
            p_value=accuracy.p_value,
            groups=groups.nunique(),
            only_model=(correct & ~other_correct).sum(),
            only_other=(~correct & other_correct).sum(),
            error_difference=error.value,
            error_low=error.ci_low,
            error_high=error.ci_high,
            error_p_value=error.p_value,
            pairs=len(pairs),
        )
