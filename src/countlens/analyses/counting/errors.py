"""How far off the answers are, in ways that one runaway answer can't decide."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from countlens.scoring import intervals
from countlens.scoring.metrics import RUN, Row, table_by

_RUNAWAY = 10  # Times a dataset's largest count
_ERRORS = (
    "n groups accuracy ci_low ci_high unread runaway error error_low error_high bias bias_low bias_high median_error "
    "relative_error capped_error"
)
_BANDS = [0, 1, 2, 3, 4, 5, 7, 10, 15, 25, 50, 100, 200, 500, 1000, 10_000]


def with_errors(scored: pd.DataFrame) -> pd.DataFrame:
    """The answers that are counts, with their signed `error`, and `capped`, in which an unread one gets the cap."""
    counts = scored.dropna(subset="truth")
    cap = counts.groupby("dataset")["truth"].transform("max").clip(lower=10)
    error = counts["predicted"] - counts["truth"]
    runaway = counts["predicted"] > _RUNAWAY * cap
    return counts.assign(error=error, runaway=runaway, capped=error.abs().fillna(cap).clip(upper=cap))


def errors_table(answers: pd.DataFrame) -> pd.DataFrame:
    def rows(run: pd.DataFrame) -> Iterator[Row]:
        off = (run["truth"] - (commonest := run["truth"].mode().min())).abs()
        yield summary(run) | {
            "commonest": commonest,
            "commonest_accuracy": 100 * (off == 0).mean(),
            "commonest_error": off.mean(),
        }

    return table_by(answers, RUN, f"{_ERRORS} commonest commonest_accuracy commonest_error", rows)


def errors_by(answers: pd.DataFrame, keys: Sequence[str]) -> pd.DataFrame:
    return table_by(answers, [*RUN, *keys], _ERRORS, lambda part: [summary(part)])


def summary(part: pd.DataFrame) -> Row:
    """The means leave out unread and runaway answers; the median and the capped error leave out none."""
    sane, right = part[part["parsed"] & ~part["runaway"]], intervals.accuracy(part["correct"], part["group"])
    error, low, high = intervals.mean(sane["error"].abs(), sane["group"])
    median = part["error"].abs().fillna(np.inf).median()
    return {
        "n": len(part),
        "groups": part["group"].nunique(),
        "accuracy": right.value,
        "ci_low": right.ci_low,
        "ci_high": right.ci_high,
        "unread": (~part["parsed"]).sum(),
        "runaway": part["runaway"].sum(),
        "error": error,
        "error_low": np.maximum(low, 0),
        "error_high": high,
        **dict(zip(("bias", "bias_low", "bias_high"), intervals.mean(sane["error"], sane["group"]), strict=True)),
        "median_error": median if np.isfinite(median) else np.nan,
        "relative_error": 100 * (sane["error"].abs() / sane["truth"].clip(lower=1)).mean(),
        "capped_error": part["capped"].mean(),
    }


def band(counts: pd.Series) -> pd.Series:
    """An ordered category for each count, wider as they grow."""
    names = [f"{low}-{high - 1}" if high > low + 1 else str(low) for low, high in pairwise(_BANDS)]
    return pd.cut(counts, [*_BANDS, np.inf], right=False, labels=[*names, f"{_BANDS[-1]}+"])
