"""VAQUUM's mixed-effects model of people's ratings, with its terms spelled as R's lme4 spells them."""

import warnings
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from statsmodels.regression.mixed_linear_model import MixedLM, VCSpec
from statsmodels.tools.sm_exceptions import ConvergenceWarning

from countlens.analyses.quantifiers.vocabulary import BASE, QUANTIFIERS
from countlens.core.errors import InputError
from countlens.core.parquet import read_parquet
from countlens.scoring.writing import write_tables

_PREDICTORS = ["count", "segmentation", "size_norm"]
_RANDOM = ["participant", "object"]
_ADVICE = "Check the file that `quantifiers.ratings` names, or remove that key to use the authors' ratings."


def write_fit(ratings: Path, outputs: list[Path]) -> None:
    write_tables({"quantifier_humans": fit_humans(read_parquet(ratings)[0])}, outputs)


def fit_humans(ratings: pd.DataFrame) -> pd.DataFrame:
    """Fit value ~ quantifier * count * segmentation * size_norm + (1|participant) + (1|object) by REML."""
    # The paper's coefficients come out only if rows without a size norm go after standardising.
    numbers = ratings[["value", *_PREDICTORS]]
    data = ratings[["quantifier", *_RANDOM]].join((numbers - numbers.mean()) / numbers.std()).dropna()
    design = _design(data)
    if len(data) <= design.shape[1] or np.linalg.matrix_rank(design) < design.shape[1]:
        raise InputError(
            f"The {len(data)} usable ratings don't determine the mixed model's {design.shape[1]} effects: "
            f"all six statements need ratings that vary in {', '.join(numbers)}. {_ADVICE}"
        )
    # statsmodels crosses random effects as variance components of a single group.
    levels = [pd.get_dummies(data[name], dtype=float) for name in _RANDOM]
    components = VCSpec(_RANDOM, [[list(level)] for level in levels], [[sparse.csr_array(level)] for level in levels])
    model = MixedLM(data["value"], design, groups=np.zeros(len(data)), exog_vc=components)
    with warnings.catch_warnings():
        # Any variance below 0.01 draws a warning, as the object's does in the correct fit.
        warnings.simplefilter("ignore", ConvergenceWarning)
        fit = model.fit(reml=True)
    if not (fit.converged and np.isfinite(fit.bse_fe).all()):
        raise InputError(f"The mixed model of the human ratings did not converge. {_ADVICE}")

    variances = dict(zip(model.exog_vc.names, fit.vcomp, strict=True))
    variances |= {"Residual": fit.scale, "fixed_effects": (design @ fit.fe_params).var()}
    total = sum(variances.values())
    others = {
        "variance": variances,
        "r2": {"marginal": variances["fixed_effects"] / total, "conditional": 1 - fit.scale / total},
        "fit": {
            "n_obs": len(data),
            **{f"n_{name}": data[name].nunique() for name in _RANDOM},
            "reml_criterion": -2 * fit.llf,
        },
    }
    rows = [("fixed", term, fit.fe_params[term], fit.bse_fe[term]) for term in design]
    rows += [(kind, term, value, np.nan) for kind, terms in others.items() for term, value in terms.items()]
    return pd.DataFrame(rows, columns=["kind", "term", "estimate", "std_error"])


def _design(data: pd.DataFrame) -> pd.DataFrame:
    """The full factorial, in treatment coding against the bare statement."""
    columns = {}
    for order in range(len(_PREDICTORS) + 1):
        for names in combinations(_PREDICTORS, order):
            product = data[list(names)].prod(axis=1)
            for quantifier in (BASE, *QUANTIFIERS):
                if quantifier == BASE:
                    columns[":".join(names) or "(Intercept)"] = product
                else:
                    term = ":".join([f"quantifier{quantifier}", *names])
                    columns[term] = product * (data["quantifier"] == quantifier)
    return pd.DataFrame(columns, dtype=float)
