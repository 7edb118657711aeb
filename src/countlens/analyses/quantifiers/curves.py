"""Each statement's mean score as a function of the number of objects."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from countlens.analyses.quantifiers.resampling import mean_interval
from countlens.analyses.quantifiers.scores import CHOICES
from countlens.analyses.quantifiers.vocabulary import PEOPLE, STATEMENTS
from countlens.scoring.intervals import Estimate, accuracy

_MOST_BINS = 11
_IMAGES_PER_BIN = 4


@dataclass(frozen=True)
class CurveRow:
    """One statement's mean score in one bin of counts."""

    score: str
    quantifier: str
    count: float  # The mean count in the bin
    count_min: int
    count_max: int
    n: int
    mean: float
    ci_low: float
    ci_high: float


def curve_rows(judgements: pd.DataFrame, score: str) -> Iterator[CurveRow]:
    """`judgements` has the columns `id`, `quantifier`, `value`, `count` and `group`."""
    edges = _upper_edges(judgements.drop_duplicates("id")["count"])
    answered = judgements.dropna(subset="value")
    for quantifier in STATEMENTS:
        rows = answered[answered["quantifier"] == quantifier]
        bin_of_row = np.searchsorted(edges, rows["count"])
        for _, in_bin in rows.groupby(bin_of_row):
            mean = _mean_score(in_bin["value"], in_bin["group"], score)
            yield CurveRow(
                score=score,
                quantifier=quantifier,
                count=in_bin["count"].mean(),
                count_min=in_bin["count"].min(),
                count_max=in_bin["count"].max(),
                n=len(in_bin),
                mean=mean.value,
                ci_low=mean.ci_low,
                ci_high=mean.ci_high,
            )


def _upper_edges(counts: pd.Series) -> NDArray[np.int64]:
    """The highest count of each bin. Few counts get a bin each; otherwise bins hold about equally many images."""
    edges: NDArray[np.int64] = np.unique(counts)
    if len(edges) > _MOST_BINS:
        n_bins = min(_MOST_BINS, len(counts) // _IMAGES_PER_BIN)
        quantiles = np.arange(1, n_bins + 1) / n_bins
        edges = _without_small_bins(np.unique(np.quantile(counts, quantiles, method="inverted_cdf")), counts)
    return edges


def _without_small_bins(edges: NDArray[np.int64], counts: pd.Series) -> NDArray[np.int64]:
    """Equal counts can leave a bin with a single image, whose mean has no interval. It joins a neighbour."""
    kept = []
    n_binned = 0
    for edge in edges[:-1]:
        n_up_to_edge = int((counts <= edge).sum())
        if min(n_up_to_edge - n_binned, len(counts) - n_up_to_edge) >= _IMAGES_PER_BIN:
            kept.append(edge)
            n_binned = n_up_to_edge
    return np.array([*kept, edges[-1]])


def _mean_score(values: pd.Series, groups: pd.Series, score: str) -> Estimate:
    if score in CHOICES:
        # An interval for a proportion, so that a statement which was never chosen still gets one.
        return accuracy(values / 100, groups)
    mean = mean_interval(values, groups)
    runs_from_0_to_100 = score in ("rating", PEOPLE) or score.endswith(("_normalised", "_softmax"))
    if runs_from_0_to_100:
        return Estimate(*np.clip(mean, 0, 100))
    return mean
