"""Training a finder's heads so that each image is also seen by one that didn't learn from it.

Photos are few, so they are cross-validated by group, and the heads of all folds then work together. Scenes are plenty,
and bring a validation split.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from countlens.analyses.repair.methods.counter.calibration import HeldOut, calibrate, decide, with_class
from countlens.analyses.repair.methods.counter.examples import UNFLIPPED, Example, TrainingSet
from countlens.analyses.repair.methods.counter.fitting import Encoded
from countlens.analyses.repair.methods.counter.stamps import HeldOutCount
from countlens.models.counter.finder import Found, Sighting
from countlens.models.counter.head import Head
from countlens.models.counter.settings import Calibration

N_FOLDS = 4


class Fold(NamedTuple):
    train: list[Encoded]
    held_out: list[Encoded]

    def halved(self) -> "Fold":
        """With every second group to learn from."""
        kept = set(_groups(self.train)[::2])
        return Fold([image for image in self.train if image.example.group in kept], self.held_out)

    def sightings(self, head: Head) -> list[HeldOut]:
        return [HeldOut(image.example, Sighting.of([head], image.features)) for image in self.held_out]


def folds_of(images: Sequence[Encoded], data: TrainingSet) -> list[Fold]:
    """A flipped copy is learned from together with its original, and never held out."""

    def fold(is_held_out: Callable[[Example], bool]) -> Fold:
        train = [image for image in images if not is_held_out(image.example)]
        held_out = [image for image in images if is_held_out(image.example) and image.example.flip == UNFLIPPED]
        return Fold(train, held_out)

    if data.is_drawn:
        return [fold(lambda example: example.split == "validation")]
    groups = _groups(images)
    shares = [set(groups[start::N_FOLDS]) for start in range(min(N_FOLDS, len(groups)))]
    return [fold(lambda example, share=share: example.group in share) for share in shares]  # type: ignore[misc]


def _groups(images: Sequence[Encoded]) -> list[str]:
    return list(dict.fromkeys(image.example.group for image in images))


def found_in_turn(by_fold: Sequence[Sequence[HeldOut]], class_index: int) -> list[Found]:
    """What is found in each held-out image in which the class is known, with a threshold from the other folds."""
    found = []
    for own in by_fold:
        others = [one for fold in by_fold if fold is not own for one in fold]
        decision = decide(others, class_index)
        found += [sighting.find(class_index, decision) for _, sighting in with_class(own, class_index)]
    return found


def cross_validate(
    folds: Sequence[Fold],
    by_fold: Sequence[Sequence[HeldOut]],
    by_halved_fold: Sequence[Sequence[HeldOut]],
    class_index: int,
    label: str,
) -> tuple[list[HeldOutCount], Calibration | None]:
    """A class's counts in all the photos, and what they say about the next count."""
    examples, constants = [], []
    for fold, held_out in zip(folds, by_fold, strict=True):
        known = [example for example, _ in with_class(held_out, class_index)]
        examples += known
        constants += [_median_count(fold.train, class_index)] * len(known)
    found = found_in_turn(by_fold, class_index)
    found_with_half = found_in_turn(by_halved_fold, class_index)

    group_numbers = {group: number for number, group in enumerate(dict.fromkeys(one.group for one in examples))}
    rows = []
    for example, constant, whole, half in zip(examples, constants, found, found_with_half, strict=True):
        counts = {"truth": len(example.boxes[class_index]), "count": len(whole.points), "with_half": len(half.points)}
        rows.append(HeldOutCount(label=label, group=group_numbers[example.group], constant=constant, **counts))
    calibration = calibrate(
        truths=np.array([row.truth for row in rows], float),
        counts=np.array([row.count for row in rows], float),
        close_calls=np.array([one.close_calls for one in found]),
        n_groups=len(group_numbers),
    )
    return rows, calibration


def _median_count(images: Sequence[Encoded], class_index: int) -> int:
    counts = [len(image.example.boxes[class_index]) for image in images if class_index in image.example.boxes]
    return round(np.median(counts)) if counts else 0
