"""A model against people, and its three ways of answering against each other."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
import pandas as pd

from countlens.analyses.quantifiers.ceiling import human_levels
from countlens.analyses.quantifiers.resampling import interval, mean_interval, named, spearman
from countlens.analyses.quantifiers.scores import CHOICES, Responses
from countlens.analyses.quantifiers.vocabulary import BASE, QUANTIFIERS, STATEMENTS
from countlens.scoring.intervals import accuracy
from countlens.scoring.metrics import Row

# Experiment 1 of Wong, Nouwen and Gatt (arXiv:2502.11874), taken from a summary of the paper that
# lacks LLaVA-OneVision's last value and says of Molmo only that its values are near zero.
_PUBLISHED: dict[str, dict[str, float]] = {
    "BLIP-2": {"few": -0.18, "a few": -0.19, "some": -0.06, "many": 0.14, "a lot of": 0.13},
    "InstructBLIP": {"few": 0.06, "a few": 0.04, "some": -0.03, "many": -0.01, "a lot of": -0.04},
    "LLaVA-NeXT": {"few": 0.34, "a few": 0.39, "some": 0.21, "many": 0.43, "a lot of": 0.52},
    "LLaVA-OneVision": {"few": 0.30, "a few": 0.40, "some": 0.22, "many": 0.52},
}
_WAYS = ("logprob", "logprob_normalised", "rating", "choice", "choice_without_base")


def alignment_rows(responses: Responses, ratings: pd.DataFrame, paper_name: str | None) -> Iterator[Row]:
    published = _PUBLISHED.get(paper_name or "", {})
    humans = {quantifier: human_levels(ratings, quantifier) for quantifier in STATEMENTS}
    for score, table in responses.scores.items():
        for level in ("rating", "image"):
            for quantifier in table:
                human = humans[quantifier][level]
                values = human.assign(score=table[quantifier].reindex(human["id"]).to_numpy())
                groups = responses.samples["group"].reindex(human["id"])
                cells, draws, n_groups = spearman(values[["score", "human", "baseline"]], groups)
                yield cells | {
                    "score": score,
                    "level": level,
                    "quantifier": quantifier,
                    "count_only": draws[1, 2, 0],
                    **named("over_count", interval(draws[0, 1] - draws[1, 2], n_groups)),
                    "published": published.get(quantifier, np.nan) if score == "logprob" else np.nan,
                }


def choice_rows(responses: Responses, ratings: pd.DataFrame) -> Iterator[Row]:
    """What people make of the chosen statement, beside choosers that never look at the image."""
    means = ratings.pivot_table(index="img_name", columns="quantifier", values="value").round(9)
    for score, options in CHOICES.items():
        if score not in responses.scores:
            continue
        shares = responses.scores[score].dropna() / 100
        human = means.reindex(index=shares.index, columns=list(options)).dropna()
        if human.empty:
            yield {"score": score, "n": 0, "note": "undefined: no parsed answers"}
            continue
        shares, groups = shares.loc[human.index], responses.samples.loc[human.index, "group"]
        top = human.eq(human.max(axis=1), axis=0)
        fixed = human.mean().idxmax()
        yield {
            "score": score,
            "n": len(human),
            **named("human_rating", mean_interval((shares * human).sum(axis=1), groups), main=True),
            **named("top_match", accuracy((shares * top).sum(axis=1).clip(0, 1), groups)),
            "base_share": 100 * shares[BASE].mean() if BASE in options else np.nan,
            "chance_rating": human.mean(axis=None),
            "chance_top_match": 100 * top.mean(axis=None),
            "fixed_option": fixed,
            "fixed_rating": human[fixed].mean(),
            "fixed_top_match": 100 * top[fixed].mean(),
            "best_rating": human.max(axis=1).mean(),
            "note": "the same choices for every image" if (shares.nunique() == 1).all() else "",
        }


def agreement_rows(responses: Responses) -> Iterator[Row]:
    """Whether two ways of asking order the images alike."""
    for first, second in combinations([way for way in _WAYS if way in responses.scores], 2):
        if second.startswith(first):  # Two forms of the same way.
            continue
        for quantifier in QUANTIFIERS:
            values = pd.DataFrame({way: responses.scores[way][quantifier] for way in (first, second)})
            cells, _, _ = spearman(values, responses.samples["group"])
            yield {"first": first, "second": second, "quantifier": quantifier, **cells}
