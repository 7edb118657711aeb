"""Whether a set of scenes can be drawn. Light enough for planning."""

from collections.abc import Collection
from pathlib import Path

import numpy as np

from countlens.core.errors import InputError, suggestion
from countlens.datasets.scenes.designs import DESIGNS
from countlens.datasets.scenes.objects import (
    BACKGROUND_COLORS,
    COLORS,
    PATTERNS,
    SHAPES,
    SIZES,
    background_color,
    is_picture,
)
from countlens.datasets.scenes.pictures import check_pictures, read_background, read_cutout
from countlens.datasets.scenes.visibility import stands_out
from countlens.datasets.specs import SceneSet

MAX_SCENES = 1_000_000
_SMALLEST_TILE = 4
_SMALLEST_OVERLAPPING_TILE = 16


def check_scenes(scenes: SceneSet) -> None:
    """Raise an InputError that says what to change, unless the scenes can be drawn."""
    for name in (*scenes.objects, *scenes.types):
        *sizes, color, shape = name.split()
        _require_known("shape", shape, SHAPES)
        _require_known("colour", color, COLORS)
        for size in sizes:
            _require_known("size", size, SIZES)

    DESIGNS[scenes.kind].check(scenes)

    smallest = min(scenes.object_size) if isinstance(scenes.object_size, tuple) else scenes.object_size
    cell_width = scenes.image_size // scenes.grid
    if smallest * cell_width < _SMALLEST_TILE:
        raise InputError(f"objects would be under {_SMALLEST_TILE} pixels wide. Raise `image_size` or `object_size`.")
    if scenes.size > MAX_SCENES:
        raise InputError(
            f"that makes {scenes.size:,} images, and the limit is {MAX_SCENES:,}. Use fewer objects, counts or chains."
        )
    if scenes.overlap:
        _check_overlap(scenes, smallest * cell_width)
    if not scenes.is_plain:
        _check_background(scenes)
    for label, place in scenes.cutouts.items():
        check_pictures(f"cutouts.{label}", place, read_cutout)


def _check_overlap(scenes: SceneSet, smallest_tile: float) -> None:
    if smallest_tile < _SMALLEST_OVERLAPPING_TILE:
        raise InputError(
            f"objects under {_SMALLEST_OVERLAPPING_TILE} pixels wide can't be told apart where they overlap. "
            "Raise `image_size` or `object_size`."
        )
    if max(scenes.counts) < 2:
        raise InputError("it takes two objects to overlap. Add a larger count to `counts`.")
    if 2 * (max(scenes.counts) + max(scenes.numbers, default=0)) > scenes.grid**2:
        raise InputError("objects need room to overlap, so half of the cells must stay free. Raise `grid`.")


def _check_background(scenes: SceneSet) -> None:
    """Where a pattern or a picture hides an object shows only when the scenes are drawn."""
    if is_picture(scenes.background):
        if not Path(scenes.background).expanduser().exists():
            known = suggestion(scenes.background, [*BACKGROUND_COLORS, *PATTERNS])
            raise InputError(
                f"background: '{scenes.background}' is no colour or pattern, and there is no such file or folder in "
                f'{Path.cwd()}. {known} A colour can also be a code in quotes, such as "#808080".'
            )
        check_pictures("background", scenes.background, read_background)
    elif behind := background_color(scenes.background):
        for name in (*scenes.objects, *scenes.types):
            color = COLORS[name.split()[-2]]
            if not stands_out(np.array([color]), np.array([behind])).all():
                raise InputError(
                    f"a {name} would not show against the background {scenes.background}. Change one of them."
                )


def _require_known(what: str, word: str, known: Collection[str]) -> None:
    if word not in known:
        raise InputError(f"unknown {what} '{word}'. {suggestion(word, known)}")
