"""Rank correlations and means with 95% intervals that resample groups of images.

A bootstrap draw is a column of weights: how often each row's group was drawn. Values are then sorted
once for all draws, and statistics of the same rows are paired. Column 0 holds the sample itself.
"""

from functools import lru_cache

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

from countlens.scoring.intervals import Floats, half_width, resample_groups
from countlens.scoring.metrics import Row

# The draws supply only a variance; this many fix an interval's width to about 3%.
_RESAMPLES = 500
_TINY = 1e-9


@lru_cache(maxsize=4)
def _times_drawn(n_groups: int) -> Floats:
    draws = (draw for batch in resample_groups(n_groups, _RESAMPLES) for draw in batch)
    return np.column_stack([np.ones(n_groups), *(np.bincount(draw, minlength=n_groups) for draw in draws)])


def group_weights(groups: ArrayLike) -> Floats:
    """[rows, 1 + draws]."""
    names, codes = np.unique(np.asarray(groups), return_inverse=True)
    return _times_drawn(len(names))[codes] if len(names) else np.empty((0, 1 + _RESAMPLES))


def rank_correlations(values: Floats, weights: Floats) -> Floats:
    """Spearman's correlations, ties averaged, between the columns of `values`: [columns, columns, draws]."""
    size = values.shape[1]
    products = np.zeros((size, size, weights.shape[1]))
    if len(values):
        ranks = [_centred_ranks(column, weights) for column in values.T]
        for i, j in zip(*np.triu_indices(size), strict=True):
            products[i, j] = products[j, i] = np.einsum("rd,rd,rd->d", ranks[i], ranks[j], weights)
    norms = np.sqrt(np.einsum("iid->id", products))
    norms[norms == 0] = np.nan
    correlations: Floats = np.clip(products / norms[:, None] / norms[None], -1, 1)
    return correlations


def _centred_ranks(values: Floats, weights: Floats) -> Floats:
    _, codes, ties = np.unique(values, return_inverse=True, return_counts=True)
    below = np.zeros((len(values) + 1, weights.shape[1]))
    np.cumsum(weights[np.argsort(codes)], axis=0, out=below[1:])
    ends = np.cumsum(ties)
    ranks: Floats = ((below[ends] + below[ends - ties] - below[-1]) / 2)[codes]
    return ranks


def partial_correlation(xy: Floats, xz: Floats, yz: Floats) -> Floats:
    """The correlation of x and y with z held fixed; NaN where z leaves nothing of one of them."""
    left = (1 - xz**2) * (1 - yz**2)
    partial: Floats = np.clip((xy - xz * yz) / np.sqrt(np.where(left > _TINY, left, np.nan)), -1, 1)
    return partial


def interval(draws: Floats, n_groups: int) -> tuple[float, float, float]:
    """A statistic and its interval, which is NaN for a single group or if most draws are undefined."""
    value = float(draws[0])
    if n_groups < 2 or np.isnan(value) or np.isnan(draws).mean() > 0.5:
        return value, np.nan, np.nan
    half = half_width(draws[1:], n_groups)
    return value, value - half, value + half


def correlation_interval(draws: Floats, n_groups: int, n_rows: int) -> tuple[float, float, float]:
    """The same on Fisher's scale, and never narrower than for independent rows.

    Without that floor, a score that is constant but for one image would get a tight interval.
    """
    value, _, high = interval(draws, n_groups)
    if n_rows < 5 or not abs(value) < 1 - _TINY or np.isnan(high):
        return value, np.nan, np.nan
    half = max((high - value) / (1 - value**2), stats.norm.ppf(0.975) / np.sqrt(n_rows - 3))
    return value, float(np.tanh(np.arctanh(value) - half)), float(np.tanh(np.arctanh(value) + half))


def named(name: str, estimate: tuple[float, float, float], main: bool = False) -> Row:
    """An estimate as three columns. The interval of a table's main one is `ci_low` and `ci_high`."""
    prefix = "ci" if main else name
    return dict(zip((name, f"{prefix}_low", f"{prefix}_high"), estimate, strict=True))


def why_undefined(values: pd.DataFrame) -> str:
    """Why the columns of `values` can't be correlated, or nothing if they can."""
    if len(values) < 3:
        return "undefined: fewer than 3 parsed answers"
    constant = [str(name) for name in values if values[name].nunique() == 1]
    return f"undefined: constant {' and '.join(constant)}" if constant else ""


def spearman(values: pd.DataFrame, groups: pd.Series) -> tuple[Row, Floats, int]:
    """Correlate the first two columns over the complete rows.

    Returns the table's cells, the draws for all columns, and the number of groups.
    """
    complete = values.notna().all(axis=1).to_numpy()
    values, groups = values[complete], groups[complete]
    draws = rank_correlations(values.to_numpy(float), group_weights(groups))
    if len(values) < 3:
        draws[:] = np.nan
    estimate = correlation_interval(draws[0, 1], groups.nunique(), len(values))
    note = why_undefined(values.iloc[:, :2])
    if not note and np.isnan(estimate[1]):
        note = "no interval: too few groups or a perfect correlation"
    return {"n": len(values), **named("spearman", estimate, main=True), "note": note}, draws, groups.nunique()


def mean_interval(values: pd.Series, groups: pd.Series) -> tuple[float, float, float]:
    """The mean of values without gaps."""
    totals = values.groupby(groups.to_numpy()).agg(["sum", "count"]).to_numpy(float)
    if not len(totals):
        return np.nan, np.nan, np.nan
    sums, sizes = totals.T @ group_weights(np.arange(len(totals)))
    return interval(sums / sizes, len(totals))
