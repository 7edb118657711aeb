"""How far off the answers are, in measures that one runaway answer can't decide."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from countlens.scoring import intervals
from countlens.scoring.metrics import RUN, capped_errors, error_cap, typed_table_by

_RUNAWAY_FACTOR = 10  # A runaway answer is more than this many times the cap.
_BAND_STARTS = [0, 1, 2, 3, 4, 5, 7, 10, 15, 25, 50, 100, 200, 500, 1000, 10_000]


@dataclass(frozen=True)
class ErrorSummary:
    """A row of errors_by.csv.

    `error`, `bias` and `relative_error` leave out unread and runaway answers. The median and the capped error leave out
    none.
    """

    n: int
    groups: int
    accuracy: float
    ci_low: float
    ci_high: float
    unread: int
    runaway: int
    error: float  # The mean absolute error
    error_low: float
    error_high: float
    bias: float  # The mean signed error
    bias_low: float
    bias_high: float
    median_error: float
    relative_error: float  # In percent of the true count
    capped_error: float


@dataclass(frozen=True)
class RunErrors(ErrorSummary):
    """A row of errors.csv. It adds a control: always answering the commonest true count."""

    commonest: float
    commonest_accuracy: float
    commonest_error: float


def with_errors(scored: pd.DataFrame) -> pd.DataFrame:
    """The answers to questions about counts, with the columns `error` (signed), `runaway` and `capped`.

    The cap is the dataset's largest true count, and at least 10. `capped` is the absolute error up to that cap. For an
    unread answer it is the cap.
    """
    counts = scored.dropna(subset="truth")
    cap = counts.groupby("dataset")["truth"].transform(error_cap)
    error = counts["predicted"] - counts["truth"]
    runaway = counts["predicted"] > _RUNAWAY_FACTOR * cap
    return counts.assign(error=error, runaway=runaway, capped=capped_errors(counts, cap))


def errors_table(answers: pd.DataFrame) -> pd.DataFrame:
    """A row for each run in `answers`, which come from `with_errors`."""
    return typed_table_by(answers, RUN, RunErrors, lambda run: [_run_errors(run)])


def errors_by(answers: pd.DataFrame, keys: Sequence[str]) -> pd.DataFrame:
    """A row for each run, and within it for each value of the columns `keys`."""
    return typed_table_by(answers, [*RUN, *keys], ErrorSummary, lambda part: [_summarise(part)])


def _run_errors(run: pd.DataFrame) -> RunErrors:
    commonest = run["truth"].mode().min()
    control_errors = (run["truth"] - commonest).abs()
    return RunErrors(
        **asdict(_summarise(run)),
        commonest=commonest,
        commonest_accuracy=100 * (control_errors == 0).mean(),
        commonest_error=control_errors.mean(),
    )


def _summarise(answers: pd.DataFrame) -> ErrorSummary:
    accuracy = intervals.accuracy(answers["correct"], answers["group"])
    median_error = answers["error"].abs().fillna(np.inf).median()

    plausible = answers[answers["parsed"] & ~answers["runaway"]]
    error = intervals.mean(plausible["error"].abs(), plausible["group"])
    bias = intervals.mean(plausible["error"], plausible["group"])
    relative_errors = plausible["error"].abs() / plausible["truth"].clip(lower=1)
    return ErrorSummary(
        n=len(answers),
        groups=answers["group"].nunique(),
        accuracy=accuracy.value,
        ci_low=accuracy.ci_low,
        ci_high=accuracy.ci_high,
        unread=(~answers["parsed"]).sum(),
        runaway=answers["runaway"].sum(),
        error=error.value,
        error_low=np.maximum(error.ci_low, 0),
        error_high=error.ci_high,
        bias=bias.value,
        bias_low=bias.ci_low,
        bias_high=bias.ci_high,
        median_error=median_error if np.isfinite(median_error) else np.nan,
        relative_error=100 * relative_errors.mean(),
        capped_error=answers["capped"].mean(),
    )


def band(counts: pd.Series) -> pd.Series:
    """An ordered category for each count, such as "4" or "15-24". The bands widen as the counts grow."""
    names = []
    for start, next_start in pairwise(_BAND_STARTS):
        end = next_start - 1
        names.append(str(start) if start == end else f"{start}-{end}")
    names.append(f"{_BAND_STARTS[-1]}+")
    return pd.cut(counts, [*_BAND_STARTS, np.inf], right=False, labels=names)
