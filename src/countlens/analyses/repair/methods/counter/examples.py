"""The labelled images that a counter learns from, read from drawn scenes or from photos with their boxes."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from PIL import Image, ImageOps
from scipy.sparse.csgraph import connected_components

from countlens.core.parquet import read_frame
from countlens.datasets.boxes import Box
from countlens.datasets.file import read_files, read_samples, stream_samples
from countlens.datasets.images import decode_image, upright_size
from countlens.datasets.photos.copies import copies_in_training
from countlens.datasets.photos.splits import link_groups
from countlens.datasets.scenes.crowded import figures_of
from countlens.datasets.scenes.figures import OUTLINES, PAINTS
from countlens.models.counter.vocabulary import PhotoClass
from countlens.models.provenance import photo_hash
from countlens.scoring.points import Floats, with_sizes


class Flip(NamedTuple):
    sideways: bool
    upside_down: bool


UNFLIPPED, *FLIPS = Flip(False, False), Flip(True, False), Flip(False, True), Flip(True, True)


@dataclass(frozen=True)
class Example:
    """One image with the places of its objects. The image itself stays in its dataset until it is needed."""

    dataset: Path
    position: int
    group: str
    split: str
    size: tuple[int, int]  # Width and height of the upright image
    boxes: dict[int, Floats]
    """By a class's number, its boxes [objects, 4] as shares of the sides. A class of unknown count is missing."""
    kinds: NDArray[np.int64] = field(default_factory=lambda: np.empty((0, 2), np.int64))
    """For each drawn object, the numbers of its colour and of its shape."""
    flip: Flip = UNFLIPPED

    def image(self) -> Image.Image:
        (sample,) = stream_samples(self.dataset, [self.position])
        image = decode_image(sample.image)
        if self.flip.sideways:
            image = ImageOps.mirror(image)
        return ImageOps.flip(image) if self.flip.upside_down else image

    def flipped(self, flip: Flip) -> "Example":
        """A copy of an example that is not flipped yet."""
        boxes = {index: own.copy() for index, own in self.boxes.items()}
        for own in boxes.values():
            if flip.sideways:
                own[:, [0, 2]] = 1 - own[:, [2, 0]]
            if flip.upside_down:
                own[:, [1, 3]] = 1 - own[:, [3, 1]]
        return replace(self, boxes=boxes, flip=flip)

    def sides(self, class_index: int) -> Floats:
        """The size of each object in pixels, as the side of a square of its box's area."""
        boxes = self.boxes[class_index]
        sides: Floats = np.sqrt(((boxes[:, 2:] - boxes[:, :2]) * self.size).prod(1))
        return sides


@dataclass(frozen=True)
class TrainingSet:
    """What one finder learns from. It holds no image of a test split."""

    name: str
    examples: list[Example]
    classes: Sequence[PhotoClass | None]  # None stands for all drawn shapes
    colors: tuple[str, ...] = ()
    shapes: tuple[str, ...] = ()

    @property
    def is_drawn(self) -> bool:
        return bool(self.shapes)


def read_scenes(dataset: Path) -> TrainingSet:
    colors, shapes = tuple(PAINTS), tuple(OUTLINES)
    samples, _ = read_samples(dataset)
    examples = []
    for position, sample in enumerate(stream_samples(dataset, range(len(samples)))):
        figures = figures_of(sample)
        middles = np.array([(figure.x, figure.y) for figure in figures]).reshape(-1, 2)
        halves = np.array([figure.width / 2 for figure in figures]).reshape(-1, 1)
        boxes = np.concatenate([middles - halves, middles + halves], 1)
        kinds = [(colors.index(figure.color), shapes.index(figure.shape)) for figure in figures]
        example = Example(dataset, position, sample.id, str(sample.split), upright_size(sample.image), {0: boxes})
        examples.append(replace(example, kinds=np.array(kinds, np.int64).reshape(-1, 2)))
    return TrainingSet(dataset.stem, examples, [None], colors, shapes)


def read_photos(datasets: Sequence[Path], details: Sequence[Path]) -> list[TrainingSet]:
    """A training set for each dataset, or one for all those that have a label in common."""
    questions = {dataset: _placed_questions(dataset, file) for dataset, file in zip(datasets, details, strict=True)}
    labels = {dataset: set(own["label"]) for dataset, own in questions.items()}
    shares_label = [[bool(labels[one] & labels[other]) for other in datasets] for one in datasets]
    n_sets, set_numbers = connected_components(np.array(shares_label)) if datasets else (0, [])
    training_sets = []
    for number in range(n_sets):
        together = [dataset for dataset, own in zip(datasets, set_numbers, strict=True) if own == number]
        training_sets.append(_photo_set({dataset: questions[dataset] for dataset in together}))
    return training_sets


def _placed_questions(dataset: Path, details: Path) -> pd.DataFrame:
    """The questions outside the test split that have a place for every object that they count."""
    samples, _ = read_samples(dataset)
    by_id = read_frame(details).set_index("id").loc[samples["id"]]
    samples = samples.assign(
        file=read_files(dataset),
        boxes=[json.loads(text) for text in by_id["boxes"]],
        names=[json.loads(text) for text in by_id["class_names"]],
        absent=[json.loads(text) for text in by_id["absent_labels"]],
    )
    for one, copy in copies_in_training(dataset):  # A fold must not be tested on a copy of what it learned.
        group, group_of_copy = (samples.loc[samples["id"] == name, "group"].iloc[0] for name in (one, copy))
        samples["group"] = samples["group"].replace(group_of_copy, group)
    is_placed = samples["boxes"].map(len) == samples["count"]
    return samples[is_placed & (samples["split"] != "test")]


def _photo_set(questions: dict[Path, pd.DataFrame]) -> TrainingSet:
    """A class of which no photo shows an object can't be learned, and is left out."""
    everything = pd.concat(questions.values())
    classes = []
    for label, rows in everything.groupby("label"):
        if rows["count"].any():
            other_names = sorted({name for names in rows["names"] for name in names} - {label})
            classes.append(PhotoClass(label=label, other_names=tuple(other_names)))
    labels = [one.label for one in classes]

    examples, hashes = [], []
    for dataset, own in questions.items():
        # Each photo's questions, under the position in the dataset of the first
        by_photo = {rows.index[0]: rows for _, rows in own[own["label"].isin(labels)].groupby("file")}
        positions = sorted(by_photo)
        for position, sample in zip(positions, stream_samples(dataset, positions), strict=True):
            size = upright_size(sample.image)
            rows = by_photo[position]
            by_label: dict[str, list[Box]] = {label: [] for label in rows["absent"].iloc[0] if label in labels}
            by_label.update(zip(rows["label"], rows["boxes"], strict=True))
            boxes = {labels.index(label): _sized(own_boxes, size) for label, own_boxes in by_label.items()}
            group = f"{dataset.stem}/{sample.group}"
            examples.append(Example(dataset, position, group, str(sample.split), size, boxes))
            hashes.append(photo_hash(sample.image))

    # One photo may be in two datasets, and must then be in one group.
    groups = link_groups([one.group for one in examples], hashes, [None] * len(examples))
    examples = [replace(example, group=group) for example, group in zip(examples, groups, strict=True)]
    return TrainingSet("+".join(dataset.stem for dataset in questions), examples, classes)


def _sized(boxes: list[Box], size: tuple[int, int]) -> Floats:
    in_pixels = np.array(boxes, float).reshape(-1, 4) * (*size, *size)
    return with_sizes(in_pixels, max(size)) / (*size, *size)
