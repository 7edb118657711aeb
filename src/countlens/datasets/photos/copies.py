"""Find pictures that are both trained and tested on, also as resized or re-encoded copies.

A perceptual hash would take scenes that differ by one dot for the same. So thumbnails only propose pairs, and a
pair is a copy if no spot of it differs by more than resizing and compression explain.
"""

import hashlib
import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy.ndimage import gaussian_filter, morphological_gradient

from countlens.datasets.file import read_samples, stream_samples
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


@dataclass(eq=False)
class _Picture:
    """The rows of a dataset file that hold the same bytes."""

    sha256: bytes
    position: int
    """That of the first row."""
    thumbnail: NDArray[np.uint8]
    ids: list[str] = field(default_factory=list)


_Pair = tuple[_Picture, _Picture]


def shared_photos(train: Path, test: Path, test_split: str | None) -> list[tuple[str, str]]:
    """(train id, test id) for the same picture in `train`'s train or validation split and in `test` (or its split).

    A file without splits is all test.
    """
    trained = _read_pictures(train, ["train", "validation"])
    if not trained:
        return []
    tested = _read_pictures(test, [test_split] if test_split else None)
    if not tested:
        return []
    tested_by_hash = {picture.sha256: picture for picture in tested}
    identical = {(picture, tested_by_hash[picture.sha256]) for picture in trained if picture.sha256 in tested_by_hash}
    proposed = set(_nearest(trained, tested))
    proposed.update((in_train, in_test) for in_test, in_train in _nearest(tested, trained))
    copies = _confirm_copies(proposed - identical, train, test)

    id_pairs: list[tuple[str, str]] = []
    for in_train, in_test in [*identical, *copies]:
        id_pairs += itertools.product(in_train.ids, in_test.ids)
    return sorted(id_pairs)


def copies_in_training(dataset: Path) -> list[tuple[str, str]]:
    """Pairs of ids of samples outside the test split whose files differ, and show the same picture."""
    pictures = _read_pictures(dataset, ["train", "validation"])
    proposed = {(one, other) for one, other in _nearest(pictures, pictures) if one is not other} if pictures else ()
    return sorted((one.ids[0], other.ids[0]) for one, other in _confirm_copies(proposed, dataset, dataset))


def _read_pictures(path: Path, splits: list[str] | None) -> list[_Picture]:
    """The distinct pictures in these splits of a dataset file, or in all of it."""
    samples, _ = read_samples(path)
    row_splits = samples.get("split", ["test"] * len(samples))
    positions = [position for position, split in enumerate(row_splits) if splits is None or split in splits]
    pictures: dict[bytes, _Picture] = {}
    for position, sample in zip(positions, stream_samples(path, positions), strict=True):
        sha256 = hashlib.sha256(sample.image).digest()
        if sha256 not in pictures:
            thumbnail = decode_image(sample.image, _DETAIL).resize((_THUMBNAIL, _THUMBNAIL), Image.Resampling.BILINEAR)
            pictures[sha256] = _Picture(sha256, position, np.asarray(thumbnail).ravel())
        pictures[sha256].ids.append(sample.id)
    return list(pictures.values())


def _nearest(queries: list[_Picture], candidates: list[_Picture]) -> Iterator[_Pair]:
    """Each query with the few candidates whose thumbnails are closest to its own, if they are close."""
    thumbnails = np.array([picture.thumbnail for picture in candidates], np.float32)  # [candidates, values]
    # Centred, so that single precision can tell close neighbours apart.
    centre = thumbnails.mean(0)
    thumbnails -= centre
    squared_lengths = np.einsum("ij,ij->i", thumbnails, thumbnails)
    few = min(_NEAREST, len(candidates))
    for start in range(0, len(queries), _BATCH):
        batch = queries[start : start + _BATCH]
        sought = np.array([picture.thumbnail for picture in batch]) - centre  # [batch, values]
        # The squared distances, less the query's own squared length, which doesn't change their order.
        distances = squared_lengths - 2 * sought @ thumbnails.T  # [batch, candidates]
        closest = np.argpartition(distances, few - 1)[:, :few]  # [batch, few]
        mean_squares = np.square(thumbnails[closest] - sought[:, None]).mean(2)  # [batch, few]
        for row, column in np.argwhere(mean_squares <= _CLOSE**2):
            yield batch[row], candidates[closest[row, column]]


def _confirm_copies(proposed: Iterable[_Pair], train: Path, test: Path) -> Iterator[_Pair]:
    """Those pairs of a trained and a tested picture that are copies. Few pictures are in memory at a time."""
    suspects: dict[_Picture, list[_Picture]] = defaultdict(list)
    for in_train, in_test in proposed:
        suspects[in_test].append(in_train)
    waiting = sorted(suspects, key=lambda picture: picture.position)
    for start in range(0, len(waiting), _BATCH):
        test_images = dict(_read_images(test, waiting[start : start + _BATCH]))
        partners: dict[_Picture, list[_Picture]] = defaultdict(list)
        for in_test in test_images:
            for in_train in suspects[in_test]:
                partners[in_train].append(in_test)
        for in_train, train_image in _read_images(train, partners):
            for in_test in partners[in_train]:
                if _is_copy(train_image, test_images[in_test]):
                    yield in_train, in_test


def _read_images(path: Path, pictures: Iterable[_Picture]) -> Iterator[tuple[_Picture, Image.Image]]:
    """Each picture with its image, of at most `_DETAIL` pixels a side."""
    in_order = sorted(pictures, key=lambda picture: picture.position)
    samples = stream_samples(path, [picture.position for picture in in_order])
    for picture, sample in zip(in_order, samples, strict=True):
        image = decode_image(sample.image, _DETAIL)
        size = min(image.width, _DETAIL), min(image.height, _DETAIL)
        yield picture, image.resize(size, Image.Resampling.BILINEAR)


def _is_copy(one: Image.Image, other: Image.Image) -> bool:
    if min(*one.size, *other.size) < _SMALLEST:
        return False
    # A glance rules out most pairs at a fraction of the cost.
    if not _agree(*_blur_both(one, other, _GLANCE)):
        return False
    first, second = _blur_both(one, other, _DETAIL)
    is_blank = np.ptp(first, axis=(0, 1)).max() < _NOISE
    return not is_blank and _agree(first, second)


def _blur_both(one: Image.Image, other: Image.Image, side: int) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Both pictures as [height, width, 3], at a common size of at most `side` pixels a side."""
    size = min(one.width, other.width, side), min(one.height, other.height, side)

    def blur(image: Image.Image) -> NDArray[np.float32]:
        pixels = np.asarray(image.resize(size, Image.Resampling.BILINEAR), np.float32)
        return np.asarray(gaussian_filter(pixels, _BLUR, axes=(0, 1)))

    return blur(one), blur(other)


def _agree(first: NDArray[np.float32], second: NDArray[np.float32]) -> bool:
    first_contrast = morphological_gradient(first, (7, 7, 1)).max(2)  # [height, width]
    second_contrast = morphological_gradient(second, (7, 7, 1)).max(2)
    # The lesser contrast, so that an object which only one of them has excuses nothing.
    allowed = _NOISE + _SMEAR * np.minimum(first_contrast, second_contrast)
    return bool((np.abs(first - second).max(2) <= allowed).all())
