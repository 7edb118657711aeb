"""The images in the report: the one that it opens with, and each model's largest misses and some of its hits."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from countlens.analyses.analysis import Inputs
from countlens.analyses.counting.errors import with_errors
from countlens.analyses.findings import asked
from countlens.datasets.boxes import Box, true_boxes
from countlens.datasets.file import stream_samples
from countlens.datasets.images import decode_image
from countlens.datasets.roles import BASELINE, NOT_TESTS
from countlens.inference.specs import CLOSED, OPEN
from countlens.plots.templates import embed
from countlens.scoring.answers import in_chosen_splits, load_datasets, load_scored

_SCENES_PER_MODEL = 4
_MISSES, _HITS = 8, 4  # For each model and set of photographs, unless that would pass _MOST_PHOTOS
_MOST_PHOTOS = 60
_MOST_UNREAD = 2
_PHOTO_SIDE, _SCENE_SIDE = 900, 450  # In pixels
_MOST_IN_OPENING = 40  # Objects. The marks of more would hide the image.
_MOST_OPENING_ANSWERS = 6


@dataclass(frozen=True)
class Example:
    """One answer with its image. Places are shares of the image's sides."""

    source: str  # The image, as a data URL
    ratio: float  # Of its width to its height
    is_photo: bool
    boxes: list[Box]  # Of the true objects
    points: list[list[float]]  # Of the objects that a counter found
    file: str
    dataset: str
    label: str
    question: str
    truth: int
    raw: str
    correct: bool
    runaway: bool

    @property
    def marks(self) -> dict[str, str]:
        """An SVG path for each kind of mark. A line of no length shows as a dot."""
        boxes = [box for box in self.boxes if box[:2] != box[2:]]
        labelled_points = [box for box in self.boxes if box[:2] == box[2:]]
        return {
            "box": "".join("M{0:.3f} {1:.3f}H{2:.3f}V{3:.3f}H{0:.3f}Z".format(*box) for box in boxes),
            "place": "".join(f"M{x:.3f} {y:.3f}h0" for x, y, _, _ in labelled_points),
            "found": "".join(f"M{x:.3f} {y:.3f}h0" for x, y in self.points),
        }


class Shelf(NamedTuple):
    title: str
    examples: list[Example]


class Opening(NamedTuple):
    example: Example
    counts: dict[str, str]  # What the first few models answered, under the model and the way of asking
    counter: str  # The model whose points the example shows, if any


class Gallery:
    """Chooses answers, and finds their images and marks."""

    def __init__(self, inputs: Inputs, models: Sequence[str]) -> None:
        self._models = models
        self._datasets = load_datasets(inputs["datasets"])
        self._details: dict[str, Path] = {path.stem: path for path in inputs["details"]}
        self._photo_sets = [name for name, dataset in self._datasets.items() if dataset.stamp.photos]
        self._boxes: dict[str, dict[str, list[Box]]] = {}
        scored = in_chosen_splits(load_scored(inputs["answers"], self._datasets), inputs["details"])
        answers = with_errors(scored[~scored["dataset"].isin(NOT_TESTS)])
        self._answers = answers if "points" in answers else answers.assign(points=None)

    def shelves(self) -> list[Shelf]:
        shelves = []
        for title, chosen in choose_answers(self._answers, self._models, self._photo_sets):
            examples = []
            for _, answer in chosen.iterrows():
                shows_truth = answer["dataset"] in self._photo_sets or pd.notna(answer["points"])
                examples.append(self._example(answer, shows_truth))
            shelves.append(Shelf(title, examples))
        return shelves

    def opening(self, counters: Sequence[str]) -> Opening | None:
        """An image with a counter's points where there are any, and otherwise with the true places."""
        answers = self._answers
        with_points = answers[answers["model"].isin(counters) & answers["points"].notna()]
        candidates = with_points if len(with_points) else answers.assign(points=None)
        if candidates.empty:
            return None
        names = sorted(set(candidates["dataset"]))
        dataset = min(names, key=lambda name: (name not in self._details, name != BASELINE))  # Own photos come first.
        candidates = candidates[candidates["dataset"] == dataset]
        has_places = candidates["id"].isin(self._true_boxes(dataset)) & (candidates["truth"] > 0)
        chosen = _fullest(candidates[has_places] if has_places.any() else candidates)

        same_question = answers[(answers["dataset"] == dataset) & (answers["id"] == chosen["id"])]
        counter = chosen["model"] if len(with_points) else ""
        return Opening(self._example(chosen, shows_truth=not counter), self._counts(same_question, counter), counter)

    def _counts(self, same_question: pd.DataFrame, counter: str) -> dict[str, str]:
        """A model whose ways of asking agree has one line. The counter's is never left off."""
        built_in = same_question[same_question["prompt"].isin([CLOSED, OPEN])]
        counts: dict[str, str] = {}
        for model in self._models:
            own = built_in[built_in["model"] == model]
            said = {
                row.prompt: "no count" if pd.isna(row.predicted) else f"{row.predicted:,.0f}"
                for row in own.itertuples()
            }
            if len(counts) >= _MOST_OPENING_ANSWERS and model != counter:
                continue
            for prompt, count in said.items():
                counts[model if len(set(said.values())) == 1 else f"{model} {asked(prompt)}"] = count
        return counts

    def _true_boxes(self, name: str) -> dict[str, list[Box]]:
        if name not in self._boxes:
            dataset = self._datasets[name]
            self._boxes[name] = true_boxes(dataset.samples, dataset.stamp, self._details.get(name))
        return self._boxes[name]

    def _example(self, answer: pd.Series, shows_truth: bool) -> Example:
        name = answer["dataset"]
        dataset = self._datasets[name]
        (sample,) = stream_samples(dataset.file, [pd.Index(dataset.samples["id"]).get_loc(answer["id"])])
        side = _PHOTO_SIDE if name in self._photo_sets else _SCENE_SIDE
        image = decode_image(sample.image, side)
        return Example(
            source=embed(image, (side, side), quality=70),
            ratio=image.width / image.height,
            is_photo=name in self._photo_sets,
            boxes=self._true_boxes(name).get(sample.id, []) if shows_truth else [],
            points=json.loads(answer["points"]) if pd.notna(answer["points"]) else [],
            file=sample.file,
            dataset=name,
            label=answer["label"],
            question=answer["question"],
            truth=int(answer["truth"]),
            raw=answer["raw"],
            correct=answer["correct"],
            runaway=answer["runaway"],
        )


def _fullest(answers: pd.DataFrame) -> pd.Series:
    """The first answer about the most objects that can still be marked, or else about the fewest."""
    legible = answers[answers["truth"] <= _MOST_IN_OPENING]
    if legible.empty:
        return answers.iloc[answers["truth"].argmin()]
    return legible.iloc[legible["truth"].argmax()]


def choose_answers(
    answers: pd.DataFrame, models: Sequence[str], photo_sets: Sequence[str]
) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each shelf's title and answers."""
    n_wanted = len(photo_sets) * len(models) * (_MISSES + _HITS)
    share_that_fits = _MOST_PHOTOS / n_wanted if n_wanted > _MOST_PHOTOS else 1
    n_misses = max(int(share_that_fits * _MISSES), 1)
    n_hits = int(share_that_fits * _HITS)

    for model in models:
        own = answers[answers["model"] == model]
        for name in photo_sets:
            on_photos = own[own["dataset"] == name]
            yield from _shelves(f"{model} on {name}", on_photos, n_misses, _hits(on_photos)[:n_hits])
        on_scenes = own[~own["dataset"].isin(photo_sets)]
        # A right count from a counter is worth seeing, for the objects that it rests on.
        hits = _hits(on_scenes[on_scenes["points"].notna()])[:_SCENES_PER_MODEL]
        yield from _shelves(f"{model} on drawn scenes", on_scenes, _SCENES_PER_MODEL, hits)


def _shelves(
    subject: str, answers: pd.DataFrame, n_misses: int, hits: pd.DataFrame
) -> Iterator[tuple[str, pd.DataFrame]]:
    wrong = answers[answers["parsed"] & ~answers["correct"]]
    largest_first = wrong.sort_values("error", key=abs, ascending=False, kind="stable")
    shelves = {
        "the largest misses": _each_question_once(largest_first)[:n_misses],
        "some answers with no count": _each_question_once(answers[~answers["parsed"]])[: min(n_misses, _MOST_UNREAD)],
        "the hits with the most objects": hits,
    }
    for title, chosen in shelves.items():
        if len(chosen):
            yield f"{subject}: {title}", chosen


def _hits(answers: pd.DataFrame) -> pd.DataFrame:
    return _each_question_once(answers[answers["correct"]].sort_values("truth", ascending=False, kind="stable"))


def _each_question_once(answers: pd.DataFrame) -> pd.DataFrame:
    """Of several ways of asking the same thing about the same image, it keeps the first."""
    return answers.drop_duplicates(["dataset", "id"])
