"""Which images a counter learns from when there are more than `max_tiles` has room for."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np

from countlens.analyses.repair.methods.counter.examples import Example
from countlens.analyses.repair.methods.counter.training import _within


def kept(max_tiles, classes, splits=None):
    """The positions of the chosen images. Each has one tile and one object. Only drawn scenes have `splits`."""
    examples = []
    for position, index in enumerate(classes):
        split = splits[position] if splits else "train"
        boxes = {0: np.empty((0, 4)), 1: np.empty((0, 4))} | {index: np.ones((1, 4))}
        examples.append(Example(Path(), position, f"group {position}", split, (8, 8), boxes))
    encoding = SimpleNamespace(tiles=lambda example, scale: 1)
    return [example.position for example in _within(max_tiles, examples, encoding, None, is_drawn=bool(splits))]


def test_the_limit_holds_for_photos_of_one_split():
    assert kept(3, [0] * 6) == [0, 1, 2]


def test_a_class_beyond_the_limit_keeps_a_photo_to_learn_from_and_one_to_validate_on():
    assert kept(2, [0, 0, 0, 1, 0, 1, 1]) == [0, 1, 3, 5]


def test_scenes_keep_one_of_the_validation_split():
    assert kept(2, [0] * 5, ["train", "train", "train", "validation", "validation"]) == [0, 1, 3]
