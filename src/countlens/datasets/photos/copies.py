"""Find pictures that are both trained and tested on, also as resized or re-encoded copies.

A perceptual hash would take scenes that differ by one dot for the same. So thumbnails only propose pairs, and a
pair is a copy if no spot of it differs by more than resizing and compression explain.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy.ndimage import gaussian_filter, morphological_gradient

from countlens.datasets.file import read_rows, read_samples
from countlens.datasets.images import decode_image

_THUMBNAIL = 16
_CLOSE = 16
"""The root mean square, in grey levels, by which the thumbnails of a proposed pair may differ."""
_NEAREST = 4
_SMALLEST = 24
"""Below this many pixels a side, different scenes blur into the same."""
_GLANCE = 48
_DETAIL = 384
"""Pairs are compared at the smaller one's size, and at no more than this many pixels a side."""
_BLUR = 2.0
_NOISE = 20
"""Grey levels by which compression moves a flat area. A picture with less contrast has nothing to be known by."""
_SMEAR = 0.5
"""The share of the contrast around a spot by which it may differ besides."""
_BATCH = 256


@dataclass
class _Picture:
    """The rows of a file that hold the same bytes."""

    position: int
    thumbnail: NDArray[np.uint8]
    ids: list[str] = field(default_factory=list)


def shared_photos(train: Path, test: Path, test_split: str | None) -> list[tuple[str, str]]:
    """(train id, test id) for the same picture in `train`'s train or validation split and in `test` (or its split).

    A file without splits is all test.
    """
    trained = _pictures(train, ["train", "validation"])
    tested = _pictures(test, [test_split] if test_split else None) if trained else {}
    if not tested:
        return []
    pairs = {(digest, digest) for digest in trained.keys() & tested.keys()}
    proposed = {*_nearest(trained, tested), *((one, other) for other, one in _nearest(tested, trained))}
    rivals = defaultdict(list)
    for one, other in proposed - pairs:
        rivals[other].append(one)
    # In batches, so that few pictures are in memory at a time.
    waiting = [digest for digest in tested if digest in rivals]
    for start in range(0, len(waiting), _BATCH):
        held = dict(_details(test, tested, waiting[start : start + _BATCH]))
        wanted = defaultdict(list)
        for other in held:
            for one in rivals[other]:
                wanted[one].append(other)
        for one, image in _details(train, trained, wanted):
            pairs.update((one, other) for other in wanted[one] if _is_copy(image, held[other]))
    return sorted((a, b) for one, other in pairs for a in trained[one].ids for b in tested[other].ids)


def _pictures(path: Path, splits: list[str] | None) -> dict[bytes, _Picture]:
    """By the hash of their bytes."""
    samples, _ = read_samples(path)
    names = samples.get("split", ["test"] * len(samples))
    positions = [position for position, name in enumerate(names) if splits is None or name in splits]
    pictures: dict[bytes, _Picture] = {}
    for position, row in zip(positions, read_rows(path, positions), strict=True):
        data = row["image"]["bytes"]
        digest = hashlib.sha256(data).digest()
        if digest not in pictures:
            thumbnail = decode_image(data, _DETAIL).resize((_THUMBNAIL, _THUMBNAIL), Image.Resampling.BILINEAR)
            pictures[digest] = _Picture(position, np.asarray(thumbnail).ravel())
        pictures[digest].ids.append(row["id"])
    return pictures


def _nearest(these: dict[bytes, _Picture], those: dict[bytes, _Picture]) -> Iterator[tuple[bytes, bytes]]:
    """Each of `these` with the few of `those` whose thumbnails are closest, if they are close."""
    names, others = list(these), list(those)
    targets = np.array([picture.thumbnail for picture in those.values()], np.float32)
    # Centred, so that single precision can tell close neighbours apart.
    centre = targets.mean(0)
    targets -= centre
    lengths = np.einsum("ij,ij->i", targets, targets)
    few = min(_NEAREST, len(others))
    for start in range(0, len(names), _BATCH):
        batch = np.array([these[name].thumbnail for name in names[start : start + _BATCH]]) - centre
        closest = np.argpartition(lengths - 2 * batch @ targets.T, few - 1)[:, :few]
        close = np.square(targets[closest] - batch[:, None]).mean(2) <= _CLOSE**2
        yield from ((names[start + row], others[closest[row, column]]) for row, column in np.argwhere(close))


def _details(
    path: Path, pictures: dict[bytes, _Picture], digests: Iterable[bytes]
) -> Iterator[tuple[bytes, Image.Image]]:
    wanted = dict(sorted((pictures[digest].position, digest) for digest in digests))
    for digest, row in zip(wanted.values(), read_rows(path, list(wanted)), strict=True):
        image = decode_image(row["image"]["bytes"], _DETAIL)
        yield digest, image.resize((min(image.width, _DETAIL), min(image.height, _DETAIL)), Image.Resampling.BILINEAR)


def _is_copy(one: Image.Image, other: Image.Image) -> bool:
    """A glance rules out most pairs at a fraction of the cost."""
    return min(*one.size, *other.size) >= _SMALLEST and all(_agree(one, other, side) for side in (_GLANCE, _DETAIL))


def _agree(one: Image.Image, other: Image.Image, side: int) -> bool:
    size = min(one.width, other.width, side), min(one.height, other.height, side)
    first, second = (
        gaussian_filter(np.asarray(image.resize(size, Image.Resampling.BILINEAR), np.float32), _BLUR, axes=(0, 1))
        for image in (one, other)
    )
    if side == _DETAIL and np.ptp(first, axis=(0, 1)).max() < _NOISE:
        return False
    # The lesser contrast, so that an object which only one of them has excuses nothing.
    contrast = np.minimum(*(morphological_gradient(values, (7, 7, 1)).max(2) for values in (first, second)))
    return bool((np.abs(first - second).max(2) <= _NOISE + _SMEAR * contrast).all())
