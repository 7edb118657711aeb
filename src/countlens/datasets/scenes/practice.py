"""Scenes that teach counting, not one look: up to three kinds of object, anywhere, and questions about absent ones."""

import math
import random
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from countlens.core.jobs import progress
from countlens.datasets.file import DatasetStamp, ImageFile, write_dataset
from countlens.datasets.scenes.figures import Figure, Kind, kinds_without, paint
from countlens.datasets.scenes.objects import plural
from countlens.datasets.scenes.placement import place_figures
from countlens.datasets.specs import PracticeScenes

# No scene has both of these, and none is asked about the one while it shows the other.
_CONFUSABLE = (
    {"magenta", "purple"},
    {"blue", "purple"},
    {"orange", "brown"},
    {"orange", "red"},
    {"blue", "cyan"},
    {"orange", "yellow"},
    {"brown", "red"},
    {"square", "diamond"},
)


class PracticeScene(NamedTuple):
    id: str
    split: str
    counts: dict[str, int]
    """The true count for each label that can be asked about."""
    figures: list[Figure]


def draw_practice(settings: PracticeScenes, output: Path) -> None:
    """Write the scenes as a dataset. A row's `label` and `count` are the first of its `labels` and `counts`."""
    scenes = list(design(settings))

    def images() -> Iterator[ImageFile]:
        for scene in progress(scenes, "drawing practice scenes", len(scenes)):
            rng = random.Random(f"{settings.seed}/{scene.id}/paint")
            yield f"{scene.id}.png", paint(scene.figures, settings.image_size, rng)

    table = pd.DataFrame(_columns(scene) for scene in scenes)
    stamp = DatasetStamp(settings=settings.model_dump(mode="json"), seed=settings.seed)
    write_dataset(output, table, images(), stamp)


def design(settings: PracticeScenes) -> Iterator[PracticeScene]:
    """Each scene has its own random draws, so asking for more scenes leaves the first as they are."""
    kinds = kinds_without(settings.held_out)
    for split, n_scenes in (("train", settings.scenes), ("validation", settings.validation_scenes)):
        for index in range(n_scenes):
            name = f"{split}-{index}"
            rng = random.Random(f"{settings.seed}/{name}")
            numbers = _choose_numbers(kinds, settings.max_count, rng)
            counts = _choose_labels(numbers, settings.max_count, rng)
            width = math.exp(rng.triangular(-2.8, -1.9))
            yield PracticeScene(name, split, counts, place_figures(numbers, width, rng))


def _columns(scene: PracticeScene) -> dict[str, object]:
    labels = list(scene.counts)
    counts = list(scene.counts.values())
    return {
        "id": scene.id,
        "label": labels[0],
        "count": counts[0],
        "group": scene.id,
        "split": scene.split,
        "labels": labels,
        "counts": counts,
    }


def _choose_numbers(kinds: list[Kind], max_count: int, rng: random.Random) -> dict[Kind, int]:
    """How many objects of each kind a scene has. A kind with none is only asked about."""
    first = rng.choice(kinds)
    counts = range(max_count + 1)
    weights = [_count_weight(count, max_count) for count in counts]
    numbers = {first: rng.choices(counts, weights)[0]}
    n_further_kinds = rng.choices([0, 1, 2], [9, 10, 1])[0] if numbers[first] else 0
    has_absent_kind = rng.random() < 0.25
    for _ in range(n_further_kinds):
        kind = _further_kind(kinds, first, numbers, rng)
        numbers[kind] = min(rng.randint(1, max_count), rng.randint(1, max_count))
    if has_absent_kind:
        numbers[_further_kind(kinds, first, numbers, rng)] = 0
    return numbers


def _count_weight(count: int, max_count: int) -> float:
    if count == 0:
        return 0.3
    # Large counts are learned last, and until then add mostly noise.
    return 1 if count <= 0.7 * max_count else 0.6


def _further_kind(kinds: list[Kind], first: Kind, chosen: Collection[Kind], rng: random.Random) -> Kind:
    """Mostly one that shares the first kind's colour or shape, so that neither alone picks the first out."""
    allowed = [kind for kind in kinds if kind not in chosen and not _is_confusable(kind, chosen)]
    alike = [kind for kind in allowed if kind.color == first.color or kind.shape == first.shape]
    if alike and rng.random() < 0.6:
        return rng.choice(alike)
    return rng.choice(allowed)


def _is_confusable(kind: Kind, others: Collection[Kind]) -> bool:
    for other in others:
        words = {*kind, *other}
        if any(pair <= words for pair in _CONFUSABLE):
            return True
    return False


def _choose_labels(numbers: Mapping[Kind, int], max_count: int, rng: random.Random) -> dict[str, int]:
    """A label for each kind, with its count. Some name only a shape or a colour, and so take in other kinds too."""
    counts = {}
    for kind in numbers:
        full_label = plural(f"{kind.color} {kind.shape}")
        forms: list[tuple[str, set[str]]] = [  # Each label, with the words that an object must fit.
            (full_label, {kind.color, kind.shape}),
            (plural(kind.shape), {kind.shape}),
            (f"{kind.color} objects", {kind.color}),
            ("objects", set()),
        ]
        label, words = rng.choices(forms, [16, 2, 1, 1])[0]
        count = sum(number for other, number in numbers.items() if words <= set(other))
        if count <= max_count:
            counts[label] = count
        else:
            counts[full_label] = numbers[kind]
    return counts
