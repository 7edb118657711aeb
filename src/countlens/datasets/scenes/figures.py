"""The looks of the scenes that repairs learn from: shapes at any size and angle, colours, and backgrounds."""

import io
import itertools
import math
import random
from collections.abc import Collection, Sequence
from typing import NamedTuple

from PIL import Image, ImageDraw

from countlens.datasets.scenes.objects import COLORS

Point = tuple[float, float]
Rgb = tuple[int, int, int]

PAINTS = COLORS | {"orange": (255, 140, 0), "purple": (125, 40, 200), "brown": (130, 75, 30), "black": (0, 0, 0)}
_LEAST_CONTRAST = 130  # Between an object and its background, as a distance in RGB.


def _around(*radii: float) -> list[Point]:
    """Corners at these distances from the centre and at equal angles, clockwise from the top."""
    corners = []
    for index, radius in enumerate(radii):
        angle = math.tau * index / len(radii)
        corners.append((radius * math.sin(angle), -radius * math.cos(angle)))
    return corners


def _mirrored(*right_half: Point) -> list[Point]:
    left_half = [(-x, y) for x, y in reversed(right_half)]
    return [*right_half, *left_half]


def _heart() -> list[Point]:
    corners = []
    for step in range(48):
        t = math.tau * step / 48
        y = -13 * math.cos(t) + 5 * math.cos(2 * t) + 2 * math.cos(3 * t) + math.cos(4 * t)
        corners.append((math.sin(t) ** 3, (y - 2) / 15))
    return corners


OUTLINES: dict[str, list[Point]] = {  # Within -1 and 1, with y pointing down.
    "circle": _around(*[1] * 48),
    "square": _mirrored((1, -1), (1, 1)),
    "triangle": [(0, -0.87), (1, 0.87), (-1, 0.87)],
    "star": _around(*[1, 0.4] * 5),
    "plus": _mirrored((0.3, -1), (0.3, -0.3), (1, -0.3), (1, 0.3), (0.3, 0.3), (0.3, 1)),
    "diamond": _around(1, 0.65, 1, 0.65),
    "arrow": _mirrored((0, -1), (0.9, 0), (0.35, 0), (0.35, 1)),
    "heart": _heart(),
}


class Kind(NamedTuple):
    color: str
    shape: str


def kinds_without(held_out: Collection[str]) -> list[Kind]:
    """Every pair of a colour and a shape but those named, such as "red square"."""
    kinds = [Kind(color, shape) for color, shape in itertools.product(PAINTS, OUTLINES)]
    return [kind for kind in kinds if " ".join(kind) not in held_out]


class Figure(NamedTuple):
    """One object. Its centre and its width are shares of the image's side, and its angle is in radians."""

    color: str
    shape: str
    x: float
    y: float
    width: float
    angle: float


def paint(figures: Sequence[Figure], side: int, rng: random.Random) -> bytes:
    """A PNG, on a background that every figure stands out from."""
    colors = sorted({figure.color for figure in figures})
    max_shift = rng.choice([0, 0, 30])
    paints = {color: _shifted(PAINTS[color], max_shift, rng) for color in colors}
    image = _background([PAINTS[color] for color in colors], side, rng)
    pen = ImageDraw.Draw(image)
    for figure in figures:
        pen.polygon(_corners(figure, side), paints[figure.color])
    file = io.BytesIO()
    image.save(file, "PNG", compress_level=1)
    return file.getvalue()


def _shifted(color: Rgb, max_shift: int, rng: random.Random) -> tuple[int, ...]:
    """The colour with each channel a little lower, or a little higher where it is 0."""
    return tuple(abs(channel - rng.randint(0, max_shift)) for channel in color)


def _corners(figure: Figure, side: int) -> list[Point]:
    """In pixels. Points are complex numbers here, so that one product turns and scales them."""
    centre = complex(figure.x, figure.y)
    turn_and_scale = complex(math.cos(figure.angle), math.sin(figure.angle)) * figure.width / 2
    corners = [side * (centre + turn_and_scale * complex(x, y)) for x, y in OUTLINES[figure.shape]]
    return [(corner.real, corner.imag) for corner in corners]


def _background(paints: list[Rgb], side: int, rng: random.Random) -> Image.Image:
    """Black, white or a tint. A tint is plain, a gradient or blotchy: 1, 2 or 12 shades a side, smoothed."""
    while True:
        tint = (rng.randrange(256), rng.randrange(256), rng.randrange(256))
        tone = rng.choices([(0, 0, 0), (255, 255, 255), tint], [4, 1, 3])[0]
        if all(math.dist(tone, other) >= _LEAST_CONTRAST for other in paints):
            break
    shades_a_side = rng.choice([1, 2, 12]) if tone == tint else 1
    shades = [rng.randint(-25, 25) for _ in range(shades_a_side**2)]
    if shades_a_side == 1:
        shades = [0]
    pixels = bytearray()
    for shade in shades:
        pixels.extend(min(max(channel + shade, 0), 255) for channel in tone)
    coarse = Image.frombytes("RGB", (shades_a_side, shades_a_side), pixels)
    return coarse.resize((side, side), Image.Resampling.BILINEAR)
