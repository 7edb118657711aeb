"""From an image of any size to one grid of patch features, by way of tiles that the encoder can take."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from countlens.models.counter.settings import Scale
from countlens.models.local.patches import PatchEncoder

MOST_PATCHES = 384  # Along an image's longer side
_MOST_SHRINKING = 0.8  # An image is made this much smaller at most, if that saves a row or a column of tiles.
_TILES_AT_ONCE = 4


class GridSize(NamedTuple):
    """How many patches cover an image."""

    rows: int
    columns: int


class Span(NamedTuple):
    """A tile along one axis, in patches. It begins at `origin`, and gives those from `start` to before `stop`."""

    origin: int
    start: int
    stop: int

    @property
    def in_image(self) -> slice:
        return slice(self.start, self.stop)

    @property
    def in_tile(self) -> slice:
        return slice(self.start - self.origin, self.stop - self.origin)


def grid_size(image_size: tuple[int, int], scale: Scale, tile: int) -> GridSize:
    """`tile` is the number of patches along a tile's side."""
    width, height = image_size
    longer = max(width, height)
    patches = min(scale.patches_along(longer), MOST_PATCHES)
    n_tiles = len(spans(round(patches), tile))
    with_fewer_tiles = _patches_covered(n_tiles - 1, tile)
    if n_tiles > 1 and with_fewer_tiles >= _MOST_SHRINKING * patches:
        patches = with_fewer_tiles
    return GridSize(rows=max(round(patches * height / longer), 1), columns=max(round(patches * width / longer), 1))


def n_tiles(size: GridSize, tile: int) -> int:
    return len(spans(size.rows, tile)) * len(spans(size.columns, tile))


def spans(n_patches: int, tile: int) -> list[Span]:
    """Tiles overlap, so that the encoder sees around each patch. But every patch is taken from exactly one tile."""
    if n_patches <= tile:
        return [Span(0, 0, n_patches)]
    overlap = _least_overlap(tile)
    n_needed = math.ceil((n_patches - overlap) / (tile - overlap))
    origins: list[int] = np.linspace(0, n_patches - tile, n_needed).round().astype(int).tolist()
    seams = [(left + tile + right) // 2 for left, right in itertools.pairwise(origins)]
    return list(map(Span, origins, [0, *seams], [*seams, n_patches]))


def _least_overlap(tile: int) -> int:
    return tile // 8


def _patches_covered(n_tiles: int, tile: int) -> int:
    return n_tiles * tile - (n_tiles - 1) * _least_overlap(tile)


@torch.no_grad()
def read_patches(
    encoder: PatchEncoder,
    image: Image.Image,
    scale: Scale,
    blocks: Sequence[int],
    join: Callable[[list[Tensor]], Tensor],
) -> Tensor:
    """The image's features [rows, columns, channels], on the CPU.

    `join` turns the blocks' states, each [tiles, rows, columns, width], into one of [tiles, rows, columns, channels].
    """
    size = grid_size(image.size, scale, encoder.grid)
    places = itertools.product(spans(size.rows, encoder.grid), spans(size.columns, encoder.grid))
    features = None
    for batch in _in_batches(places):
        tiles = [cut_tile(image, size, down, across, encoder) for down, across in batch]
        joined = join(encoder.encode(tiles, blocks)).cpu()
        if features is None:
            features = joined.new_empty(*size, joined.shape[-1])
        for (down, across), of_tile in zip(batch, joined, strict=True):
            features[down.in_image, across.in_image] = of_tile[down.in_tile, across.in_tile]
    assert features is not None
    return features


def cut_tile(image: Image.Image, size: GridSize, down: Span, across: Span, encoder: PatchEncoder) -> Image.Image:
    """Where the image ends within the tile, the rest is black."""
    rows, columns = min(size.rows, encoder.grid), min(size.columns, encoder.grid)
    left, right = (image.width * patch / size.columns for patch in (across.origin, across.origin + columns))
    top, bottom = (image.height * patch / size.rows for patch in (down.origin, down.origin + rows))
    pixels_per_patch = encoder.side // encoder.grid
    part_size = (columns * pixels_per_patch, rows * pixels_per_patch)
    part = image.resize(part_size, Image.Resampling.BICUBIC, box=(left, top, right, bottom))
    tile = Image.new("RGB", (encoder.side, encoder.side))
    tile.paste(part)
    return tile


def _in_batches(places: Iterator[tuple[Span, Span]]) -> Iterator[list[tuple[Span, Span]]]:
    while batch := list(itertools.islice(places, _TILES_AT_ONCE)):
        yield batch
