"""The objects of a collage, drawn shapes and cut-outs alike, and how pairs of them are made to overlap."""

import math
import random
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from countlens.datasets.scenes.objects import COLORS
from countlens.datasets.scenes.pictures import OPAQUE
from countlens.datasets.scenes.sprites import BOX, sprite

Mask = NDArray[np.bool_]

_RIM = 0.035  # Of a tile's width
_DIAGONALS = [(1, 1), (1, -1), (-1, 1), (-1, -1)]
_STRAIGHT = [(1, 0), (-1, 0), (0, 1), (0, -1)]


class Box(NamedTuple):
    """In pixels. The right and the bottom edge lie just outside."""

    left: float
    top: float
    right: float
    bottom: float

    def meets(self, other: "Box") -> bool:
        across = self.left < other.right and other.left < self.right
        down = self.top < other.bottom and other.top < self.bottom
        return across and down


@dataclass(frozen=True, eq=False)
class Look:
    """How an object looks: its pixels [cell, cell, RGBA], in the middle of a cell that is otherwise transparent."""

    name: str
    pixels: NDArray[np.uint8]
    tile: float  # The width of the square that it is drawn in

    @classmethod
    def of_shape(cls, color: str, shape: str, cell: int, size: float) -> "Look":
        pixels = np.zeros((cell, cell, 4), np.uint8)
        pixels[sprite(shape, cell, size)] = (*COLORS[color], 255)
        return cls(f"a {color} {shape}", pixels, size * cell)

    @classmethod
    def of_cutout(cls, name: str, cutout: Image.Image, cell: int, size: float) -> "Look":
        """Its longer side is as long as a drawn square's."""
        scale = BOX * size * cell / max(cutout.size)
        width, height = (max(round(side * scale), 1) for side in cutout.size)
        canvas = Image.new("RGBA", (cell, cell))
        small = cutout.resize((width, height), Image.Resampling.LANCZOS)
        canvas.paste(small, ((cell - width) // 2, (cell - height) // 2))
        return cls(name, np.asarray(canvas), size * cell)

    @cached_property
    def mask(self) -> Mask:
        return self.pixels[..., 3] >= OPAQUE

    @property
    def rim(self) -> int:
        """The width of the line of background that sets an object off from the one behind it."""
        return max(round(_RIM * self.tile), 1)

    @cached_property
    def with_rim(self) -> Mask:
        """The mask, grown by the rim. It ends at the cell's edge."""
        from scipy import ndimage  # Slow to import, and planning never needs it

        grown: Mask = ndimage.distance_transform_edt(~self.mask) <= self.rim
        return grown


class Piece(NamedTuple):
    """An object in its place: that of the top left corner of its look, in pixels."""

    look: Look
    left: int
    top: int
    lies_on_another: bool = False

    @property
    def window(self) -> tuple[slice, slice]:
        """Its rows and columns in the image."""
        cell = len(self.look.pixels)
        return slice(self.top, self.top + cell), slice(self.left, self.left + cell)

    @property
    def centre(self) -> tuple[float, float]:
        half_cell = len(self.look.pixels) / 2
        return self.left + half_cell, self.top + half_cell

    @property
    def tile(self) -> Box:
        (x, y), half = self.centre, self.look.tile / 2
        return Box(x - half, y - half, x + half, y + half)


def overlapping(targets: list[Piece], others: list[Piece], share: float, side: int, rng: random.Random) -> list[Piece]:
    """Every second target moves onto the one before it, and hides up to `share` of it.

    It stays inside the image, whose side is `side`, and clear of all other objects. Where there is no such place, it
    stays in its cell.
    """
    pieces = list(targets)
    for index in range(1, len(pieces), 2):
        behind, front = pieces[index - 1], pieces[index]
        bystanders = [*pieces[: index - 1], *pieces[index + 1 :], *others]
        # Diagonals come first, since two squares side by side would look like one oblong with a line across.
        for direction in rng.sample(_DIAGONALS, 4) + rng.sample(_STRAIGHT, 4):
            across, down = _offset(behind.look, front.look, direction, share)
            moved = Piece(front.look, behind.left + across, behind.top + down, lies_on_another=True)
            is_inside = all(edges.start >= 0 and edges.stop <= side for edges in moved.window)
            if is_inside and not any(moved.tile.meets(piece.tile) for piece in bystanders):
                pieces[index] = moved
                break
    return pieces


@lru_cache(maxsize=4096)
def _offset(behind: Look, front: Look, direction: tuple[int, int], share: float) -> tuple[int, int]:
    """How near `front` can come from that direction before it and its rim hide more than `share` of `behind`."""
    cell = len(behind.mask)
    most_hidden = share * behind.mask.sum()
    padded = np.pad(behind.mask, cell)  # [3 cell, 3 cell]
    across, down = direction
    distance = cell
    while distance > math.ceil(behind.tile / 10):
        left, top = cell + across * (distance - 1), cell + down * (distance - 1)
        if (padded[top : top + cell, left : left + cell] & front.with_rim).sum() > most_hidden:
            break
        distance -= 1
    return across * distance, down * distance
