"""Intervals and tests for samples that come in groups.

Images of one layout chain are far from independent, so whole groups are resampled. A study may have
only a handful of groups, where the percentile bootstrap is much too narrow; the bootstrap therefore
supplies the variance, and Student's t on the number of groups supplies the width.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import stats

RESAMPLES = 2000
_SIGN_FLIPS = 20_000
_BATCH = 100

Floats = NDArray[np.float64]


class Estimate(NamedTuple):
    """A percentage with its 95% interval, which is NaN where there is a single group."""

    value: float
    ci_low: float
    ci_high: float


class Difference(NamedTuple):
    """A difference in percentage points with its 95% interval and two-sided p-value."""

    value: float
    ci_low: float
    ci_high: float
    p_value: float


def resample_groups(n_groups: int, resamples: int = RESAMPLES) -> Iterator[NDArray[np.int64]]:
    """Seeded bootstrap draws, in batches of shape [draws, n_groups] that hold group indices."""
    rng = np.random.default_rng(0)
    for start in range(0, resamples, _BATCH):
        yield rng.integers(n_groups, size=(min(_BATCH, resamples - start), n_groups))


def half_width(draws: Floats, n_groups: int) -> float:
    """Half the 95% interval, given a statistic's values over bootstrap draws of `n_groups` groups."""
    unbiased = np.nanvar(draws, ddof=1) * n_groups / (n_groups - 1)
    return float(stats.t.ppf(0.975, n_groups - 1) * np.sqrt(unbiased))


def accuracy(correct: ArrayLike, groups: ArrayLike) -> Estimate:
    """Accuracy, with a Wilson interval on the effective sample size that the bootstrap finds.

    At 0% and 100% nothing shows how alike a group's samples are, so each group counts as one.
    """
    totals = _totals(correct, groups)
    hits, sizes = totals["sum"].to_numpy(), totals["count"].to_numpy()
    rate = hits.sum() / sizes.sum()
    if len(totals) < 2:
        return Estimate(100 * rate, np.nan, np.nan)
    half = half_width(_resampled_rates(hits, sizes), len(totals))
    z = stats.norm.ppf(0.975)
    size = min(sizes.sum(), z**2 * rate * (1 - rate) / half**2) if half > 1e-12 else sizes.sum()
    size = len(totals) if rate in (0, 1) else size
    centre = (rate + z**2 / (2 * size)) / (1 + z**2 / size)
    spread = z * np.sqrt(rate * (1 - rate) / size + z**2 / (4 * size**2)) / (1 + z**2 / size)
    return Estimate(100 * rate, *(100 * np.clip([centre - spread, centre + spread], 0, 1)).round(10))


def difference(
    first: ArrayLike, first_groups: ArrayLike, second: ArrayLike, second_groups: ArrayLike, test: bool = True
) -> Difference:
    """100 times the mean of `first` minus that of `second`, paired by group.

    The p-value flips the sign of each group's share of the difference. With one sample a group that
    is McNemar's exact test.
    """
    a, b = _totals(first, first_groups).align(_totals(second, second_groups), fill_value=0)
    shares = (a["sum"] / a["count"].sum() - b["sum"] / b["count"].sum()).to_numpy()
    value = round(float(shares.sum()), 12) + 0.0  # Equal accuracies differ by 0, not by 1e-17.
    if len(a) < 2:
        return Difference(100 * value, np.nan, np.nan, np.nan)
    first_draws, second_draws = (_resampled_rates(t["sum"].to_numpy(), t["count"].to_numpy()) for t in (a, b))
    half = half_width(first_draws - second_draws, len(a))
    bound = np.inf
    if np.asarray(first).dtype == bool:
        # Groups can agree exactly by chance. No interval is narrower than Wilson's for an event never seen.
        z = stats.norm.ppf(0.975)
        extreme = all(side["sum"].sum() in (0, side["count"].sum()) for side in (a, b))
        bound, half = 1.0, max(half, z**2 / ((len(a) if extreme else a["count"].sum()) + z**2))
    elif half < 1e-12:
        half = np.nan
    low, high = max(value - half, -bound), min(value + half, bound)
    return Difference(100 * value, 100 * low, 100 * high, _sign_flip_p(shares) if test else np.nan)


def mean(values: ArrayLike, groups: ArrayLike) -> tuple[float, float, float]:
    """A mean with its 95% interval, in the unit of the values."""
    totals = _totals(values, groups)
    sums, sizes = totals["sum"].to_numpy(), totals["count"].to_numpy()
    value = float(sums.sum() / sizes.sum()) if len(sums) else np.nan
    half = half_width(_resampled_rates(sums, sizes), len(sums)) if len(sums) > 1 else 0
    return (value, value - half, value + half) if half > 1e-12 else (value, np.nan, np.nan)


def ratio(numerators: ArrayLike, denominators: ArrayLike, groups: ArrayLike) -> tuple[float, float, float]:
    """The ratio of two sums with Fieller's 95% interval, which has no bounds where the denominator may be zero."""
    top, bottom = (_totals(values, groups)["sum"].to_numpy() for values in (numerators, denominators))
    if not bottom.sum():
        return np.nan, np.nan, np.nan
    value = float(top.sum() / bottom.sum())
    if len(top) < 2:
        return value, np.nan, np.nan
    # Solved for the distance from `value`, which spares a difference of nearly equal numbers.
    (rest, mixed), (_, below) = np.cov(top - value * bottom, bottom) * stats.t.ppf(0.975, len(top) - 1) ** 2 / len(top)
    if (firm := bottom.mean() ** 2 - below) <= 0:
        return value, -np.inf, np.inf
    root = np.sqrt(mixed**2 + firm * rest)
    return value, float(value - (mixed + root) / firm), float(value - (mixed - root) / firm)


def _totals(correct: ArrayLike, groups: ArrayLike) -> pd.DataFrame:
    return pd.Series(np.asarray(correct, dtype=float)).groupby(np.asarray(groups)).agg(["sum", "count"])


def _resampled_rates(hits: Floats, sizes: Floats) -> Floats:
    with np.errstate(invalid="ignore"):  # A draw can miss every group that one side has.
        return np.concatenate([hits[draw].sum(1) / sizes[draw].sum(1) for draw in resample_groups(len(hits))])


def _sign_flip_p(shares: Floats) -> float:
    shares = shares[np.abs(shares) > 1e-12]
    if len(shares) < 2:
        return 1.0
    if np.allclose(np.abs(shares), abs(shares[0]), rtol=1e-9, atol=0):
        return float(stats.binomtest(int((shares > 0).sum()), len(shares)).pvalue)
    observed = abs(shares.sum()) - 1e-12
    if 2 ** len(shares) <= _SIGN_FLIPS:
        signs = 1 - 2 * (np.arange(2 ** len(shares))[:, None] >> np.arange(len(shares)) & 1)
        return float((np.abs(signs @ shares) >= observed).mean())
    rng = np.random.default_rng(0)
    batches = (rng.choice([-1.0, 1.0], (_BATCH, len(shares))) for _ in range(_SIGN_FLIPS // _BATCH))
    as_large = sum(int((np.abs(signs @ shares) >= observed).sum()) for signs in batches)
    return (as_large + 1) / (_SIGN_FLIPS + 1)
