"""Knowing a resized or re-encoded copy of a photo that is not at hand, as an export's training photos aren't.

A sketch is 64 sums of a thumbnail's pixels, each with other random signs. Two sketches differ by about as much as
their thumbnails do, and no picture can be made from one. Where both photos are at hand, `copies` is more exact.
"""

import base64
import hashlib
from collections.abc import Iterable
from functools import cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from countlens.datasets.images import decode_image

# Exports hold sketches, so these four can't change.
_DECODED = 384
_THUMBNAIL = 32
_LENGTH = 64
_STEPS = 16  # To a grey level

_CLOSE = 8
"""The root mean square, in grey levels, by which the thumbnail of a copy may differ."""
_TWINS = 3
"""So many of the sketched photos may be copies of one another."""


def sketch(image_file: bytes) -> str:
    return base64.b64encode(_sums(image_file).tobytes()).decode()


class Sketches:
    def __init__(self, sketches: Iterable[str]) -> None:
        sums = [np.frombuffer(base64.b64decode(text), "<i2") for text in sketches]
        self._sums = np.array(sums, np.float32).reshape(-1, _LENGTH)

    def has_original(self, image_file: bytes) -> bool:
        """Whether the photo is a copy of a sketched one.

        All photos of a fixed camera are close to each other, so a copy must also be far closer to its original than
        to the others.
        """
        if not len(self._sums):
            return False
        distances = np.sort(np.sqrt(np.square(self._sums - _sums(image_file)).mean(1))) / _STEPS
        to_another = distances[_TWINS] if len(distances) > _TWINS else np.inf
        return bool(distances[0] <= min(_CLOSE, to_another / 2))


def _sums(image_file: bytes) -> NDArray[np.int16]:
    thumbnail = decode_image(image_file, _DECODED).resize((_THUMBNAIL, _THUMBNAIL), Image.Resampling.BILINEAR)
    pixels = np.asarray(thumbnail, np.float64).ravel() - 128
    sums = _signs() @ pixels / np.sqrt(len(pixels))
    in_steps: NDArray[np.int16] = np.round(_STEPS * sums).astype("<i2")
    return in_steps


@cache
def _signs() -> NDArray[np.float64]:
    """[sums, values]. They come from a hash, since numpy's random numbers may change with its version."""
    n_values = 3 * _THUMBNAIL**2
    stream = hashlib.shake_128(b"countlens").digest(_LENGTH * n_values)
    is_odd = np.frombuffer(stream, np.uint8).reshape(_LENGTH, n_values) % 2
    return np.where(is_odd, 1.0, -1.0)
