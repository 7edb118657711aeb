"""The questions of a test set that a repaired model has learned, because their photos are in its training data too."""

from collections.abc import Collection
from functools import cache
from pathlib import Path

from countlens.core.stamps import read_stamp
from countlens.datasets.file import DatasetStamp
from countlens.datasets.photos.copies import shared_photos


def learned_copies(dataset: Path, trained_on: Collection[str]) -> set[str]:
    """The ids of the scored questions whose photo is a training or validation photo, or a copy of one.

    `trained_on` names the datasets that the model learned from. Those that hold photos lie beside `dataset`.
    """
    ids: set[str] = set()
    for train in filter(Path.is_file, map(dataset.with_stem, trained_on)):
        train_stamp, test_stamp = read_stamp(train, DatasetStamp), read_stamp(dataset, DatasetStamp)
        if train_stamp.photos and test_stamp.photos:
            split = "test" if dataset.stem in trained_on else test_stamp.scored_split
            ids |= _copies(train, dataset, split, (train_stamp.content, test_stamp.content))
    return ids


@cache
def _copies(train: Path, test: Path, split: str | None, contents: tuple[str, str]) -> frozenset[str]:
    """All seeds of a repair share one search. `contents` tells the cache when a file has changed."""
    return frozenset(test_id for _, test_id in shared_photos(train, test, split))
