"""From the settings of a set of scenes to its table, with a row for each scene, and from the table to the images."""

import itertools
import math
import random
from collections.abc import Iterator, Sequence
from typing import TypeVar

import numpy as np
import pandas as pd

from countlens.datasets.file import ImageFile, Sample
from countlens.datasets.scenes.collage import Collage
from countlens.datasets.scenes.designs import DESIGNS, Scene, count_options
from countlens.datasets.scenes.layouts import Layout
from countlens.datasets.scenes.objects import SIZES, plural
from countlens.datasets.scenes.sprites import Objects, render, sprite
from countlens.datasets.specs import SceneSet

Option = TypeVar("Option")


def design(scenes: SceneSet) -> pd.DataFrame:
    """Every column of the dataset but its images."""
    kind = DESIGNS[scenes.kind]
    rng = random.Random(f"{scenes.seed}/{scenes.draws_of or scenes.name}")
    table = pd.DataFrame(_columns(scene, scenes) for scene in kind.lay_out(scenes))
    table.insert(0, "id", table.index.astype(str))
    table["object_size"] = _object_sizes(table, scenes.object_size, rng)
    if scenes.is_plain:
        table["area"] = [_area(objects, scenes) for objects in _objects(table)]
        table["eccentricity"] = [_eccentricity(cells, scenes.grid) for cells in table["cells"]]
    else:
        table = Collage(scenes).with_measures(table)
    for factor in kind.asks_about:
        if factor == "count":
            table["options"] = _shuffled_options(table, factor, count_options(scenes), rng)
        else:
            table[f"{factor}_options"] = _shuffled_options(table, factor, list(table[factor].unique()), rng)
    return table


def draw(table: pd.DataFrame, scenes: SceneSet) -> Iterator[ImageFile]:
    """The image of each row of `table`, which holds any rows of `design(scenes)`."""
    images: Iterator[bytes]
    if scenes.is_plain:
        images = (render(objects, scenes.grid, scenes.image_size) for objects in _objects(table))
    else:
        images = Collage(scenes).images(table)
    for scene_id, image in zip(table["id"], images, strict=True):
        yield f"{scene_id}.png", image


def sample_rows(scenes: SceneSet, n: int) -> list[Sample]:
    """Up to `n` of the scenes with their images, always the same ones."""
    table = design(scenes)
    table = table.sample(min(n, len(table)), random_state=0)
    samples = []
    for row, (name, data) in zip(table.to_dict("records"), draw(table, scenes), strict=True):
        samples.append(Sample.from_columns(row | {"image": {"bytes": data, "path": name}}))
    return samples


def _columns(scene: Scene, scenes: SceneSet) -> dict[str, object]:
    columns: dict[str, object] = {"label": scene.target, "count": len(scene.cells), "group": scene.group}
    if not scenes.cutouts:
        color, shape = scene.target.split()
        columns |= {"label": plural(scene.target), "shape": shape, "color": color}
    columns["cells"] = scene.cells
    if scene.split:
        columns["split"] = scene.split
    if scene.distractors:
        columns["distractor_type"] = scene.distractors.type
        columns["distractor_count"] = len(scene.distractors.cells)
        columns["distractor_cells"] = scene.distractors.cells
    return columns


def _objects(table: pd.DataFrame) -> Iterator[list[Objects]]:
    """For each row, the targets and any distractors."""
    for row in table.itertuples():
        objects = [Objects(row.shape, row.color, row.object_size, row.cells)]
        if "distractor_type" in table:
            size, color, shape = row.distractor_type.split()
            objects.append(Objects(shape, color, SIZES[size] * row.object_size, row.distractor_cells))
        yield objects


def _area(scene: list[Objects], scenes: SceneSet) -> float:
    """The share of the image's pixels that any object covers."""
    cell_width = scenes.image_size // scenes.grid
    pixels = 0
    for objects in scene:
        pixels += len(objects.cells) * int(sprite(objects.shape, cell_width, objects.size).sum())
    return pixels / scenes.image_size**2


def _eccentricity(cells: Layout, grid: int) -> float:
    """The targets' mean distance from the middle of the grid, in cells."""
    middle = (grid - 1) / 2
    distances = [math.dist(divmod(cell, grid), (middle, middle)) for cell in cells]
    return sum(distances) / max(len(distances), 1)


def _object_sizes(table: pd.DataFrame, size: float | tuple[float, float], rng: random.Random) -> pd.Series:
    """One size, or from a range the same sizes for every count, so that size says nothing about the count."""
    if not isinstance(size, tuple):
        return pd.Series(float(size), table.index)
    smallest, largest = size

    def shuffled_sizes(same_count: pd.Series) -> list[float]:
        sizes = list(np.geomspace(smallest, largest, len(same_count)))
        return rng.sample(sizes, len(sizes))

    return table.groupby("count")["count"].transform(shuffled_sizes)


def _shuffled_options(
    table: pd.DataFrame, factor: str, values: Sequence[Option], rng: random.Random
) -> list[list[Option]]:
    """Each row's options. The truth takes each position in turn: overall, for each truth and for each label."""
    next_positions = itertools.cycle(range(len(values)))
    options = {}
    for (truth, _), rows in table.groupby([factor, "label"]):
        positions = list(itertools.islice(next_positions, len(rows)))
        rng.shuffle(positions)
        wrong = [value for value in values if value != truth]
        for index, position in zip(rows.index, positions, strict=True):
            options[index] = rng.sample(wrong, len(values) - 1)
            options[index].insert(position, truth)
    return [options[index] for index in table.index]
