"""Training a finder's heads so that each image is also seen by one that didn't learn from it.

Photos are few, so they are cross-validated by group, and the heads of all folds then work together. Scenes are plenty,
and bring a validation split.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from countlens.analyses.repair.methods.counter.calibration import HeldOut, calibrate, decide
from countlens.analyses.repair.methods.counter.examples import UNFLIPPED, Example, TrainingSet
from countlens.analyses.repair.methods.counter.fitting import Encoded
from countlens.analyses.repair.methods.counter.stamps import HeldOutCount
from countlens.models.counter.finder import Sighting
from countlens.models.counter.head import Head
from countlens.models.counter.peaks import WEAKEST
from countlens.models.counter.settings import Calibration, Decision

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


def joint_decisions(heads: Sequence[Head], images: Sequence[Encoded], decisions: Sequence[Decision]) -> list[Decision]:
    """From each class's decision for a single head to the one for the mean of all the heads' maps.

    Averaging lowers a peak on whose exact place the heads disagree. So the threshold moves until the heads together
    find as many objects in the images as one of them does on average.
    """
    alone = np.zeros(len(decisions))
    joint_scores: list[list[float]] = [[] for _ in decisions]
    for image in images:
        singles = [Sighting.of([head], image.features) for head in heads]
        joint = Sighting.of(heads, image.features)
        for index, decision in enumerate(decisions):
            alone[index] += np.mean([len(single.find(index, decision).points) for single in singles])
            joint_scores[index] += joint.distinct_peaks(index, decision.spacing).scores.tolist()

    moved = []
    for decision, scores, n_wanted in zip(decisions, joint_scores, alone.round().astype(int), strict=True):
        descending = [1.0, *sorted(scores, reverse=True), *[WEAKEST] * (n_wanted + 1)]
        # Any threshold between these two gives that number. The one nearest to the validated one is taken.
        last_kept, first_dropped = descending[n_wanted], descending[n_wanted + 1]
        threshold = min(max(decision.threshold, first_dropped + 1e-4), last_kept)
        moved.append(Decision(threshold=threshold, spacing=decision.spacing))
    return moved


class FoldResult(NamedTuple):
    """What two heads find in a fold's held-out images: that of its training images, and that of half of them."""

    fold: Fold
    held_out: list[HeldOut]
    with_half: list[HeldOut]


def cross_validate(
    results: Sequence[FoldResult], class_index: int, label: str
) -> tuple[list[HeldOutCount], Calibration | None]:
    """A class's counts in all photos, each with a threshold from the other folds, and what they say of the next."""
    rows, close_calls = [], []
    group_numbers: dict[str, int] = {}
    for result in results:
        others = [other for other in results if other is not result]
        decision = decide([one for other in others for one in other.held_out], class_index)
        decision_with_half = decide([one for other in others for one in other.with_half], class_index)
        constant = _median_count(result.fold.train, class_index)
        for (example, sighting), (_, sighting_with_half) in zip(result.held_out, result.with_half, strict=True):
            if class_index not in example.boxes:
                continue
            found = sighting.find(class_index, decision)
            row = HeldOutCount(
                label=label,
                group=group_numbers.setdefault(example.group, len(group_numbers)),
                truth=len(example.boxes[class_index]),
                count=len(found.points),
                with_half=len(sighting_with_half.find(class_index, decision_with_half).points),
                constant=constant,
            )
            rows.append(row)
            close_calls.append(found.close_calls)
    return rows, calibrate(rows, close_calls)


def _median_count(images: Sequence[Encoded], class_index: int) -> int:
    counts = [len(image.example.boxes[class_index]) for image in images if class_index in image.example.boxes]
    return round(np.median(counts)) if counts else 0
