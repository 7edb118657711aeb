"""The tables of what each repair gains, made from the paired answers of `pairs`. Accuracies are percentages."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import product

import pandas as pd

from countlens.analyses.repair.methods import HEAD_REPAIRS, REPAIRS, main_test_of
from countlens.analyses.repair.pairs import CASE
from countlens.analyses.repair.reference import Judgement, judge
from countlens.datasets.roles import BASELINE, TRAINING
from countlens.scoring import intervals
from countlens.scoring.metrics import Row, f1_cases, table_by, typed_table_by, with_average
from countlens.scoring.published import beside_published

_MIN_AGREEMENT = 95
_MIN_GROUPS_FOR_MAE_INTERVAL = 4  # Two or three groups put no useful bound on a rise of the error.

# The two halves of the paper's Table VI, each with its training set and its test set.
_PAPER_SETTINGS = {"synthetic": (TRAINING, BASELINE), "real": ("bpc", "bpc")}
_PAPER_MEASURES = ("accuracy", "accuracy_gain", "clamping_gain", "mae", "mae_gain")
_PAPER_METHOD = "full"


@dataclass(frozen=True)
class Gain:
    """A row of repair.csv or repair_by_label.csv."""

    n: int
    before_generated: float
    before: float
    after: float
    gain: float
    ci_low: float
    ci_high: float
    p_value: float
    after_low: float
    after_high: float
    clamped: float
    gain_over_clamped: float
    p_value_clamped: float
    blind: float
    mae_generated: float
    mae_before: float
    mae_after: float
    readout: str
    readout_agreement: float  # How often the original model's answer at the answer position is its generated one
    readouts_disagree: bool
    groups: int


@dataclass(frozen=True)
class GainAtCount:
    """A row of repair_by_count.csv, for the questions whose true count is `count`."""

    count: int
    n: int
    f1_before: float
    f1_after: float
    f1_change: float
    f1_low: float
    f1_high: float
    mae_before: float = math.nan
    mae_after: float = math.nan
    mae_change: float = math.nan
    mae_low: float = math.nan
    mae_high: float = math.nan
    groups: int = 0


def gain_tables(paired: pd.DataFrame, published: Mapping[str, str]) -> dict[str, pd.DataFrame]:
    """`published` gives the name that each model has in the paper."""
    gains = typed_table_by(paired, [*CASE, "prompt"], Gain, _gain)
    gains["prompt"] = gains.pop("prompt")  # In the file, it follows the gain's columns.
    judgements = typed_table_by(paired, [*CASE, "prompt"], Judgement, lambda case: [judge(case)])
    main = _main_cases(paired)
    summary = _paper_summary(gains)
    as_in_paper = summary[summary["method"] == _PAPER_METHOD]
    return {
        "repair": gains.merge(judgements, on=[*CASE, "prompt"]),
        "repair_by_label": typed_table_by(main, [*CASE, "label"], Gain, _gain),
        "repair_by_count": typed_table_by(main, CASE, GainAtCount, _gains_by_count),
        "repair_summary": summary,
        "published_repair": beside_published({"repair_summary": as_in_paper}, published),
    }


def _main_cases(paired: pd.DataFrame) -> pd.DataFrame:
    """Each repair on its main test, at the lowest seed. The finer tables show only these; repair.csv has all."""
    main_tests = list(map(main_test_of, paired["method"], paired["train"]))
    main = paired[paired["method"].isin(list(REPAIRS)) & (paired["test"] == main_tests)]
    # A repaired model is asked in several ways. The first stands for them, as it does for a head.
    main = main[main["prompt"] == main.groupby(CASE)["prompt"].transform("first")]
    return main[main["seed"] == main["seed"].min()]


def _gain(paired: pd.DataFrame) -> Iterator[Gain]:
    truth, groups = paired["truth"], paired["group"]
    correct = {name: paired[name] == truth for name in ("generated", "before", "after", "clamped", "blind")}
    gain = intervals.difference(correct["after"], groups, correct["before"], groups)
    over_clamped = intervals.difference(correct["after"], groups, correct["clamped"], groups)
    after = intervals.accuracy(correct["after"], groups)
    same_answer = paired["generated"].fillna(-1) == paired["before"].fillna(-1)  # Two without a count agree too.
    agreement = 100 * same_answer.mean()
    yield Gain(
        n=len(paired),
        before_generated=100 * correct["generated"].mean(),
        before=100 * correct["before"].mean(),
        after=100 * correct["after"].mean(),
        gain=gain.value,
        ci_low=gain.ci_low,
        ci_high=gain.ci_high,
        p_value=gain.p_value,
        after_low=after.ci_low,
        after_high=after.ci_high,
        clamped=100 * correct["clamped"].mean(),
        gain_over_clamped=over_clamped.value,
        p_value_clamped=over_clamped.p_value,
        blind=100 * correct["blind"].mean(),
        mae_generated=(paired["generated"] - truth).abs().mean(),
        mae_before=(paired["before"] - truth).abs().mean(),
        mae_after=(paired["after"] - truth).abs().mean(),
        readout=paired["readout"].iloc[0],
        readout_agreement=agreement,
        readouts_disagree=agreement < _MIN_AGREEMENT,
        groups=groups.nunique(),
    )


def _gains_by_count(paired: pd.DataFrame) -> Iterator[GainAtCount]:
    for count, at_count in paired.groupby("truth"):
        correct_before, groups_before = f1_cases(paired["truth"], paired["before"], paired["group"], count)
        correct_after, groups_after = f1_cases(paired["truth"], paired["after"], paired["group"], count)
        f1 = intervals.difference(correct_after, groups_after, correct_before, groups_before, test=False)
        row = GainAtCount(
            count=int(count),
            n=len(at_count),
            f1_before=100 * correct_before.mean(),
            f1_after=100 * correct_after.mean(),
            f1_change=f1.value,
            f1_low=f1.ci_low,
            f1_high=f1.ci_high,
            groups=at_count["group"].nunique(),
        )
        yield _with_mean_errors(row, at_count)


def _with_mean_errors(row: GainAtCount, paired: pd.DataFrame) -> GainAtCount:
    """The errors are those of the questions whose answer gives a count both before and after."""
    parsed = paired.dropna(subset=["before", "after"])
    if parsed.empty:
        return row
    before = (parsed["before"] - row.count).abs()
    after = (parsed["after"] - row.count).abs()
    groups = parsed["group"]
    change = intervals.difference(after, groups, before, groups, test=False)  # In hundredths
    row = replace(row, mae_before=before.mean(), mae_after=after.mean(), mae_change=change.value / 100)
    if groups.nunique() < _MIN_GROUPS_FOR_MAE_INTERVAL:
        return row
    low = max(change.ci_low / 100, -before.mean())  # An error can't fall by more than it was.
    return replace(row, mae_low=low, mae_high=change.ci_high / 100)


def _paper_summary(gains: pd.DataFrame) -> pd.DataFrame:
    """The paper's Table VI for each way of retraining the head, with an average over the models."""
    columns = " ".join(f"{setting}_{measure}" for setting, measure in product(_PAPER_SETTINGS, _PAPER_MEASURES))
    heads = gains[gains["method"].isin(list(HEAD_REPAIRS))]
    table = table_by(heads, ["model", "method"], columns, _paper_row)
    if table.empty:
        return table
    return pd.concat([with_average(rows) for _, rows in table.groupby("method")], ignore_index=True)


def _paper_row(gains: pd.DataFrame) -> Iterator[Row]:
    """Averaged over seeds. As in the paper, a gain starts from the generated answers."""
    row = {}
    for setting, (train, test) in _PAPER_SETTINGS.items():
        seeds = gains[(gains["train"] == train) & (gains["test"] == test)]
        if seeds.empty:
            continue
        mean = seeds.mean(numeric_only=True)
        row[f"{setting}_accuracy"] = mean["after"]
        row[f"{setting}_accuracy_gain"] = mean["after"] - mean["before_generated"]
        row[f"{setting}_clamping_gain"] = mean["clamped"] - mean["before_generated"]
        row[f"{setting}_mae"] = mean["mae_after"]
        row[f"{setting}_mae_gain"] = mean["mae_generated"] - mean["mae_after"]
    yield row
