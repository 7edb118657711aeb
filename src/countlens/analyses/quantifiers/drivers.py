"""What a model's quantifiers follow: the number of objects, the area that they cover, or the model's own count."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from countlens.analyses.quantifiers.resampling import (
    correlation_interval,
    interval,
    mean_interval,
    partial_correlation,
    spearman,
    why_undefined,
)
from countlens.analyses.quantifiers.scores import Responses
from countlens.scoring.intervals import accuracy

_SCORE, _COUNT, _RIVAL = range(3)  # The positions of the three columns that are correlated


@dataclass(frozen=True)
class RivalRow:
    """How a score follows one of two predictors: the true count, or a rival such as the covered area."""

    score: str
    quantifier: str
    predictor: str
    n: int
    spearman: float
    ci_low: float
    ci_high: float
    partial: float  # The correlation with the other predictor held fixed
    partial_low: float
    partial_high: float
    lead: float  # `spearman` minus that of the other predictor
    lead_low: float
    lead_high: float
    note: str


@dataclass(frozen=True)
class CountingRow:
    """How good a model's own counts are. An unparsed one is wrong, and is left out of `mae` and `bias`."""

    n: int
    unparsed: float
    accuracy: float
    accuracy_low: float
    accuracy_high: float
    mae: float
    mae_low: float
    mae_high: float
    bias: float
    spearman: float
    ci_low: float
    ci_high: float
    note: str


def rival_rows(responses: Responses, rival: pd.Series) -> Iterator[RivalRow]:
    """Correlate each score with the true count and with `rival`, whose name becomes that of the predictor."""
    samples = responses.samples
    for score, table in responses.image_scores().items():
        for quantifier in table:
            values = pd.DataFrame({"score": table[quantifier], "count": samples["count"], rival.name: rival})
            yield from _both_predictors(score, quantifier, values, samples["group"])


def _both_predictors(score: str, quantifier: str, values: pd.DataFrame, groups: pd.Series) -> Iterator[RivalRow]:
    correlation = spearman(values, groups)
    draws, n_groups, n_rows = correlation.draws, correlation.n_groups, correlation.n_rows
    for predictor, other in ((_COUNT, _RIVAL), (_RIVAL, _COUNT)):
        alone = correlation_interval(draws[_SCORE, predictor], n_groups, n_rows)
        partial_draws = partial_correlation(draws[_SCORE, predictor], draws[_SCORE, other], draws[_COUNT, _RIVAL])
        partial = correlation_interval(partial_draws, n_groups, n_rows - 1)

        lead, lead_low, lead_high = interval(draws[_SCORE, _COUNT] - draws[_SCORE, _RIVAL], n_groups)
        if predictor == _RIVAL:
            lead, lead_low, lead_high = -lead, -lead_high, -lead_low

        note = why_undefined(values.dropna())
        if not note and np.isnan(partial.value):
            note = "partial undefined: two of the three variables rank the images alike"
        yield RivalRow(
            score=score,
            quantifier=quantifier,
            predictor=values.columns[predictor],
            n=n_rows,
            spearman=alone.value,
            ci_low=alone.ci_low,
            ci_high=alone.ci_high,
            partial=partial.value,
            partial_low=partial.ci_low,
            partial_high=partial.ci_high,
            lead=lead,
            lead_low=lead_low,
            lead_high=lead_high,
            note=note or correlation.note,
        )


def counting_row(samples: pd.DataFrame, estimates: pd.Series) -> CountingRow:
    """Compare the model's own counts, `estimates`, with the true ones."""
    counts, groups = samples["count"], samples["group"]
    correlation = spearman(pd.DataFrame({"estimate": estimates, "count": counts}), groups)
    exact = accuracy(estimates == counts, groups)
    errors = (estimates - counts).dropna()
    mae = mean_interval(errors.abs(), groups.loc[errors.index])
    return CountingRow(
        n=len(samples),
        unparsed=100 * estimates.isna().mean(),
        accuracy=exact.value,
        accuracy_low=exact.ci_low,
        accuracy_high=exact.ci_high,
        mae=mae.value,
        mae_low=np.maximum(mae.ci_low, 0),
        mae_high=mae.ci_high,
        bias=errors.mean(),
        spearman=correlation.estimate.value,
        ci_low=correlation.estimate.ci_low,
        ci_high=correlation.estimate.ci_high,
        note=correlation.note,
    )
