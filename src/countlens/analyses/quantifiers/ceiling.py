"""How well anything could correlate with people's ratings, and how well the count alone does."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from countlens.analyses.quantifiers.resampling import UNDEFINED, group_weights, interval, rank_correlations, spearman
from countlens.analyses.quantifiers.scores import DECIMALS
from countlens.analyses.quantifiers.vocabulary import QUANTIFIERS, STATEMENTS
from countlens.scoring.intervals import Estimate, Floats

_SPLITS = 500
_RESAMPLED_SPLITS = 10
_FALLING = ("few", "a few", "some")  # These fit an image less well the more objects it shows.


@dataclass(frozen=True)
class CeilingRow:
    """The noise ceiling of one statement, which is the correlation that a noise-free rater would have with people."""

    level: str  # "rating" for single ratings, "image" for each image's mean rating
    quantifier: str
    n: int
    agreement: float  # The correlation between two raters, or between two halves of the raters
    ceiling: float
    ci_low: float
    ci_high: float
    count_only: float  # The correlation with people of a control that knows only the true count
    count_only_low: float
    count_only_high: float
    note: str


def signed_count(counts: pd.Series, quantifier: str) -> pd.Series:
    """The true counts, negated for the quantifiers that fall with them."""
    return -counts if quantifier in _FALLING else counts


def human_levels(ratings: pd.DataFrame, quantifier: str) -> dict[str, pd.DataFrame]:
    """One statement's single ratings and its mean rating for each image, by the name of the level.

    Both tables have the image's `id`, the `human` rating, and the signed count as `count_only`.
    """
    rows = ratings[ratings["quantifier"] == quantifier]
    count_only = signed_count(rows["count"], quantifier)
    single = pd.DataFrame({"id": rows["img_name"], "human": rows["value"], "count_only": count_only})
    means = single.groupby("id").mean().round(DECIMALS)
    return {"rating": single.reset_index(drop=True), "image": means.reset_index()}


def ceiling_rows(ratings: pd.DataFrame) -> Iterator[CeilingRow]:
    """A row for each statement and level."""
    people = pd.Index(ratings["participant"].unique())
    in_first_half = _random_halves(len(people))  # [people, splits]
    for quantifier in STATEMENTS:
        rows = ratings[ratings["quantifier"] == quantifier]
        if rows.empty:
            continue
        rater_of_row = people.get_indexer(rows["participant"])
        agreement_draws = {"rating": _two_raters(rows), "image": _split_half(rows, in_first_half[rater_of_row])}
        for level, human in human_levels(rows, quantifier).items():
            agreement = interval(agreement_draws[level], rows["img_name"].nunique())
            # These column names appear in the table's notes.
            compared = pd.DataFrame({"baseline": human["count_only"], "human": human["human"]})
            count_only = spearman(compared, human["id"])
            if agreement.value > 0:
                ceiling = _ceiling(agreement, level)
                note = count_only.note
            else:
                ceiling = UNDEFINED
                note = "undefined: no agreement between raters"
            yield CeilingRow(
                level=level,
                quantifier=quantifier,
                n=len(human),
                agreement=agreement.value,
                ceiling=ceiling.value,
                ci_low=ceiling.ci_low,
                ci_high=ceiling.ci_high,
                count_only=count_only.estimate.value,
                count_only_low=count_only.estimate.ci_low,
                count_only_high=count_only.estimate.ci_high,
                note=note,
            )


def pooled_ceiling(rows: Sequence[CeilingRow]) -> float:
    """The ceiling for image means over the five quantifiers, from people's mean agreement. NaN if they have none.

    The mean of the five ceilings would often be undefined: on few photos, people may show no agreement on "some".
    """
    agreement_on = {row.quantifier: row.agreement for row in rows if row.level == "image"}
    agreement = float(np.mean([agreement_on.get(quantifier, np.nan) for quantifier in QUANTIFIERS]))
    if not agreement > 0:
        return np.nan
    return _ceiling(Estimate(agreement, np.nan, np.nan), "image").value


def _ceiling(agreement: Estimate, level: str) -> Estimate:
    """The ceiling is the square root of the ratings' reliability."""
    reliability = np.clip(agreement, 0, 1)
    if level == "image":
        reliability = 2 * reliability / (1 + reliability)  # Spearman-Brown: from half of the raters to all.
    return Estimate(*np.sqrt(reliability))


def _random_halves(n_people: int) -> NDArray[np.bool_]:
    """Whether each person is in the first half of each random split: [people, splits]."""
    rng = np.random.default_rng(0)
    splits = [rng.permutation(n_people) < n_people // 2 for _ in range(_SPLITS)]
    return np.column_stack(splits)


def _two_raters(rows: pd.DataFrame) -> Floats:
    """The correlation over all ordered pairs of people who rated the same image, in each bootstrap draw."""
    rows = rows[["img_name", "participant", "value"]]
    pairs = rows.merge(rows, on="img_name").query("participant_x != participant_y")
    values = pairs[["value_x", "value_y"]].to_numpy(float)
    draws: Floats = rank_correlations(values, group_weights(pairs["img_name"]))[0, 1]
    return draws


def _split_half(rows: pd.DataFrame, in_first_half: NDArray[np.bool_]) -> Floats:
    """The correlation between the image means of two halves of the raters, in each bootstrap draw.

    `in_first_half` is [rows, splits], and the correlation is averaged over its splits.
    """
    first = _image_means(rows, in_first_half)  # [images, splits]
    second = _image_means(rows, ~in_first_half)
    rated_by_both = first.notna() & second.notna()
    weights = group_weights(np.arange(len(first)))

    # A few splits are enough to show how the draws spread.
    draws_by_split = []
    for split in range(_RESAMPLED_SPLITS):
        means = np.column_stack([first[split], second[split]])
        usable = rated_by_both[split].to_numpy()
        draws_by_split.append(rank_correlations(means[usable], weights[usable])[0, 1])
    draws: Floats = np.mean(draws_by_split, axis=0)

    # Draw 0 is the value that is reported, so it uses all the splits.
    first_ranks = first.where(rated_by_both).rank()
    second_ranks = second.where(rated_by_both).rank()
    draws[0] = first_ranks.corrwith(second_ranks).mean()
    return draws


def _image_means(rows: pd.DataFrame, included: NDArray[np.bool_]) -> pd.DataFrame:
    """Each image's mean over the ratings that each split includes, or NaN where it includes none."""
    values = rows["value"].to_numpy(float)[:, None]
    by_split = pd.DataFrame(np.where(included, values, np.nan))  # [rows, splits]
    return by_split.groupby(rows["img_name"].to_numpy()).mean().round(DECIMALS)
