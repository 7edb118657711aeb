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

from countlens.scoring.certainty import Change, Interval

RESAMPLES = 2000
_SIGN_FLIPS = 20_000
_BATCH = 100
_ROUNDING_ERROR = 1e-12
_Z = stats.norm.ppf(0.975)

Floats = NDArray[np.float64]


class Estimate(NamedTuple):
    """A value with its 95% interval, which is NaN where there is a single group."""

    value: float
    ci_low: float
    ci_high: float


class Difference(NamedTuple):
    """A difference in percentage points with its 95% interval and two-sided p-value."""

    value: float
    ci_low: float
    ci_high: float
    p_value: float


class _Totals(NamedTuple):
    """The sum and the number of each group's values, both of shape [n_groups]."""

    sums: Floats
    sizes: Floats

    @property
    def n_groups(self) -> int:
        return len(self.sums)

    @property
    def is_all_or_nothing(self) -> bool:
        return self.sums.sum() in (0, self.sizes.sum())

    def shares_of_mean(self) -> Floats:
        """What each group adds to the mean of all values. NaN if there are no values."""
        with np.errstate(invalid="ignore"):
            shares: Floats = self.sums / self.sizes.sum()
        return shares

    def resampled_means(self) -> Floats:
        """The mean in each bootstrap draw, of shape [RESAMPLES]."""
        means = []
        for draws in resample_groups(self.n_groups):
            with np.errstate(invalid="ignore"):  # A draw can miss every group that one side of a pair has.
                means.append(self.sums[draws].sum(axis=1) / self.sizes[draws].sum(axis=1))
        return np.concatenate(means)


def resample_groups(n_groups: int, resamples: int = RESAMPLES) -> Iterator[NDArray[np.int64]]:
    """Seeded bootstrap draws, in batches of shape [draws, n_groups] that hold group indices."""
    rng = np.random.default_rng(0)
    for start in range(0, resamples, _BATCH):
        yield rng.integers(n_groups, size=(min(_BATCH, resamples - start), n_groups))


def half_width(draws: Floats, n_groups: int) -> float:
    """Half the 95% interval, given a statistic's values over bootstrap draws of `n_groups` groups."""
    unbiased_variance = np.nanvar(draws, ddof=1) * n_groups / (n_groups - 1)
    return float(stats.t.ppf(0.975, n_groups - 1) * np.sqrt(unbiased_variance))


def accuracy(correct: ArrayLike, groups: ArrayLike) -> Estimate:
    """Accuracy in percent, with a Wilson interval on the effective sample size that the bootstrap finds."""
    totals = _totals(correct, groups)
    rate = totals.sums.sum() / totals.sizes.sum()
    if totals.n_groups < 2:
        return Estimate(100 * rate, np.nan, np.nan)

    size = _effective_size(rate, totals)
    centre = (rate + _Z**2 / (2 * size)) / (1 + _Z**2 / size)
    spread = _Z * np.sqrt(rate * (1 - rate) / size + _Z**2 / (4 * size**2)) / (1 + _Z**2 / size)
    bounds = 100 * np.clip([centre - spread, centre + spread], 0, 1)
    low, high = bounds.round(10)
    return Estimate(100 * rate, low, high)


def _effective_size(rate: float, totals: _Totals) -> float:
    """How many independent samples would give the interval that the bootstrap of the groups gives."""
    if rate in (0, 1):  # Nothing shows how alike a group's samples are, so each group counts as one.
        return totals.n_groups
    n_samples = float(totals.sizes.sum())
    half = half_width(totals.resampled_means(), totals.n_groups)
    if half > _ROUNDING_ERROR:
        return min(n_samples, _Z**2 * rate * (1 - rate) / half**2)
    return n_samples


def difference(
    first: ArrayLike,
    first_groups: ArrayLike,
    second: ArrayLike,
    second_groups: ArrayLike,
    test: bool = True,
    are_rates: bool = False,
) -> Difference:
    """100 times the mean of `first` minus that of `second`, paired by group.

    The p-value comes from flipping the sign of each group's share of the difference. With one sample in each group,
    that is McNemar's exact test. It is NaN without `test`. `are_rates` says that the values are means of right and
    wrong answers, whose interval is bounded as that of the answers themselves is.
    """
    first_totals, second_totals = _paired_totals(first, first_groups, second, second_groups)
    n_groups = first_totals.n_groups
    shares = first_totals.shares_of_mean() - second_totals.shares_of_mean()
    # Rounding makes equal accuracies differ by 0 and not by 1e-17. Adding 0.0 turns -0.0 into 0.0.
    value = round(float(shares.sum()), 12) + 0.0
    if n_groups < 2:
        return Difference(100 * value, np.nan, np.nan, np.nan)

    half = half_width(first_totals.resampled_means() - second_totals.resampled_means(), n_groups)
    if are_rates or np.asarray(first).dtype == bool:
        # Groups can agree exactly by chance. No interval is narrower than Wilson's for an event never seen.
        all_or_nothing = first_totals.is_all_or_nothing and second_totals.is_all_or_nothing
        size = n_groups if all_or_nothing else first_totals.sizes.sum()
        half = max(half, _Z**2 / (size + _Z**2))
        low, high = max(value - half, -1.0), min(value + half, 1.0)
    elif half < _ROUNDING_ERROR:
        low, high = np.nan, np.nan
    else:
        low, high = value - half, value + half

    p_value = _sign_flip_p_value(shares) if test else np.nan
    return Difference(100 * value, 100 * low, 100 * high, p_value)


def unpaired_difference(
    first: ArrayLike, first_groups: ArrayLike, second: ArrayLike, second_groups: ArrayLike
) -> Difference:
    """100 times the mean of `first` minus that of `second`, where each side has groups of its own.

    The interval combines those of the two sides by Newcombe's method. The p-value comes from dealing whole groups out
    to the two sides anew.
    """
    first_totals, second_totals = _totals(first, first_groups), _totals(second, second_groups)
    value = round(float(first_totals.shares_of_mean().sum() - second_totals.shares_of_mean().sum()), 12) + 0.0
    if min(first_totals.n_groups, second_totals.n_groups) < 2:
        return Difference(100 * value, np.nan, np.nan, np.nan)

    first_below, first_above = _margins(first, first_groups)
    second_below, second_above = _margins(second, second_groups)
    below, above = np.hypot(first_below, second_above), np.hypot(first_above, second_below)
    low, high = (value - below, value + above) if below + above > _ROUNDING_ERROR else (np.nan, np.nan)
    return Difference(100 * value, 100 * low, 100 * high, _permutation_p_value(first_totals, second_totals))


def _margins(values: ArrayLike, groups: ArrayLike) -> tuple[float, float]:
    """How far the interval of the values' mean reaches below and above it."""
    if np.asarray(values).dtype == bool:
        value, low, high = np.divide(accuracy(values, groups), 100)
    else:
        value, low, high = mean(values, groups)
    return (0, 0) if np.isnan(low) else (value - low, high - value)


def _permutation_p_value(first: _Totals, second: _Totals) -> float:
    sums = np.concatenate([first.sums, second.sums])
    sizes = np.concatenate([first.sizes, second.sizes])

    def gap(one: NDArray[np.int64], other: NDArray[np.int64], axis: int) -> Floats:
        """From the numbers of the groups on each side."""
        one_mean, other_mean = (sums[side].sum(axis) / sizes[side].sum(axis) for side in (one, other))
        gaps: Floats = np.round(one_mean - other_mean, 12)
        return gaps

    sides = np.split(np.arange(len(sums)), [first.n_groups])
    return float(stats.permutation_test(sides, gap, n_resamples=_SIGN_FLIPS, batch=10 * _BATCH, rng=0).pvalue)


def change(after: ArrayLike, before: ArrayLike, groups: ArrayLike, among: int = 1) -> Change:
    """The `difference` of two measures of the same samples, ready to be judged. See `Change` for `among`."""
    value, low, high, p_value = difference(after, groups, before, groups)
    return Change(value, Interval(low, high), p_value, len(np.unique(np.asarray(groups))), among)


def mean(values: ArrayLike, groups: ArrayLike) -> Estimate:
    """A mean in the unit of the values. It has no interval where all groups agree exactly."""
    totals = _totals(values, groups)
    if totals.n_groups == 0:
        return Estimate(np.nan, np.nan, np.nan)
    value = float(totals.sums.sum() / totals.sizes.sum())
    if totals.n_groups == 1:
        return Estimate(value, np.nan, np.nan)

    half = half_width(totals.resampled_means(), totals.n_groups)
    if half > _ROUNDING_ERROR:
        return Estimate(value, value - half, value + half)
    return Estimate(value, np.nan, np.nan)


def ratio(numerators: ArrayLike, denominators: ArrayLike, groups: ArrayLike) -> Estimate:
    """The ratio of two sums with Fieller's 95% interval, which has no bounds where the denominator may be zero."""
    top = _totals(numerators, groups).sums
    bottom = _totals(denominators, groups).sums
    n_groups = len(top)
    if not bottom.sum():
        return Estimate(np.nan, np.nan, np.nan)
    value = float(top.sum() / bottom.sum())
    if n_groups < 2:
        return Estimate(value, np.nan, np.nan)

    # Fieller's quadratic, a x² + 2 b x = c, is solved for the distance x from `value`. That avoids subtracting
    # nearly equal numbers.
    residuals = top - value * bottom
    covariance = np.cov(residuals, bottom) * stats.t.ppf(0.975, n_groups - 1) ** 2 / n_groups  # [2, 2]
    a = bottom.mean() ** 2 - covariance[1, 1]
    b = covariance[0, 1]
    c = covariance[0, 0]
    if a <= 0:
        return Estimate(value, -np.inf, np.inf)
    root = np.sqrt(b**2 + a * c)
    return Estimate(value, float(value - (b + root) / a), float(value - (b - root) / a))


def _totals(values: ArrayLike, groups: ArrayLike) -> _Totals:
    return _as_totals(_by_group(values, groups))


def _paired_totals(
    first: ArrayLike, first_groups: ArrayLike, second: ArrayLike, second_groups: ArrayLike
) -> tuple[_Totals, _Totals]:
    """Both over the same groups. A group that one side lacks is empty there."""
    first_table, second_table = _by_group(first, first_groups).align(_by_group(second, second_groups), fill_value=0)
    return _as_totals(first_table), _as_totals(second_table)


def _by_group(values: ArrayLike, groups: ArrayLike) -> pd.DataFrame:
    return pd.Series(np.asarray(values, dtype=float)).groupby(np.asarray(groups)).agg(["sum", "count"])


def _as_totals(by_group: pd.DataFrame) -> _Totals:
    return _Totals(by_group["sum"].to_numpy(), by_group["count"].to_numpy())


def _sign_flip_p_value(shares: Floats) -> float:
    """How often the groups' shares, each with a random sign, add up to a difference as large as the observed one."""
    shares = shares[np.abs(shares) > _ROUNDING_ERROR]
    n_groups = len(shares)
    if n_groups < 2:
        return 1.0
    if np.allclose(np.abs(shares), abs(shares[0]), rtol=1e-9, atol=0):  # Equal shares make it a sign test.
        return float(stats.binomtest(int((shares > 0).sum()), n_groups).pvalue)

    observed = abs(shares.sum()) - _ROUNDING_ERROR
    if 2**n_groups <= _SIGN_FLIPS:
        sums = np.zeros(1)  # One for each choice of signs
        for share in shares:
            sums = np.concatenate([sums + share, sums - share])
        return float((np.abs(sums) >= observed).mean())

    rng = np.random.default_rng(0)
    n_as_large = 0
    for _ in range(_SIGN_FLIPS // _BATCH):
        signs = rng.choice([-1.0, 1.0], (_BATCH, n_groups))
        n_as_large += int((np.abs(signs @ shares) >= observed).sum())
    # The draws can't show a p below 1 / 20,001, which would never be clear in a table of a thousand tests.
    hoeffding_bound = 2 * np.exp(-(observed**2) / (2 * (shares**2).sum()))
    return float(min((n_as_large + 1) / (_SIGN_FLIPS + 1), hoeffding_bound))
