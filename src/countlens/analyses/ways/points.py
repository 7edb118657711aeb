"""For the ways whose replies are read as points: how their number and the stated one fare, and where they lie."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from countlens.datasets.boxes import Box, true_boxes
from countlens.datasets.file import stream_samples
from countlens.datasets.images import upright_size
from countlens.inference.pointing import PointingFamily, pointing_family
from countlens.inference.specs import AnswersStamp
from countlens.scoring import intervals
from countlens.scoring.answers import Dataset, Datasets, pointings
from countlens.scoring.metrics import RUN, typed_table_by
from countlens.scoring.points import n_matched, with_sizes
from countlens.scoring.reading.places import Place, Pointing

Point = tuple[float, float]
Size = tuple[float, float]

_NO_LABELS = "the labels give no places"
_NO_POINTS = "no reply has a point"
_NO_SCALE = "the scale of the coordinates is not known"


@dataclass(frozen=True)
class PlaceScores:
    """A point is a hit if it lies in the box of a true object that no other point has. A box counts by its centre."""

    n_placed: int = 0  # The replies that these scores rest on
    precision: float = np.nan
    recall: float = np.nan
    f1: float = np.nan
    f1_low: float = np.nan
    f1_high: float = np.nan
    why_unscored: str = ""


@dataclass(frozen=True)
class PointCounts:
    """Each is in percent of the `n` replies about whole images."""

    n: int
    counted: float  # Those whose points could be counted
    broke_off: float  # Those whose list the token limit ended
    with_repeats: float
    points_right: float
    stated: float  # Those that state a number
    stated_right: float
    agree: float  # Those that state the number of their points


@dataclass(frozen=True)
class PointsRow(PlaceScores, PointCounts):
    """A row of way_points.csv."""


class _Truth(NamedTuple):
    """Where the objects of one sample are."""

    boxes: list[Box]
    size: Size  # Of the upright image


@dataclass(frozen=True)
class _Scales:
    """What is known of the coordinates in one model's replies to one prompt."""

    family: PointingFamily | None
    asked_for: float | None  # `scale` of the way of asking

    def as_shares(self, places: Sequence[Place], resized: Size) -> list[Point] | None:
        """Each x and y as a share of the image's sides. None if a scale is not known."""
        points = []
        for place in places:
            width, height = self._edges(place, resized)
            if np.isnan(width):
                return None
            # Only Gemini's "point" has y first. Any other model is taken to put x first under so plain a key.
            is_plain_key = place.notation == "point" and not (self.family and "point" in self.family.scales)
            x, y = place.centre(y_first=False if is_plain_key else None)
            points.append((x / width, y / height))
        return points

    def _edges(self, place: Place, resized: Size) -> Size:
        """NaN where neither the family nor the prompt gives a scale, or where the two give different ones."""
        trained_on = self.family.scales.get(place.notation) if self.family else None
        scales = {scale for scale in (trained_on, self.asked_for) if scale is not None}
        if len(scales) != 1:
            return np.nan, np.nan
        (scale,) = scales
        return resized if scale == "resized" else (scale, scale)


def points_table(
    answers: pd.DataFrame, datasets: Datasets, details: Sequence[Path], stamps: Mapping[tuple[str, str], AnswersStamp]
) -> pd.DataFrame:
    """`stamps` is keyed by model and dataset."""
    read = pointings(answers)
    pointed = answers.loc[read.index].assign(pointing=read)
    details_of = {path.stem: path for path in details}
    truths = {name: _truths(datasets[name], details_of.get(name)) for name in pointed["dataset"].unique()}

    def row(run: pd.DataFrame) -> list[PointsRow]:
        model, dataset, prompt = run[RUN].iloc[0]
        stamp = stamps[model, dataset]
        scales = _Scales(pointing_family(stamp.checkpoint), stamp.settings.way(prompt).scale)
        return [PointsRow(**asdict(_count(run)), **asdict(_score_places(run, truths[dataset], scales)))]

    return typed_table_by(pointed, RUN, PointsRow, row)


def _truths(dataset: Dataset, details: Path | None) -> dict[str, _Truth]:
    """By id. Samples whose objects have no known places are missing."""
    boxes = true_boxes(dataset.samples, dataset.stamp, details)
    if not any(boxes.values()):  # Labels that give only counts have an empty list of boxes for each count of 0.
        return {}
    positions = np.flatnonzero(dataset.samples["id"].isin(list(boxes))).tolist()
    return {one.id: _Truth(boxes[one.id], upright_size(one.image)) for one in stream_samples(dataset.file, positions)}


def _count(run: pd.DataFrame) -> PointCounts:
    replies: list[Pointing] = list(run["pointing"])
    counted = pd.Series([reply.count for reply in replies], run.index, float)
    stated = pd.Series([reply.stated for reply in replies], run.index, float)
    return PointCounts(
        n=len(run),
        counted=100 * counted.notna().mean(),
        broke_off=100 * sum(reply.broke_off for reply in replies) / len(run),
        with_repeats=100 * sum(reply.repeats > 0 for reply in replies) / len(run),
        points_right=100 * (counted == run["truth"]).mean(),
        stated=100 * stated.notna().mean(),
        stated_right=100 * (stated == run["truth"]).mean(),
        agree=100 * (stated == counted).mean(),
    )


def _score_places(run: pd.DataFrame, truths: Mapping[str, _Truth], scales: _Scales) -> PlaceScores:
    """Replies on an unknown scale are left out. If they are half of those with points, no score is given."""
    labelled = run[run["id"].isin(list(truths))]
    if labelled.empty:
        return PlaceScores(why_unscored=_NO_LABELS)

    rows, n_unknown = [], 0
    columns = labelled.reindex(columns=["id", "group", "pointing", "resized_width", "resized_height"])
    for sample_id, group, pointing, width, height in columns.itertuples(index=False):
        points = scales.as_shares(pointing.places, (width, height))
        if points is None:
            n_unknown += 1
            continue
        truth = truths[sample_id]
        rows.append((group, len(points), len(truth.boxes), _hits(points, truth)))
    scored = pd.DataFrame(rows, columns=["group", "points", "objects", "hits"])

    n_known = (scored["points"] > 0).sum()
    if n_known <= n_unknown:
        return PlaceScores(why_unscored=_NO_SCALE if n_unknown else _NO_POINTS)
    hits, n_objects = scored["hits"].sum(), scored["objects"].sum()
    f1 = intervals.ratio(200 * scored["hits"], scored["points"] + scored["objects"], scored["group"])
    low, high = np.clip([f1.ci_low, f1.ci_high], 0, 100) if f1.ci_low < f1.ci_high else (np.nan, np.nan)
    recall = 100 * hits / n_objects if n_objects else np.nan
    return PlaceScores(len(scored), 100 * hits / scored["points"].sum(), recall, f1.value, low, high)


def _hits(points: list[Point], truth: _Truth) -> int:
    """In pixels, since the box around a labelled point is a square there."""
    boxes = np.array(truth.boxes, float).reshape(-1, 4) * (*truth.size, *truth.size)
    return n_matched(np.array(points).reshape(-1, 2) * truth.size, with_sizes(boxes, max(truth.size)))
