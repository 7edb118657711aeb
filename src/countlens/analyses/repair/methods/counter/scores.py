"""counter.csv: a counter's errors on each class of each test set, and whether its points lie on the objects."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from countlens.analyses.repair.methods import MODEL_REPAIRS
from countlens.analyses.repair.methods.counter.stamps import CounterStamp
from countlens.datasets.boxes import Box
from countlens.inference.specs import OPEN
from countlens.scoring import intervals
from countlens.scoring.answers import Datasets
from countlens.scoring.metrics import typed_table_by
from countlens.scoring.points import n_matched, with_sizes

ALL_SHAPES = "drawn shapes"
"""The `label` of the one row for a set of scenes."""

_KEYS = ["model", "seed", "test", "label", "prompt"]


@dataclass(frozen=True)
class ClassScore:
    """Errors are mean absolute ones, in objects. All shares are percentages."""

    n: int
    groups: int
    mean_truth: float
    mae_before: float  # Of the base model's answers that hold a count
    median_error_before: float
    unread_before: int
    mae_after: float
    mae_low: float
    mae_high: float
    constant: float  # The median count in training or, where the counter didn't learn from this set, in the test
    mae_constant: float
    lead: float  # `mae_constant` minus `mae_after`
    lead_low: float
    lead_high: float
    lead_p_value: float
    exact: float
    close: float  # Within 1 of the truth, or within 10% of it
    close_low: float
    close_high: float
    bias: float  # By how much the sum of the counts exceeds the true sum
    covered: float  # How many counts have a range that holds the truth
    range_width: float
    precision: float = math.nan  # How many of the points lie on an object of their own
    precision_low: float = math.nan
    precision_high: float = math.nan
    recall: float = math.nan  # How many of the objects have a point of their own
    recall_low: float = math.nan
    recall_high: float = math.nan


def score_table(
    stamps: Sequence[CounterStamp],
    scored: pd.DataFrame,
    datasets: Datasets,
    boxes: Mapping[str, Mapping[str, list[Box]]],
) -> pd.DataFrame:
    """`boxes` has each dataset's true boxes by id. Only the answers that a counter gave are scored."""
    frames = [_counted(stamp, scored, datasets) for stamp in stamps] if "points" in scored else []
    if not any(map(len, frames)):
        return typed_table_by(pd.DataFrame(columns=_KEYS), _KEYS, ClassScore, _score)
    answers = pd.concat(frames, ignore_index=True)
    answers["matched"] = [_matched(row, boxes[row["test"]].get(row["id"])) for _, row in answers.iterrows()]
    return typed_table_by(answers, _KEYS, ClassScore, _score)


def _counted(stamp: CounterStamp, scored: pd.DataFrame, datasets: Datasets) -> pd.DataFrame:
    """The counter's answer to each question, beside the base model's. It is the same in every way of asking."""
    own = scored[scored["model"] == MODEL_REPAIRS[stamp.method].model_name(stamp.model, stamp.seed)]
    own = own.dropna(subset="points").sort_values("prompt", key=lambda ways: ways != OPEN, kind="stable")
    own = own[own["prompt"] == own.groupby("dataset")["prompt"].transform("first")]
    question = ["dataset", "prompt", "id"]
    base = scored.loc[scored["model"] == stamp.model, [*question, "predicted"]].rename(columns={"predicted": "before"})
    answers = own.merge(base, on=question, how="left")

    is_photo = answers["dataset"].map(lambda name: datasets[name].stamp.photos).astype(bool)
    answers["label"] = answers["label"].where(is_photo, ALL_SHAPES)
    answers["constant"] = _constants(answers, stamp, datasets)
    counts = answers["points"].map(lambda points: len(json.loads(points)))
    return answers.assign(model=stamp.model, seed=stamp.seed, test=answers["dataset"], after=counts)


def _constants(answers: pd.DataFrame, stamp: CounterStamp, datasets: Datasets) -> pd.Series:
    """For each answer, its label's median count in training, or else in its test set."""
    constants = answers.groupby(["dataset", "label"])["truth"].transform("median")
    for name in stamp.contents:
        medians = datasets[name].samples.query("split != 'test'").groupby("label")["count"].median()
        own_labels = answers.loc[answers["dataset"] == name, "label"]
        constants.update(own_labels.map(medians))
    return constants


def _matched(answer: pd.Series, boxes: list[Box] | None) -> float:
    if boxes is None:
        return math.nan
    size = answer["width"], answer["height"]
    points = np.array(json.loads(answer["points"])).reshape(-1, 2) * size
    return n_matched(points, with_sizes(np.array(boxes).reshape(-1, 4) * (*size, *size), max(size)))


def _score(answers: pd.DataFrame) -> Iterator[ClassScore]:
    truth, groups = answers["truth"], answers["group"]
    errors = (answers["after"] - truth).abs()
    constant_errors = (answers["constant"].round() - truth).abs()
    mae = intervals.mean(errors, groups)
    lead = intervals.difference(constant_errors, groups, errors, groups)  # In hundredths
    close = intervals.accuracy(errors <= np.maximum(1, 0.1 * truth), groups)
    ranged = answers.dropna(subset="low")
    low, high = ranged["low"].astype(float), ranged["high"].astype(float)
    placed = answers.dropna(subset="matched")
    precision = _share_matched(placed, "after")
    recall = _share_matched(placed, "truth")
    yield ClassScore(
        n=len(answers),
        groups=groups.nunique(),
        mean_truth=truth.mean(),
        mae_before=(answers["before"] - truth).abs().mean(),
        median_error_before=(answers["before"] - truth).abs().median(),
        unread_before=answers["before"].isna().sum(),
        mae_after=mae.value,
        mae_low=max(mae.ci_low, 0),
        mae_high=mae.ci_high,
        constant=answers["constant"].round().iloc[0],
        mae_constant=constant_errors.mean(),
        lead=lead.value / 100,
        lead_low=lead.ci_low / 100,
        lead_high=lead.ci_high / 100,
        lead_p_value=lead.p_value,
        exact=100 * (errors == 0).mean(),
        close=close.value,
        close_low=close.ci_low,
        close_high=close.ci_high,
        bias=100 * (answers["after"].sum() / truth.sum() - 1) if truth.any() else math.nan,
        covered=100 * ranged["truth"].between(low, high).sum() / len(answers) if len(ranged) else math.nan,
        range_width=(high - low).mean(),
        precision=precision.value,
        precision_low=precision.ci_low,
        precision_high=precision.ci_high,
        recall=recall.value,
        recall_low=recall.ci_low,
        recall_high=recall.ci_high,
    )


def _share_matched(placed: pd.DataFrame, among: str) -> intervals.Estimate:
    """`among` is the column with the number of each image's points, or of its objects."""
    sizes = placed[among].to_numpy(int)
    if not sizes.sum():
        return intervals.Estimate(math.nan, math.nan, math.nan)
    is_matched = [np.arange(size) < matched for size, matched in zip(sizes, placed["matched"], strict=True)]
    return intervals.accuracy(np.concatenate(is_matched), placed["group"].to_numpy().repeat(sizes))
