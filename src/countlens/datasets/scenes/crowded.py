"""Scenes that teach a counter where objects are: many objects of many kinds, each with its place on record."""

import json
import math
import random
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from countlens.core.jobs import progress
from countlens.datasets.file import DatasetStamp, ImageFile, Sample, write_dataset
from countlens.datasets.scenes.figures import Figure, Kind, kinds_without, paint
from countlens.datasets.scenes.objects import plural
from countlens.datasets.scenes.placement import place_figures
from countlens.datasets.specs import PracticeScenes

_MOST_KINDS = 10
_SHARE_EMPTY = 0.03
_LOG_WIDTHS = (math.log(0.035), math.log(0.17), math.log(0.11))  # The least, the most and the commonest


class CrowdedScene(NamedTuple):
    id: str
    split: str
    first: Kind
    """The kind that the scene's row in the dataset counts."""
    figures: list[Figure]


def draw_crowded(settings: PracticeScenes, output: Path) -> None:
    """Write the scenes as a dataset, with all the objects of each in its column `figures`."""
    scenes = list(design(settings))

    def images() -> Iterator[ImageFile]:
        for scene in progress(scenes, "drawing crowded scenes", len(scenes)):
            rng = random.Random(f"{settings.seed}/crowded/{scene.id}/paint")
            yield f"{scene.id}.png", paint(scene.figures, settings.image_size, rng)

    table = pd.DataFrame(_columns(scene) for scene in scenes)
    stamp = DatasetStamp(settings=settings.model_dump(mode="json"), seed=settings.seed)
    write_dataset(output, table, images(), stamp)


def figures_of(sample: Sample) -> list[Figure]:
    return [Figure(*fields) for fields in json.loads(sample.factors["figures"])]


def design(settings: PracticeScenes) -> Iterator[CrowdedScene]:
    """Each scene has its own random draws, so asking for more scenes leaves the first as they are."""
    kinds = kinds_without(settings.held_out)
    for split, n_scenes in (("train", settings.scenes), ("validation", settings.validation_scenes)):
        for index in range(n_scenes):
            name = f"{split}-{index}"
            rng = random.Random(f"{settings.seed}/crowded/{name}")
            chosen = _choose_kinds(kinds, rng)
            n_objects = 0 if rng.random() < _SHARE_EMPTY else rng.randint(1, settings.max_count)
            numbers = Counter(rng.choices(chosen, k=n_objects))
            width = math.exp(rng.triangular(*_LOG_WIDTHS))
            yield CrowdedScene(name, split, chosen[0], place_figures(numbers, width, rng))


def _choose_kinds(kinds: list[Kind], rng: random.Random) -> list[Kind]:
    """Black and white figures each rule out a background, and with both there is hardly one left."""
    unused_color = rng.choice(["black", "black", "white"])
    allowed = [kind for kind in kinds if kind.color != unused_color]
    return rng.sample(allowed, rng.randint(1, _MOST_KINDS))


def _columns(scene: CrowdedScene) -> dict[str, object]:
    return {
        "id": scene.id,
        "label": plural(" ".join(scene.first)),
        "count": sum(Kind(figure.color, figure.shape) == scene.first for figure in scene.figures),
        "group": scene.id,
        "split": scene.split,
        "figures": json.dumps(scene.figures),
    }
