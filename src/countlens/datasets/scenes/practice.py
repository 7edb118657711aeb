"""Scenes that teach counting, not one look: up to three kinds of object, anywhere, and questions about absent ones."""

import itertools
import math
import random
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from countlens.core.jobs import progress
from countlens.datasets.file import Row, write_dataset
from countlens.datasets.scenes.figures import OUTLINES, PAINTS, Figure, Point, paint
from countlens.datasets.scenes.objects import plural

Kind = tuple[str, str]  # A colour and a shape

# No scene has both of these, and none is asked about the one while it shows the other.
_CONFUSABLE = [{"magenta", "purple"}, {"blue", "purple"}, {"orange", "brown"}, {"orange", "red"}, {"blue", "cyan"}]
_CONFUSABLE += [{"orange", "yellow"}, {"brown", "red"}, {"square", "diamond"}]
_GAP = 1.08  # The least distance between two centres along an axis, in widths.


def draw_practice(settings: Mapping[str, Any], output: Path) -> None:
    def images() -> Iterator[tuple[str, bytes]]:
        for row, figures in progress(scenes, "drawing practice scenes", len(scenes)):
            rng = random.Random(f"{settings['seed']}/{row['id']}/paint")
            yield f"{row['id']}.png", paint(figures, settings["image_size"], rng)

    scenes = list(design(settings))
    stamp = {"settings": settings, "seed": settings["seed"]}
    write_dataset(output, pd.DataFrame([row for row, _ in scenes]), images(), stamp)


def design(settings: Mapping[str, Any]) -> Iterator[tuple[Row, list[Figure]]]:
    """A row has the `labels` that can be asked about, and their `counts`. More scenes leave the first as they are."""
    kinds = [kind for kind in itertools.product(PAINTS, OUTLINES) if " ".join(kind) not in settings["held_out"]]
    for split, key in (("train", "scenes"), ("validation", "validation_scenes")):
        for name in (f"{split}-{index}" for index in range(settings[key])):
            rng = random.Random(f"{settings['seed']}/{name}")
            numbers = _numbers(kinds, settings["max_count"], rng)
            asked = _labels(numbers, settings["max_count"], rng)
            label, count = next(iter(asked.items()))
            row = {"id": name, "label": label, "count": count, "group": name, "split": split}
            yield row | {"labels": list(asked), "counts": list(asked.values())}, _figures(numbers, rng)


def _numbers(kinds: list[Kind], most: int, rng: random.Random) -> dict[Kind, int]:
    """Most further kinds share the first one's colour or shape, so that neither alone picks it out."""
    first = rng.choice(kinds)
    # Large counts are learned last, and until then add mostly noise.
    weights = [0.3, *(1 if count <= 0.7 * most else 0.6 for count in range(1, most + 1))]
    numbers = {first: rng.choices(range(most + 1), weights)[0]}
    present = rng.choices([0, 1, 2], [9, 10, 1])[0] if numbers[first] else 0
    for index in range(present + (rng.random() < 0.25)):
        distinct = [
            kind
            for kind in kinds
            if kind not in numbers and not any(pair <= {*kind, *other} for pair in _CONFUSABLE for other in numbers)
        ]
        alike = [kind for kind in distinct if set(kind) & set(first)]
        kind = rng.choice(alike if alike and rng.random() < 0.6 else distinct)
        numbers[kind] = min(rng.randint(1, most), rng.randint(1, most)) if index < present else 0
    return numbers


def _labels(numbers: Mapping[Kind, int], most: int, rng: random.Random) -> dict[str, int]:
    """Now and then a kind goes by its shape or its colour alone, and then takes in the others that share it."""
    asked: dict[str, int] = {}
    for color, shape in numbers:
        forms = [(plural(f"{color} {shape}"), {color, shape}), (plural(shape), {shape}), (f"{color} objects", {color})]
        label, words = rng.choices([*forms, ("objects", set())], [16, 2, 1, 1])[0]
        count = sum(number for kind, number in numbers.items() if words <= set(kind))
        asked |= {label: count} if count <= most else {forms[0][0]: numbers[color, shape]}
    return asked


def _figures(numbers: Mapping[Kind, int], rng: random.Random) -> list[Figure]:
    width, spread, tilt = math.exp(rng.triangular(-2.8, -1.9)), rng.choice([0, 0, 0.3]), rng.choice([0, 0, 0.3])
    scales = {kind: rng.choice([1, 1, rng.uniform(0.5, 1)]) for kind in numbers}
    kinds = [kind for kind, number in numbers.items() for _ in range(number)]
    rng.shuffle(kinds)
    looks = [(kind, scales[kind] * (1 - spread * rng.random()), rng.uniform(-tilt, tilt)) for kind in kinds]
    arrangement = rng.choice(["loose", "loose", "huddled", "in rows"])
    while (places := _places(len(kinds), width * (1 + tilt), arrangement, rng)) is None:
        width *= 0.9
    return [
        Figure(*kind, *place, width * scale, angle) for (kind, scale, angle), place in zip(looks, places, strict=True)
    ]


def _places(n: int, width: float, arrangement: str, rng: random.Random) -> list[Point] | None:
    """Centres of boxes that neither touch nor leave the image; None if they don't fit."""
    low, high = width / 2, 1 - width / 2
    if arrangement == "in rows":  # Of a pitch and an offset of their own.
        pitch = width * rng.uniform(_GAP, 1.5)
        starts = [low + rng.uniform(0, pitch / 2) for _ in "xy"]
        across, down = ([start + pitch * step for step in range(1 + int((high - start) / pitch))] for start in starts)
        cells = list(itertools.product(across, down))
        return rng.sample(cells, n) if n <= len(cells) else None
    places: list[Point] = []
    for _ in range(40 * n):
        x, y = rng.uniform(low, high), rng.uniform(low, high)
        if arrangement == "huddled" and places:
            x, y = (value + width * rng.uniform(-1.8, 1.8) for value in rng.choice(places))
        apart = all(max(abs(x - other_x), abs(y - other_y)) >= _GAP * width for other_x, other_y in places)
        if len(places) < n and apart and low <= min(x, y) and max(x, y) <= high:
            places.append((x, y))
    return places if len(places) == n else None
