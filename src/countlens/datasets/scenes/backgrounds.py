"""What lies behind the objects. The scenes of one group share it, so it says nothing about the count."""

from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from countlens.datasets.scenes.objects import background_color, is_picture
from countlens.datasets.scenes.pictures import picture_files, read_background
from countlens.datasets.specs import SceneSet

Pixels = NDArray[np.uint8]

_GRAINS = 168  # Of noise, along a side. Single pixels would blur to grey when a model scales the image down.
_BRIGHTEST_GRAIN = 190
_TEXTURE_SCALES = (4, 9, 20, 44, 96)  # The number of blotches along a side, in each layer
_TEXTURE_RANGE = (25, 185)  # Far enough from the objects' pure colours


class Backgrounds:
    """The backgrounds of a set of scenes, by number. The pictures of a folder take turns."""

    def __init__(self, scenes: SceneSet) -> None:
        self._scenes = scenes
        self._files = picture_files(scenes.background) if is_picture(scenes.background) else []

    def name(self, number: int) -> str:
        return str(self._file(number)) if self._files else self._scenes.background

    def pixels(self, number: int) -> Pixels:
        """[side, side, 3]"""
        side = self._scenes.image_size
        if self._files:
            return _fitted(self._file(number), self._file(number).stat().st_ctime_ns, side)
        if color := background_color(self._scenes.background):
            return np.full((side, side, 3), color, np.uint8)
        rng = np.random.default_rng([self._scenes.seed, number])
        return _noise(side, rng) if self._scenes.background == "noise" else _texture(side, rng)

    def _file(self, number: int) -> Path:
        return self._files[number % len(self._files)]


@lru_cache(maxsize=16)
def _fitted(file: Path, _changed_at: int, side: int) -> Pixels:
    """The largest square in the middle of the picture."""
    return np.asarray(ImageOps.fit(read_background(file), (side, side), Image.Resampling.LANCZOS))


def _noise(side: int, rng: np.random.Generator) -> Pixels:
    """Grey grains."""
    grains = rng.integers(_BRIGHTEST_GRAIN + 1, size=(_GRAINS, _GRAINS), dtype=np.uint8)
    return np.asarray(Image.fromarray(grains).resize((side, side), Image.Resampling.NEAREST).convert("RGB"))


def _texture(side: int, rng: np.random.Generator) -> Pixels:
    """Muted blotches of many sizes. They have no edges, so none looks like an object."""
    layers = np.zeros((side, side, 3), np.float32)
    for blotches in _TEXTURE_SCALES:
        lightness = rng.integers(171, size=(blotches, blotches, 1))
        tint = rng.integers(86, size=(blotches, blotches, 3))
        coarse = Image.fromarray((lightness + tint).astype(np.uint8))
        layers += np.asarray(coarse.resize((side, side), Image.Resampling.BICUBIC))
    darkest, brightest = _TEXTURE_RANGE
    stretched: NDArray[np.float32] = (layers - layers.min()) / np.ptp(layers)
    return (darkest + (brightest - darkest) * stretched).astype(np.uint8)
