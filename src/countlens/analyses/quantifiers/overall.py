"""One number for each way of asking: its rank correlation, averaged over the five quantifiers.

A verdict on a model rests on these. Five correlations apiece would be too uncertain on few images, and the best of
them would flatter the model.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import stats

from countlens.analyses.quantifiers.ceiling import CeilingRow, pooled_ceiling, signed_count
from countlens.analyses.quantifiers.resampling import group_weights, interval, p_value_of, rank_correlations
from countlens.analyses.quantifiers.scores import DECIMALS, Responses
from countlens.analyses.quantifiers.vocabulary import COUNT, MAIN_SCORES, PEOPLE, QUANTIFIERS
from countlens.scoring.intervals import Floats

_SHUFFLES = 9999
_FEWEST_IMAGES = 3


@dataclass(frozen=True, kw_only=True)
class OverallRow:
    """How closely one score follows people's mean ratings or, on images that nobody rated, the count."""

    score: str
    against: str  # "people" or "count"
    n: int  # The images that have this score and a rating for all five quantifiers
    groups: int
    spearman: float = np.nan
    ci_low: float = np.nan
    ci_high: float = np.nan
    p_value: float = np.nan
    blank: float = np.nan  # `spearman` for a blank image, where the score has that control
    ceiling: float = np.nan
    count_only: float = np.nan  # The true count's correlation with people, on the same images
    over_count: float = np.nan  # `spearman` minus `count_only`
    over_count_low: float = np.nan
    over_count_high: float = np.nan
    over_count_p: float = np.nan
    note: str = ""


def rows_against_count(responses: Responses) -> Iterator[OverallRow]:
    """A row for each way of asking. The count is negated for the quantifiers that people use less as it grows."""
    counts = _signed_counts(responses.samples)
    for score in _scores_of(responses):
        yield _compare(responses, score, counts).row(COUNT)


def rows_against_people(
    responses: Responses, ratings: pd.DataFrame, ceilings: Sequence[CeilingRow]
) -> Iterator[OverallRow]:
    """A row for each way of asking, with the count alone and people's ceiling beside it."""
    mean_ratings = ratings.pivot_table(index="img_name", columns="quantifier", values="value").round(DECIMALS)
    counts = _signed_counts(responses.samples)
    for score in _scores_of(responses):
        comparison = _compare(responses, score, mean_ratings)
        row = comparison.row(PEOPLE)
        if np.isnan(row.spearman):
            yield row
            continue
        count_draws = comparison.draws_of(counts)
        lead_draws = comparison.draws_of(comparison.scores) - count_draws
        lead = interval(lead_draws, row.groups)
        yield replace(
            row,
            ceiling=pooled_ceiling(ceilings),
            count_only=count_draws[0],
            over_count=lead.value,
            over_count_low=lead.ci_low,
            over_count_high=lead.ci_high,
            over_count_p=p_value_of(lead, row.groups),
        )


@dataclass(frozen=True)
class _Comparison:
    """One score beside what it should follow. The tables are [images, quantifiers], and have the same images."""

    score: str
    scores: pd.DataFrame
    targets: pd.DataFrame
    groups: pd.Series
    on_blank: pd.DataFrame | None

    def row(self, against: str) -> OverallRow:
        row = OverallRow(score=self.score, against=against, n=len(self.scores), groups=self.groups.nunique())
        if row.n < _FEWEST_IMAGES:
            return replace(row, note=f"undefined: fewer than {_FEWEST_IMAGES} images with parsed answers")
        if (self.scores.nunique() == 1).all():
            return replace(row, note="undefined: constant score")
        if (self.targets.nunique() == 1).all():
            return replace(row, note=f"undefined: constant {against}")
        value, low, high = np.clip(interval(self.draws_of(self.scores), row.groups), -1, 1)
        blank = np.nan if self.on_blank is None else self.draws_of(self.on_blank)[0]
        return replace(row, spearman=value, ci_low=low, ci_high=high, p_value=self._p_value(), blank=blank)

    def draws_of(self, values: pd.DataFrame) -> Floats:
        """The mean correlation of `values` with the targets in each bootstrap draw.

        A quantifier whose values never vary puts no images in order, and counts as 0.
        """
        weights = group_weights(self.groups)
        by_quantifier = []
        for quantifier in QUANTIFIERS:
            pair = np.column_stack([values.loc[self.targets.index, quantifier], self.targets[quantifier]])
            by_quantifier.append(rank_correlations(pair.astype(float), weights)[0, 1])
        draws: Floats = np.nan_to_num(by_quantifier).mean(axis=0)
        return draws

    def _p_value(self) -> float:
        """Two-sided, from giving each image the scores of another.

        The interval alone would mislead: a score that is constant but for one image has a narrow one.
        """
        scores, targets = _standard_ranks(self.scores), _standard_ranks(self.targets)

        def mean_correlation(order: Floats, axis: int) -> Floats:
            products = scores[order.astype(int)] * targets  # [shuffles, images, quantifiers]
            means: Floats = products.mean(axis=-1).mean(axis=axis)
            return means

        test = stats.permutation_test(
            [np.arange(len(scores))],
            mean_correlation,
            permutation_type="pairings",
            n_resamples=_SHUFFLES,
            batch=500,
            rng=np.random.default_rng(0),
        )
        return float(test.pvalue)


def _compare(responses: Responses, score: str, targets: pd.DataFrame) -> _Comparison:
    scores = responses.scores[score][list(QUANTIFIERS)].dropna()
    targets = targets.reindex(index=scores.index, columns=list(QUANTIFIERS)).dropna()
    on_blank = responses.scores.get("blank_normalised") if score == "logprob_normalised" else None
    groups = responses.samples.loc[targets.index, "group"]
    return _Comparison(score, scores.loc[targets.index], targets, groups, on_blank)


def _scores_of(responses: Responses) -> list[str]:
    return [score for score in MAIN_SCORES if score in responses.scores]


def _signed_counts(samples: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame({quantifier: signed_count(samples["count"], quantifier) for quantifier in QUANTIFIERS})


def _standard_ranks(table: pd.DataFrame) -> Floats:
    """Each column's ranks, with a mean of 0 and a standard deviation of 1. A constant column is all 0."""
    ranks = table.rank()
    standardised: Floats = ((ranks - ranks.mean()) / ranks.std(ddof=0)).fillna(0).to_numpy()
    return standardised
