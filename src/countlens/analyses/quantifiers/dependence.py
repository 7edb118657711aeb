"""Slopes on count, area and size norm, found in one way for people and for models.

The regression is the fixed part of the human mixed model: the standardised score on statement x count x
area x size norm. A full factorial in the statement is a separate regression for each statement.
"""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
import pandas as pd

from countlens.analyses.quantifiers.resampling import group_weights, interval, named, why_undefined
from countlens.analyses.quantifiers.vocabulary import BASE, STATEMENTS
from countlens.scoring.intervals import Floats
from countlens.scoring.metrics import Row

_PREDICTORS = ("count", "area", "size_norm")


def dependence_rows(long: pd.DataFrame) -> Iterator[Row]:
    """`long` has a row per judgement: `quantifier`, `value`, `group` and the predictors."""
    predictors = [name for name in _PREDICTORS if name in long and long[name].nunique() > 1]
    statements = [name for name in STATEMENTS if (long["quantifier"] == name).any()]
    numbers = long[["value", *predictors]].astype(float)
    spread = numbers.std().replace(0, 1)
    data = long[["quantifier", "group"]].join((numbers - numbers.mean()) / spread).dropna()
    names, codes = np.unique(data["group"].to_numpy(), return_inverse=True)
    weights = group_weights(np.arange(len(names)))
    chosen = {name: (data["quantifier"] == name).to_numpy() for name in statements}
    slopes = {name: _slopes(data[rows], predictors, weights[codes[rows]]) for name, rows in chosen.items()}
    for quantifier, rows in chosen.items():
        note = why_undefined(data.loc[rows, ["value"]].rename(columns={"value": "score"}))
        if not note and np.isnan(slopes[quantifier][:, 0]).any():
            note = "undefined: too few images to tell the predictors apart"
        n_groups = data.loc[rows, "group"].nunique()
        for index, predictor in enumerate(predictors):
            row = {"quantifier": quantifier, "predictor": predictor, "n": rows.sum(), "note": note}
            if not note:
                draws = slopes[quantifier][index]
                row |= named("slope", interval(draws, n_groups), main=True)
                if quantifier != BASE and BASE in slopes:
                    row |= named("interaction", interval(draws - slopes[BASE][index], n_groups))
            yield row


def _slopes(data: pd.DataFrame, predictors: list[str], weights: Floats) -> Floats:
    """Each predictor's slope with the others at their means: [predictors, draws]."""
    terms = [list(t) for order in range(len(predictors) + 1) for t in combinations(predictors, order)]
    fitted = np.full((weights.shape[1], len(terms)), np.nan)
    if len(data) >= 2 * len(terms):
        design = np.column_stack([data[term].to_numpy(float).prod(axis=1) for term in terms])
        gram = np.tensordot(weights, design[:, :, None] * design[:, None, :], (0, 0))
        moments = weights.T @ (design * data[["value"]].to_numpy(float))
        solvable = np.linalg.matrix_rank(gram, hermitian=True, rtol=1e-10) == len(terms)
        fitted[solvable] = np.linalg.solve(gram[solvable], moments[solvable, :, None])[..., 0]
    return fitted.T[1 : len(predictors) + 1]
