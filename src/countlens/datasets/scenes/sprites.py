"""Draw the scenes on a grid. A pixel is black or a pure colour, as in the paper's images."""

import io
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from countlens.datasets.scenes.objects import COLORS

BOX = 0.86  # The share of its tile's width that a shape takes up.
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
    palette = [0, 0, 0]
    for palette_index, objects in enumerate(scene, 1):
        palette += COLORS[objects.color]
        mask = sprite(objects.shape, cell, objects.size)
        for number in objects.cells:
            row, column = divmod(number, grid)
            top = margin + cell * row
            left = margin + cell * column
            canvas[top : top + cell, left : left + cell][mask] = palette_index
    image = Image.fromarray(canvas)
    image.putpalette(palette)
    file = io.BytesIO()
    image.save(file, "PNG", compress_level=3)
    return file.getvalue()


@cache
def _mask(shape: str, cell: int, tile: int) -> NDArray[np.bool_]:
    """A cell holds a centred tile, and the tile the shape's box. `cell` and `tile` are widths in pixels."""
    margin = (cell - tile) // 2
    # The centre of each pixel, from 0 to 1 across the tile, and then across the box.
    across_tile = (np.arange(cell) + 0.5 - margin) / tile
    across_box = (across_tile - 0.5) / BOX + 0.5
    x, y = np.meshgrid(across_box, across_box)  # Each [cell, cell]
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
    """A point is inside a polygon if a level ray from it crosses an odd number of edges."""
    inside = np.zeros(x.shape, bool)
    for (x0, y0), (x1, y1) in zip(corners, np.roll(corners, 1, 0), strict=True):
        is_level_with_edge = (y0 > y) != (y1 > y)
        cross_product = (x - x0) * (y1 - y0) - (y - y0) * (x1 - x0)
        is_left_of_edge = (cross_product < 0) == (y1 > y0)
        inside ^= is_level_with_edge & is_left_of_edge
    return inside
