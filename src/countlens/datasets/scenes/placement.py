"""Where the figures of a freely arranged scene go: loosely, huddled or in rows."""

import itertools
import random
from collections.abc import Mapping

from countlens.datasets.scenes.figures import Figure, Kind, Point

_GAP = 1.08  # The least distance between two centres along an axis, in widths.
_TRIES_PER_FIGURE = 40


def place_figures(numbers: Mapping[Kind, int], width: float, rng: random.Random) -> list[Figure]:
    """Give each object a size up to `width`, an angle and a place. All shrink together until they fit."""
    size_variation = rng.choice([0, 0, 0.3])
    max_angle = rng.choice([0, 0, 0.3])
    scale_of_kind = {kind: rng.choice([1, 1, rng.uniform(0.5, 1)]) for kind in numbers}
    objects: list[Kind] = []
    for kind, number in numbers.items():
        objects += [kind] * number
    rng.shuffle(objects)
    scales = []
    angles = []
    for kind in objects:
        scales.append(scale_of_kind[kind] * (1 - size_variation * rng.random()))
        angles.append(rng.uniform(-max_angle, max_angle))

    arrange = rng.choice([_place_loosely, _place_loosely, _place_huddled, _place_in_rows])
    while (centres := arrange(len(objects), width * (1 + max_angle), rng)) is None:
        width *= 0.9

    figures = []
    for kind, (x, y), scale, angle in zip(objects, centres, scales, angles, strict=True):
        figures.append(Figure(kind.color, kind.shape, x, y, width * scale, angle))
    return figures


# Each of these gives the centres of `n` boxes that neither touch nor leave the image, or None if they don't fit.


def _place_in_rows(n: int, width: float, rng: random.Random) -> list[Point] | None:
    low, high = width / 2, 1 - width / 2
    pitch = width * rng.uniform(_GAP, 1.5)

    def positions_along_axis() -> list[float]:
        start = low + rng.uniform(0, pitch / 2)
        n_positions = 1 + int((high - start) / pitch)
        return [start + pitch * step for step in range(n_positions)]

    cells = list(itertools.product(positions_along_axis(), positions_along_axis()))
    return rng.sample(cells, n) if n <= len(cells) else None


def _place_huddled(n: int, width: float, rng: random.Random) -> list[Point] | None:
    return _place_loosely(n, width, rng, huddled=True)


def _place_loosely(n: int, width: float, rng: random.Random, huddled: bool = False) -> list[Point] | None:
    low, high = width / 2, 1 - width / 2
    centres: list[Point] = []
    for _ in range(_TRIES_PER_FIGURE * n):
        x, y = rng.uniform(low, high), rng.uniform(low, high)
        if huddled and centres:
            neighbour_x, neighbour_y = rng.choice(centres)
            x = neighbour_x + width * rng.uniform(-1.8, 1.8)
            y = neighbour_y + width * rng.uniform(-1.8, 1.8)
        is_inside = low <= x <= high and low <= y <= high
        is_apart = all(max(abs(x - other_x), abs(y - other_y)) >= _GAP * width for other_x, other_y in centres)
        if is_inside and is_apart:
            centres.append((x, y))
        if len(centres) == n:
            break
    return centres if len(centres) == n else None
