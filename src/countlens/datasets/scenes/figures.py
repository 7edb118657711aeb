"""The looks of the practice scenes: shapes at any size and angle, colours, and backgrounds."""

import io
import math
import random
from collections.abc import Sequence
from typing import NamedTuple

from PIL import Image, ImageDraw

from countlens.datasets.scenes.objects import COLORS

Point = tuple[float, float]
Rgb = tuple[int, int, int]

PAINTS = COLORS | {"orange": (255, 140, 0), "purple": (125, 40, 200), "brown": (130, 75, 30), "black": (0, 0, 0)}
_LEAST_CONTRAST = 130  # Between an object and its background, as a distance in RGB.


def _around(*radii: float) -> list[Point]:
    turns = (math.tau * index / len(radii) for index in range(len(radii)))
    return [(radius * math.sin(turn), -radius * math.cos(turn)) for radius, turn in zip(radii, turns, strict=True)]


def _mirrored(*right: Point) -> list[Point]:
    return [*right, *((-x, y) for x, y in reversed(right))]


OUTLINES: dict[str, list[Point]] = {  # Within -1 and 1, with y pointing down.
    "circle": _around(*[1] * 48),
    "square": _mirrored((1, -1), (1, 1)),
    "triangle": [(0, -0.87), (1, 0.87), (-1, 0.87)],
    "star": _around(*[1, 0.4] * 5),
    "plus": _mirrored((0.3, -1), (0.3, -0.3), (1, -0.3), (1, 0.3), (0.3, 0.3), (0.3, 1)),
    "diamond": _around(1, 0.65, 1, 0.65),
    "arrow": _mirrored((0, -1), (0.9, 0), (0.35, 0), (0.35, 1)),
    "heart": [
        (math.sin(t) ** 3, (-13 * math.cos(t) + 5 * math.cos(2 * t) + 2 * math.cos(3 * t) + math.cos(4 * t) - 2) / 15)
        for t in (math.tau * step / 48 for step in range(48))
    ],
}


class Figure(NamedTuple):
    """The centre and the width are shares of the image's side."""

    color: str
    shape: str
    x: float
    y: float
    width: float
    angle: float


def paint(figures: Sequence[Figure], side: int, rng: random.Random) -> bytes:
    """A PNG, on a background that every figure stands out from."""
    colors = sorted({figure.color for figure in figures})
    dull = rng.choice([0, 0, 30])
    paints = {name: tuple(abs(value - rng.randint(0, dull)) for value in PAINTS[name]) for name in colors}
    image = _background([PAINTS[name] for name in colors], side, rng)
    pen = ImageDraw.Draw(image)
    for color, shape, x, y, width, angle in figures:
        turn = complex(math.cos(angle), math.sin(angle)) * width / 2
        corners = (side * (complex(x, y) + turn * complex(*corner)) for corner in OUTLINES[shape])
        pen.polygon([(corner.real, corner.imag) for corner in corners], paints[color])
    image.save(data := io.BytesIO(), "PNG", compress_level=1)
    return data.getvalue()


def _background(paints: list[Rgb], side: int, rng: random.Random) -> Image.Image:
    """Plain, a gradient or blotches."""
    while True:
        tint = (rng.randrange(256), rng.randrange(256), rng.randrange(256))
        tone = rng.choices([(0, 0, 0), (255, 255, 255), tint], [4, 1, 3])[0]
        if all(math.dist(tone, other) >= _LEAST_CONTRAST for other in paints):
            break
    cells = rng.choice([1, 2, 12]) if tone == tint else 1
    shades = [rng.randint(-25, 25) * (cells > 1) for _ in range(cells**2)]
    pixels = bytes(min(max(value + shade, 0), 255) for shade in shades for value in tone)
    return Image.frombytes("RGB", (cells, cells), pixels).resize((side, side), Image.Resampling.BILINEAR)
