"""benchmark_scores.csv: each public benchmark scored as published results are, with every question counted in."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from countlens.analyses.counting.benchmark_wording import ALL
from countlens.core.parquet import read_frame
from countlens.core.stamps import read_stamp
from countlens.datasets.photos.details import SUBSET, BenchmarkDetailsStamp
from countlens.scoring import intervals
from countlens.scoring.metrics import RUN, typed_table_by

_LARGEST_ERROR = 1e50  # Keeps the variance of squared errors within a float's range


@dataclass(frozen=True)
class BenchmarkScore:
    """Shares are in percent. An unread answer is wrong, is 0 in `mae` and `rmse`, and costs 100 in `smape`.

    No answer is left out or capped, so these errors can differ from those of accuracy.csv and errors.csv.
    """

    n: int
    groups: int  # The photos, by which the intervals are clustered
    whole_split: bool  # Whether the run has every question of the official split
    unread: int
    with_points: int  # The answers that come with points, as a counter's do
    accuracy: float
    accuracy_low: float
    accuracy_high: float
    within_5: float  # Off by at most 5% of the true count
    within_5_low: float
    within_5_high: float
    within_10: float
    within_10_low: float
    within_10_high: float
    mae: float
    mae_low: float
    mae_high: float
    rmse: float
    rmse_low: float
    rmse_high: float
    smape: float  # The mean of 100 |answer - truth| / (answer + truth)
    smape_low: float
    smape_high: float


def benchmark_table(scored: pd.DataFrame, details: Sequence[Path]) -> pd.DataFrame:
    """A row for each run on a benchmark, and one for each of its subsets. `details` may also be of other photos."""
    keys = [*RUN, "subset"]
    frames = []
    for path in details:
        stamp = read_stamp(path, BenchmarkDetailsStamp)
        answers = scored[scored["dataset"] == path.stem]
        if not stamp.is_benchmark or answers.empty:
            continue
        is_whole = answers.groupby(RUN)["id"].transform("nunique") == stamp.official_size
        answers = answers.assign(whole_split=is_whole)
        frames.append(answers.assign(subset=ALL))
        questions = read_frame(path).set_index("id")
        if SUBSET in questions:
            frames.append(answers.assign(subset=answers["id"].map(questions[SUBSET])).dropna(subset="subset"))
    answers = pd.concat(frames, ignore_index=True) if frames else pd.DataFrame(columns=keys)
    return typed_table_by(answers, keys, BenchmarkScore, _score)


def _score(answers: pd.DataFrame) -> Iterator[BenchmarkScore]:
    truth, groups, is_read = answers["truth"], answers["group"], answers["parsed"].astype(bool)
    answer = answers["predicted"].fillna(0).clip(-_LARGEST_ERROR, _LARGEST_ERROR)
    error = (answer - truth).abs()
    relative_error = (100 * error / (answer.abs() + truth)).fillna(0).where(is_read, 100)  # 0 for 0 is no error.

    def within(percent: int) -> intervals.Estimate:
        return intervals.accuracy(is_read & (100 * error <= percent * truth), groups)

    def mean(values: pd.Series) -> list[float]:
        return list(np.maximum(intervals.mean(values, groups), 0))

    accuracy, within_5, within_10 = within(0), within(5), within(10)
    mae, smape = mean(error), np.minimum(mean(relative_error), 100)
    rmse = np.sqrt(mean(error**2))
    yield BenchmarkScore(
        len(answers),
        groups.nunique(),
        bool(answers["whole_split"].all()),
        (~is_read).sum(),
        answers["points"].notna().sum() if "points" in answers else 0,
        *accuracy,
        *within_5,
        *within_10,
        *mae,
        *rmse,
        *smape,
    )
