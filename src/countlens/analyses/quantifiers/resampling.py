"""Rank correlations and means with 95% intervals that resample groups of images.

A bootstrap draw is a column of weights: how often each row's group was drawn. Values are then sorted
once for all draws, and statistics of the same rows are paired. Draw 0 is the sample itself, with every weight 1.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

from countlens.scoring.intervals import Estimate, Floats, half_width, resample_groups

UNDEFINED = Estimate(np.nan, np.nan, np.nan)

# The draws supply only a variance; this many fix an interval's width to about 3%.
_RESAMPLES = 500
_TINY = 1e-9


@dataclass(frozen=True)
class Spearman:
    """The rank correlation of a table's first two columns, with the bootstrap draws for all pairs of its columns."""

    estimate: Estimate
    note: str  # Why the correlation or its interval is undefined. Empty if both are defined.
    n_rows: int
    n_groups: int
    draws: Floats  # [columns, columns, draws]


def spearman(values: pd.DataFrame, groups: pd.Series) -> Spearman:
    """Correlate the columns of `values` over the rows that have no gaps."""
    is_complete = values.notna().all(axis=1).to_numpy()
    values = values[is_complete]
    groups = groups[is_complete]
    n_groups = groups.nunique()

    draws = rank_correlations(values.to_numpy(float), group_weights(groups))
    if len(values) < 3:
        draws[:] = np.nan
    estimate = correlation_interval(draws[0, 1], n_groups, len(values))

    note = why_undefined(values.iloc[:, :2])
    if not note and np.isnan(estimate.ci_low):
        note = "no interval: too few groups or a perfect correlation"
    return Spearman(estimate, note, len(values), n_groups, draws)


def why_undefined(values: pd.DataFrame) -> str:
    """Say why the columns of `values` can't be correlated, by their names. The text is empty if they can."""
    if len(values) < 3:
        return "undefined: fewer than 3 parsed answers"
    constant = [str(name) for name in values if values[name].nunique() == 1]
    if constant:
        return f"undefined: constant {' and '.join(constant)}"
    return ""


def mean_interval(values: pd.Series, groups: pd.Series) -> Estimate:
    """The mean of `values`, which must have no gaps, with its interval."""
    totals = values.groupby(groups.to_numpy()).agg(["sum", "count"]).to_numpy(float)  # [groups, 2]
    n_groups = len(totals)
    if n_groups == 0:
        return UNDEFINED
    sums, sizes = totals.T @ group_weights(np.arange(n_groups))  # [draws] each
    return interval(sums / sizes, n_groups)


def interval(draws: Floats, n_groups: int) -> Estimate:
    """A statistic with its interval, given its value in each draw.

    The interval is NaN for a single group, or if the statistic is undefined in most draws.
    """
    value = float(draws[0])
    if n_groups < 2 or np.isnan(value) or np.isnan(draws).mean() > 0.5:
        return Estimate(value, np.nan, np.nan)
    half = half_width(draws[1:], n_groups)
    return Estimate(value, value - half, value + half)


def p_value_of(estimate: Estimate, n_groups: int) -> float:
    """Two-sided and against zero, by the same t distribution that gave `interval` its width."""
    standard_error = (estimate.ci_high - estimate.value) / stats.t.ppf(0.975, n_groups - 1)
    if standard_error < _TINY:
        return 1.0 if abs(estimate.value) < _TINY else 0.0
    return float(2 * stats.t.sf(abs(estimate.value) / standard_error, n_groups - 1))


def correlation_interval(draws: Floats, n_groups: int, n_rows: int) -> Estimate:
    """A correlation with an interval on Fisher's z scale, which is never narrower than for independent rows.

    Without that floor, a score that is constant but for one image would get a tight interval.
    """
    value, _, high = interval(draws, n_groups)
    if n_rows < 5 or np.isnan(high) or abs(value) >= 1 - _TINY:
        return Estimate(value, np.nan, np.nan)
    bootstrap_half = (high - value) / (1 - value**2)
    independent_half = stats.norm.ppf(0.975) / np.sqrt(n_rows - 3)
    half = max(bootstrap_half, independent_half)
    z = np.arctanh(value)
    return Estimate(value, float(np.tanh(z - half)), float(np.tanh(z + half)))


def partial_correlation(xy: Floats, xz: Floats, yz: Floats) -> Floats:
    """The correlation of x and y with z held fixed. It is NaN where z explains all of x or all of y."""
    unexplained = (1 - xz**2) * (1 - yz**2)
    unexplained = np.where(unexplained > _TINY, unexplained, np.nan)
    partial: Floats = np.clip((xy - xz * yz) / np.sqrt(unexplained), -1, 1)
    return partial


def group_weights(groups: ArrayLike) -> Floats:
    """How often each row's group is in each draw: [rows, draws]."""
    names, group_of_row = np.unique(np.asarray(groups), return_inverse=True)
    if len(names) == 0:
        return np.empty((0, 1 + _RESAMPLES))
    return _times_drawn(len(names))[group_of_row]


@lru_cache(maxsize=4)
def _times_drawn(n_groups: int) -> Floats:
    """How often each group is in each draw: [groups, draws]."""
    columns: list[ArrayLike] = [np.ones(n_groups)]
    for batch in resample_groups(n_groups, _RESAMPLES):
        for draw in batch:
            columns.append(np.bincount(draw, minlength=n_groups))
    return np.column_stack(columns)


def rank_correlations(values: Floats, weights: Floats) -> Floats:
    """Spearman's correlations between the columns of `values`, with tied ranks averaged.

    `values` is [rows, columns], `weights` is [rows, draws], and the result is [columns, columns, draws].
    """
    n_rows, n_columns = values.shape
    products = np.zeros((n_columns, n_columns, weights.shape[1]))
    if n_rows > 0:
        ranks = [_centred_ranks(column, weights) for column in values.T]
        for i in range(n_columns):
            for j in range(i, n_columns):
                products[i, j] = np.einsum("rd,rd,rd->d", ranks[i], ranks[j], weights)
                products[j, i] = products[i, j]
    norms = np.sqrt(np.einsum("iid->id", products))  # [columns, draws]
    norms[norms == 0] = np.nan
    correlations: Floats = np.clip(products / norms[:, None] / norms[None], -1, 1)
    return correlations


def _centred_ranks(values: Floats, weights: Floats) -> Floats:
    """Each row's rank in each draw, minus the draw's mean rank: [rows, draws]."""
    _, level_of_row, n_tied = np.unique(values, return_inverse=True, return_counts=True)
    # Row i of this holds the weight of the i smallest values.
    cumulative = np.zeros((len(values) + 1, weights.shape[1]))
    np.cumsum(weights[np.argsort(level_of_row)], axis=0, out=cumulative[1:])

    ends = np.cumsum(n_tied)
    up_to_level = cumulative[ends]  # [distinct values, draws]
    below_level = cumulative[ends - n_tied]
    total = cumulative[-1]
    rank_of_level: Floats = (up_to_level + below_level - total) / 2
    return rank_of_level[level_of_row]
