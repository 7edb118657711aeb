"""Draw the scenes that have a background, overlap or cut-outs. They keep the layouts of the plain ones."""

import io
import json
import math
import random
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from PIL import Image

from countlens.core.errors import InputError
from countlens.datasets.scenes.backgrounds import Backgrounds, Pixels
from countlens.datasets.scenes.objects import SIZES
from countlens.datasets.scenes.pictures import picture_files, read_cutout
from countlens.datasets.scenes.pieces import Look, Piece, overlapping
from countlens.datasets.scenes.visibility import stands_out
from countlens.datasets.specs import SceneSet

Row = Mapping[Any, Any]
"""A scene, as a row of the table that `design` makes."""

_FEWEST_PIXELS = 3
_LEAST_SHARE_VISIBLE = 0.5


class Measures(NamedTuple):
    """The columns that say where a scene's objects ended up."""

    area: float  # The share of the image's pixels that any object covers
    eccentricity: float  # The targets' mean distance from the middle of the grid, in cells
    overlapping_pairs: int
    tiles: str  # As JSON, the square that each target is drawn in: left, top, right and bottom, as shares of a side


class Collage:
    """Places and draws the objects of one set of scenes."""

    def __init__(self, scenes: SceneSet) -> None:
        self._scenes = scenes
        self._cell = scenes.image_size // scenes.grid
        self._margin = (scenes.image_size - self._cell * scenes.grid) // 2
        self._backgrounds = Backgrounds(scenes)
        self._files = {label: picture_files(place) for label, place in scenes.cutouts.items()}
        self._read_cutout = lru_cache(maxsize=64)(read_cutout)
        self._shape_look = lru_cache(maxsize=1024)(Look.of_shape)
        self._cutout_look = lru_cache(maxsize=1024)(self._make_cutout_look)

    def with_measures(self, table: pd.DataFrame) -> pd.DataFrame:
        """Adds the `Measures`, and the number of each scene's background. `table` has all scenes of the set."""
        measures = pd.DataFrame([self._measure(row) for row in table.to_dict("records")], table.index)
        return table.join(measures).assign(background=table.groupby("group").ngroup())

    def images(self, table: pd.DataFrame) -> Iterator[bytes]:
        """A PNG for each row. It raises an InputError at an object that can't be seen."""
        for row in table.to_dict("records"):
            background = self._backgrounds.pixels(row["background"])
            canvas = background.copy()
            targets, distractors = self._pieces(row)
            for piece in (*targets, *distractors):
                self._require_visible(piece, background, row)
                _paste(piece, canvas, background)
            file = io.BytesIO()
            Image.fromarray(canvas).save(file, "PNG", compress_level=3)
            yield file.getvalue()

    def _pieces(self, row: Row) -> tuple[list[Piece], list[Piece]]:
        """The targets in the order in which they are drawn, and any distractors."""
        targets = [self._in_cell(self._target_look(row, cell), cell) for cell in row["cells"]]
        distractors = []
        if "distractor_type" in row:
            size, color, shape = row["distractor_type"].split()
            look = self._shape_look(color, shape, self._cell, SIZES[size] * row["object_size"])
            distractors = [self._in_cell(look, cell) for cell in row["distractor_cells"]]
        if self._scenes.overlap:
            rng = random.Random(f"{self._scenes.seed}/overlap/{row['group']}")
            targets = overlapping(targets, distractors, self._scenes.overlap, self._scenes.image_size, rng)
        return targets, distractors

    def _target_look(self, row: Row, cell: int) -> Look:
        """Of a folder of cut-outs, each object of a layout gets one at random, and keeps it at every count."""
        if not self._files:
            return self._shape_look(row["color"], row["shape"], self._cell, row["object_size"])
        rng = random.Random(f"{self._scenes.seed}/cutout/{row['group']}/{cell}")
        index = rng.randrange(len(self._files[row["label"]]))
        return self._cutout_look(row["label"], index, row["object_size"])

    def _make_cutout_look(self, label: str, index: int, size: float) -> Look:
        file = self._files[label][index]
        return Look.of_cutout(f"the cut-out {file}", self._read_cutout(file), self._cell, size)

    def _in_cell(self, look: Look, cell: int) -> Piece:
        row, column = divmod(int(cell), self._scenes.grid)
        return Piece(look, self._margin + self._cell * column, self._margin + self._cell * row)

    def _measure(self, row: Row) -> Measures:
        side = self._scenes.image_size
        targets, distractors = self._pieces(row)
        covered = np.zeros((side, side), bool)
        for piece in (*targets, *distractors):
            if piece.lies_on_another:
                covered[piece.window] &= ~piece.look.with_rim
            covered[piece.window] |= piece.look.mask

        middle = self._margin + self._cell * self._scenes.grid / 2
        distances = [math.dist(piece.centre, (middle, middle)) / self._cell for piece in targets]
        return Measures(
            area=np.count_nonzero(covered) / side**2,
            eccentricity=sum(distances) / max(len(distances), 1),
            overlapping_pairs=sum(piece.lies_on_another for piece in targets),
            tiles=json.dumps([[edge / side for edge in piece.tile] for piece in targets]),
        )

    def _require_visible(self, piece: Piece, background: Pixels, row: Row) -> None:
        look, place = piece.look, f"stimuli.{self._scenes.name}"
        if look.mask.sum() < _FEWEST_PIXELS:
            raise InputError(f"{place}: {look.name} would be too small to see. Raise `image_size` or `object_size`.")
        visible = stands_out(look.pixels[look.mask, :3], background[piece.window][look.mask])
        if visible.mean() < _LEAST_SHARE_VISIBLE:
            x, y = piece.centre
            raise InputError(
                f"{place}: most of {look.name} would not show against the background "
                f"{self._backgrounds.name(row['background'])}, at {x:.0f}, {y:.0f} in scene {row['id']}, so the true "
                "count could not be seen. Choose another `background`, or other objects."
            )


def _paste(piece: Piece, canvas: Pixels, background: Pixels) -> None:
    """An object that lies on another gets a rim of background. Two of one colour would otherwise merge."""
    window = canvas[piece.window]  # [cell, cell, 3]
    if piece.lies_on_another:
        window[piece.look.with_rim] = background[piece.window][piece.look.with_rim]
    alpha = piece.look.pixels[..., 3:] / 255
    window[:] = np.rint(alpha * piece.look.pixels[..., :3] + (1 - alpha) * window)
