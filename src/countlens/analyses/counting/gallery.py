"""The report's gallery: each model's worst misses, and some of its hits, with their images."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from PIL import Image

from countlens.analyses.analysis import Inputs
from countlens.analyses.counting.errors import with_errors
from countlens.analyses.counting.splits import in_chosen_splits
from countlens.datasets.boxes import Box, true_boxes
from countlens.datasets.file import Sample, stream_samples
from countlens.datasets.images import decode_image
from countlens.plots.marks import draw_boxes, draw_points
from countlens.plots.templates import embed
from countlens.scoring.answers import Datasets, load_datasets, load_scored

_SCENES_PER_MODEL = 4
_MISSES, _HITS = 8, 4  # For each model and set of photographs, unless that would pass _MOST_PHOTOS
_MOST_PHOTOS = 60
_MOST_UNREAD = 2
_SIDE = 400  # In pixels


@dataclass(frozen=True)
class Example:
    """One answer in the gallery."""

    source: str  # The image, as a data URL
    file: str
    dataset: str
    label: str
    question: str
    truth: int
    raw: str
    correct: bool
    runaway: bool


def gallery(inputs: Inputs, models: Sequence[str]) -> dict[str, list[Example]]:
    """The examples under each heading."""
    datasets = load_datasets(inputs["datasets"])
    answers = with_errors(in_chosen_splits(load_scored(inputs["answers"], datasets), inputs["details"]))
    photo_sets = [name for name, dataset in datasets.items() if dataset.stamp.photos]
    examples = _Examples(inputs, datasets)

    sections = {}
    for heading, chosen in _choose_answers(answers, models, photo_sets).items():
        if len(chosen):
            sections[heading] = [examples.of(answer) for _, answer in chosen.iterrows()]
    return sections


def _choose_answers(answers: pd.DataFrame, models: Sequence[str], photo_sets: list[str]) -> dict[str, pd.DataFrame]:
    answers = answers.assign(miss=answers["error"].abs().fillna(float("inf")))
    worst_first = answers.sort_values("miss", ascending=False, kind="stable")

    n_wanted = len(photo_sets) * len(models) * (_MISSES + _HITS)
    share_that_fits = _MOST_PHOTOS / n_wanted if n_wanted > _MOST_PHOTOS else 1
    n_misses = max(int(share_that_fits * _MISSES), 1)
    n_hits = int(share_that_fits * _HITS)

    chosen = {}
    for model in models:
        own = worst_first[worst_first["model"] == model]
        for name in photo_sets:
            on_photos = own[own["dataset"] == name]
            chosen[f"{model} on {name}"] = pd.concat([_misses(on_photos)[:n_misses], _hits(on_photos)[:n_hits]])
        on_scenes = own[~own["dataset"].isin(photo_sets)]
        shown = [on_scenes[~on_scenes["correct"]]]
        if "points" in on_scenes:  # A right count from a counter is worth seeing, for the objects that it rests on.
            shown.append(_hits(on_scenes.dropna(subset="points")))
        one_of_each = [part.drop_duplicates("dataset")[:_SCENES_PER_MODEL] for part in shown]
        chosen[f"{model} on drawn scenes"] = pd.concat(one_of_each)
    return chosen


def _misses(worst_first: pd.DataFrame) -> pd.DataFrame:
    """One for each photograph. Unread answers come first, but must not crowd out the wrong numbers."""
    misses = worst_first[~worst_first["correct"]].drop_duplicates("group")
    unread = misses[~misses["parsed"]]
    return pd.concat([unread[:_MOST_UNREAD], misses[misses["parsed"]]])


def _hits(answers: pd.DataFrame) -> pd.DataFrame:
    """One for each photograph, with the most objects first."""
    hits = answers[answers["correct"]].sort_values("truth", ascending=False, kind="stable")
    return hits.drop_duplicates(["dataset", "group"])


class _Examples:
    """Finds the image and the boxes that go with an answer."""

    def __init__(self, inputs: Inputs, datasets: Datasets) -> None:
        self._paths: dict[str, Path] = {path.stem: path for path in inputs["datasets"]}
        self._ids = {name: pd.Index(dataset.samples["id"]) for name, dataset in datasets.items()}
        details = {path.stem: path for path in inputs["details"]}
        self._boxes = {
            name: true_boxes(dataset.samples, dataset.stamp, details.get(name)) for name, dataset in datasets.items()
        }
        self._photo_sets = {name for name, dataset in datasets.items() if dataset.stamp.photos}

    def of(self, answer: pd.Series) -> Example:
        dataset = answer["dataset"]
        (sample,) = stream_samples(self._paths[dataset], [self._ids[dataset].get_loc(answer["id"])])
        points = json.loads(answer["points"]) if pd.notna(answer.get("points")) else None
        shows_truth = dataset in self._photo_sets or points is not None
        boxes = self._boxes[dataset].get(sample.id, []) if shows_truth else []
        return Example(
            source=_thumbnail(sample, boxes, points or []),
            file=sample.file,
            dataset=dataset,
            label=answer["label"],
            question=answer["question"],
            truth=int(answer["truth"]),
            raw=answer["raw"],
            correct=answer["correct"],
            runaway=answer["runaway"],
        )


def _thumbnail(sample: Sample, boxes: list[Box], points: list[list[float]]) -> str:
    image = decode_image(sample.image, _SIDE)
    image.thumbnail((_SIDE, _SIDE), Image.Resampling.LANCZOS)
    draw_boxes(image, boxes)
    draw_points(image, points)
    return embed(image, (_SIDE, _SIDE), quality=70)
