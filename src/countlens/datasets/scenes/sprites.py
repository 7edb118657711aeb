"""Drawing. A pixel is black or a pure colour, as in the paper's images."""

import io
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from countlens.datasets.scenes.objects import COLORS

_BOX = 0.86  # The share of its tile's width that a shape takes up.
_ARM = 1 / 3  # The paper's plus was not released, so the width of its arms is ours.

_STAR_ANGLES = np.pi * np.arange(10) / 5
_STAR_RADII = np.tile([0.524, 0.199], 5)
_OUTLINES = {  # Corners as (x, y) in the box, with y pointing down.
    "triangle": np.array([(0.502, 0.060), (1, 0.927), (0, 0.925)]),
    "star": np.stack([0.5 + _STAR_RADII * np.sin(_STAR_ANGLES), 0.55 - _STAR_RADII * np.cos(_STAR_ANGLES)], 1),
}


class Objects(NamedTuple):
    """Objects of one kind. `size` is the width of their tile as a share of the cell."""

    shape: str
    color: str
    size: float
    cells: Sequence[int]


def sprite(shape: str, cell: int, size: float) -> NDArray[np.bool_]:
    """The lit pixels [cell, cell] of a cell that holds the shape."""
    return _mask(shape, cell, round(cell * size))


def render(scene: Sequence[Objects], grid: int, image_size: int) -> bytes:
    """A PNG. It has a palette, which holds the same colours as RGB and encodes many times faster."""
    cell = image_size // grid
    margin = (image_size - cell * grid) // 2
    canvas = np.zeros((image_size, image_size), np.uint8)
    for index, objects in enumerate(scene, 1):
        mask = sprite(objects.shape, cell, objects.size)
        for number in objects.cells:
            top, left = (margin + cell * step for step in divmod(number, grid))
            canvas[top : top + cell, left : left + cell][mask] = index
    image = Image.fromarray(canvas)
    image.putpalette([0, 0, 0, *(channel for objects in scene for channel in COLORS[objects.color])])
    image.save(buffer := io.BytesIO(), "PNG", compress_level=3)
    return buffer.getvalue()


@cache
def _mask(shape: str, cell: int, tile: int) -> NDArray[np.bool_]:
    centres = ((np.arange(cell) + 0.5 - (cell - tile) // 2) / tile - 0.5) / _BOX + 0.5
    x, y = np.meshgrid(centres, centres)
    if shape in _OUTLINES:
        return _inside(_OUTLINES[shape], x, y)
    dx, dy = np.abs(x - 0.5), np.abs(y - 0.5)
    in_box = np.maximum(dx, dy) <= 0.5
    masks: dict[str, NDArray[np.bool_]] = {
        "square": in_box,
        "circle": np.hypot(dx, dy) <= 0.5,
        "plus": in_box & (np.minimum(dx, dy) <= _ARM / 2),
    }
    return masks[shape]


def _inside(corners: NDArray[np.float64], x: NDArray[np.float64], y: NDArray[np.float64]) -> NDArray[np.bool_]:
    """The even-odd rule."""
    inside = np.zeros(x.shape, bool)
    for (x0, y0), (x1, y1) in zip(corners, np.roll(corners, 1, 0), strict=True):
        side = (x - x0) * (y1 - y0) - (y - y0) * (x1 - x0)
        inside ^= ((y0 > y) != (y1 > y)) & ((side < 0) == (y1 > y0))
    return inside
