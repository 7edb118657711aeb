"""How well a model agrees with people, and how well its three ways of answering agree with each other."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from countlens.analyses.quantifiers.ceiling import CeilingRow, human_levels
from countlens.analyses.quantifiers.resampling import interval, mean_interval, spearman
from countlens.analyses.quantifiers.scores import CHOICES, DECIMALS, Responses
from countlens.analyses.quantifiers.sources import PAPERS_PHOTOS
from countlens.analyses.quantifiers.vocabulary import BASE, QUANTIFIERS, STATEMENTS
from countlens.scoring.intervals import accuracy

# Experiment 1 of Wong, Nouwen and Gatt (arXiv:2502.11874), taken from a summary of the paper that
# lacks LLaVA-OneVision's last value and says of Molmo only that its values are near zero.
_PUBLISHED: Mapping[str, Mapping[str, float]] = {
    "BLIP-2": {"few": -0.18, "a few": -0.19, "some": -0.06, "many": 0.14, "a lot of": 0.13},
    "InstructBLIP": {"few": 0.06, "a few": 0.04, "some": -0.03, "many": -0.01, "a lot of": -0.04},
    "LLaVA-NeXT": {"few": 0.34, "a few": 0.39, "some": 0.21, "many": 0.43, "a lot of": 0.52},
    "LLaVA-OneVision": {"few": 0.30, "a few": 0.40, "some": 0.22, "many": 0.52},
}
_COMPARED_SCORES = ("logprob", "logprob_normalised", "rating", "choice", "choice_without_base")


@dataclass(frozen=True)
class AlignmentRow:
    """The rank correlation of one of a model's scores with people's ratings of one statement."""

    score: str
    level: str  # "rating" for single ratings, "image" for each image's mean rating
    quantifier: str
    n: int
    spearman: float
    ci_low: float
    ci_high: float
    ceiling: float
    count_only: float  # The true count's correlation with people, on the same rows
    over_count: float  # `spearman` minus `count_only`
    over_count_low: float
    over_count_high: float
    published: float
    note: str


@dataclass(frozen=True, kw_only=True)
class ChoiceRow:
    """What people make of the statements that a model chose, beside controls that never look at the image."""

    score: str
    n: int
    human_rating: float = np.nan  # People's mean rating of the chosen statement
    ci_low: float = np.nan
    ci_high: float = np.nan
    top_match: float = np.nan  # How often the chosen statement is the one that people rate highest, in percent
    top_match_low: float = np.nan
    top_match_high: float = np.nan
    base_share: float = np.nan  # How often the bare statement is chosen, in percent
    chance_rating: float = np.nan  # The control that chooses at random
    chance_top_match: float = np.nan
    fixed_option: str | None = None  # The control that always chooses the statement rated best overall
    fixed_rating: float = np.nan
    fixed_top_match: float = np.nan
    best_rating: float = np.nan  # The most that any chooser could get
    note: str


@dataclass(frozen=True)
class AgreementRow:
    """The rank correlation between two of a model's scores, over the images."""

    first: str
    second: str
    quantifier: str
    n: int
    spearman: float
    ci_low: float
    ci_high: float
    note: str


def alignment_rows(
    responses: Responses, ratings: pd.DataFrame, ceilings: Sequence[CeilingRow], paper_name: str | None
) -> Iterator[AlignmentRow]:
    """A row for each score, level and statement. `paper_name` is what the VAQUUM paper calls the model."""
    ceiling_of = {(row.level, row.quantifier): row.ceiling for row in ceilings}
    humans = {quantifier: human_levels(ratings, quantifier) for quantifier in STATEMENTS}
    for score, table in responses.scores.items():
        for level in ("rating", "image"):
            for quantifier in table:
                human = humans[quantifier][level]
                values = human.assign(score=table[quantifier].reindex(human["id"]).to_numpy())
                groups = responses.samples["group"].reindex(human["id"])
                correlation = spearman(values[["score", "human", "count_only"]], groups)
                model_draws = correlation.draws[0, 1]
                count_draws = correlation.draws[1, 2]
                over_count = interval(model_draws - count_draws, correlation.n_groups)
                published = _published(paper_name, score, quantifier)
                notes = [correlation.note, _other_photos(published, len(responses.samples))]
                yield AlignmentRow(
                    score=score,
                    level=level,
                    quantifier=quantifier,
                    n=correlation.n_rows,
                    spearman=correlation.estimate.value,
                    ci_low=correlation.estimate.ci_low,
                    ci_high=correlation.estimate.ci_high,
                    ceiling=ceiling_of.get((level, quantifier), np.nan),
                    count_only=count_draws[0],
                    over_count=over_count.value,
                    over_count_low=over_count.ci_low,
                    over_count_high=over_count.ci_high,
                    published=published,
                    note="; ".join(filter(None, notes)),
                )


def _published(paper_name: str | None, score: str, quantifier: str) -> float:
    """The paper's correlation, which it gives only for the log-probability per token."""
    if paper_name is None or score != "logprob":
        return np.nan
    return _PUBLISHED.get(paper_name, {}).get(quantifier, np.nan)


def _other_photos(published: float, n_photos: int) -> str:
    """A note for a row whose published value rests on other photos than its own."""
    if np.isnan(published) or n_photos == PAPERS_PHOTOS:
        return ""
    return f"not like with like: the published value is for {PAPERS_PHOTOS:,} photos, and this row for {n_photos:,}"


def choice_rows(responses: Responses, ratings: pd.DataFrame) -> Iterator[ChoiceRow]:
    """A row for the multiple choice with the bare statement among its options, and one for that without."""
    mean_ratings = ratings.pivot_table(index="img_name", columns="quantifier", values="value").round(DECIMALS)
    for score in CHOICES:
        if score in responses.scores:
            yield _choice_row(score, responses, mean_ratings)


def _choice_row(score: str, responses: Responses, mean_ratings: pd.DataFrame) -> ChoiceRow:
    options = list(CHOICES[score])
    shares = responses.scores[score].dropna() / 100  # [images, options]: how often the model chose each
    human = mean_ratings.reindex(index=shares.index, columns=options).dropna()  # [images, options]
    if human.empty:
        return ChoiceRow(score=score, n=0, note="undefined: no parsed answers")
    shares = shares.loc[human.index]
    groups = responses.samples.loc[human.index, "group"]

    best_rating = human.max(axis=1)
    is_top = human.eq(best_rating, axis=0)
    human_rating = mean_interval((shares * human).sum(axis=1), groups)
    top_match = accuracy((shares * is_top).sum(axis=1).clip(0, 1), groups)
    fixed_option = human.mean().idxmax()
    never_varies = (shares.nunique() == 1).all()
    return ChoiceRow(
        score=score,
        n=len(human),
        human_rating=human_rating.value,
        ci_low=human_rating.ci_low,
        ci_high=human_rating.ci_high,
        top_match=top_match.value,
        top_match_low=top_match.ci_low,
        top_match_high=top_match.ci_high,
        base_share=100 * shares[BASE].mean() if BASE in options else np.nan,
        chance_rating=human.mean(axis=None),
        chance_top_match=100 * is_top.mean(axis=None),
        fixed_option=fixed_option,
        fixed_rating=human[fixed_option].mean(),
        fixed_top_match=100 * is_top[fixed_option].mean(),
        best_rating=best_rating.mean(),
        note="the same choices for every image" if never_varies else "",
    )


def agreement_rows(responses: Responses) -> Iterator[AgreementRow]:
    """Whether two ways of asking order the images alike: a row for each pair of them and each quantifier."""
    scores = [score for score in _COMPARED_SCORES if score in responses.scores]
    for first, second in combinations(scores, 2):
        if second.startswith(first):  # Two forms of one way of asking, such as "logprob" and "logprob_normalised".
            continue
        for quantifier in QUANTIFIERS:
            values = pd.DataFrame({score: responses.scores[score][quantifier] for score in (first, second)})
            correlation = spearman(values, responses.samples["group"])
            yield AgreementRow(
                first=first,
                second=second,
                quantifier=quantifier,
                n=correlation.n_rows,
                spearman=correlation.estimate.value,
                ci_low=correlation.estimate.ci_low,
                ci_high=correlation.estimate.ci_high,
                note=correlation.note,
            )
