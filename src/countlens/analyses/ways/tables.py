"""Each way of asking with its accuracy and its cost, and the ways compared pair by pair."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import pandas as pd

from countlens.analyses.analysis import Inputs
from countlens.analyses.ways.points import points_table
from countlens.core.stamps import read_stamp
from countlens.inference.specs import AnswersStamp
from countlens.inference.tiles import decode_tiles
from countlens.scoring import intervals
from countlens.scoring.answers import in_chosen_splits, load_datasets, load_scored
from countlens.scoring.certainty import Change, Interval, holm
from countlens.scoring.metrics import RUN, capped_errors, error_cap, typed_table_by
from countlens.scoring.way_pairs import way_pairs

_USAGE = ["prompt_tokens", "completion_tokens"]


@dataclass(frozen=True)
class WaySummary:
    """A row of ways.csv. The costs are means over the questions, and NaN unless every answer's is known."""

    n: int
    groups: int
    accuracy: float
    ci_low: float
    ci_high: float
    capped_error: float
    unread: float  # In percent
    cut_off: float  # In percent; of the answers with any reply that the token limit ended
    images: float  # Shown for one question. A server gets a request for each.
    prompt_tokens: float
    completion_tokens: float


@dataclass(frozen=True)
class WayComparison:
    """A row of way_comparisons.csv, before the correction. Each difference is `prompt` minus `other`."""

    prompt: str
    other: str
    n: int
    groups: int
    accuracy: float
    other_accuracy: float
    difference: float
    ci_low: float
    ci_high: float
    p_value: float
    error_difference: float  # Of the capped error, in objects
    error_low: float
    error_high: float
    error_p_value: float
    added_images: float
    added_tokens: float  # Of those that the model wrote


def make(inputs: Inputs, published: Mapping[str, str]) -> dict[str, pd.DataFrame]:
    datasets = load_datasets(inputs["datasets"])
    stamps = {(path.parent.name, path.stem): read_stamp(path, AnswersStamp) for path in inputs["answers"]}
    answers = _with_costs(in_chosen_splits(load_scored(inputs["answers"], datasets), inputs["details"]))
    answers["capped"] = capped_errors(answers, answers.groupby("dataset")["truth"].transform(error_cap))
    return {
        "ways": typed_table_by(answers, RUN, WaySummary, lambda run: [_summarise(run)]),
        "way_comparisons": _corrected(typed_table_by(answers, ["model", "dataset"], WayComparison, _compare)),
        "way_points": points_table(answers, datasets, inputs["details"], stamps),
    }


def _with_costs(answers: pd.DataFrame) -> pd.DataFrame:
    """Adds `images` and `any_cut_off`, and empty columns for what older files of answers lack."""
    columns = answers.reindex(columns=["tile_replies", "cut_off", *_USAGE])
    tiles = columns["tile_replies"].map(decode_tiles)
    tile_cut_off = tiles.map(lambda replies: any(reply.cut_off for reply in replies)).astype(bool)
    return answers.assign(
        **{name: columns[name].astype(float) for name in _USAGE},
        images=1 + tiles.map(len),
        any_cut_off=columns["cut_off"].astype(float).mask(tile_cut_off, 1.0),
    )


def _summarise(run: pd.DataFrame) -> WaySummary:
    accuracy = intervals.accuracy(run["correct"], run["group"])
    return WaySummary(
        n=len(run),
        groups=run["group"].nunique(),
        accuracy=accuracy.value,
        ci_low=accuracy.ci_low,
        ci_high=accuracy.ci_high,
        capped_error=run["capped"].mean(),
        unread=100 * (~run["parsed"]).mean(),
        cut_off=100 * run["any_cut_off"].mean(skipna=False),
        images=run["images"].mean(),
        prompt_tokens=run["prompt_tokens"].mean(skipna=False),
        completion_tokens=run["completion_tokens"].mean(skipna=False),
    )


def _compare(answers: pd.DataFrame) -> Iterator[WayComparison]:
    """Of one model on one dataset."""
    for way, other, both in way_pairs(answers):
        groups = both["group"]
        correct, other_correct = both["correct"].astype(bool), both["correct_other"].astype(bool)
        accuracy = intervals.difference(correct, groups, other_correct, groups)
        # `difference` multiplies by 100, and errors are counted in objects.
        error = intervals.difference(both["capped"] / 100, groups, both["capped_other"] / 100, groups)
        yield WayComparison(
            prompt=way,
            other=other,
            n=len(both),
            groups=groups.nunique(),
            accuracy=100 * correct.mean(),
            other_accuracy=100 * other_correct.mean(),
            difference=accuracy.value,
            ci_low=accuracy.ci_low,
            ci_high=accuracy.ci_high,
            p_value=accuracy.p_value,
            error_difference=error.value,
            error_low=error.ci_low,
            error_high=error.ci_high,
            error_p_value=error.p_value,
            added_images=(both["images"] - both["images_other"]).mean(),
            added_tokens=(both["completion_tokens"] - both["completion_tokens_other"]).mean(skipna=False),
        )


def _corrected(table: pd.DataFrame) -> pd.DataFrame:
    """The table's differences in accuracy are one family of tests, and its differences in error another."""
    table = table.assign(p_holm=holm(table["p_value"]), error_p_holm=holm(table["error_p_value"]))
    return table.assign(
        clear=_are_clear(table[["difference", "ci_low", "ci_high", "p_holm", "groups"]]),
        error_clear=_are_clear(table[["error_difference", "error_low", "error_high", "error_p_holm", "groups"]]),
    )


def _are_clear(differences: pd.DataFrame) -> list[bool]:
    rows = differences.itertuples(index=False)
    return [Change(value, Interval(low, high), p_value, groups).is_clear for value, low, high, p_value, groups in rows]
