"""What is learned from images that a head was not trained on: which peaks are objects, and how wrong a count may be."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d
from scipy.optimize import nnls

from countlens.analyses.repair.methods.counter.examples import Example, TrainingSet
from countlens.analyses.repair.methods.counter.stamps import HeldOutCount
from countlens.models.counter.finder import Sighting
from countlens.models.counter.settings import Calibration, Decision, spread
from countlens.scoring.points import Floats, n_matched

COVERAGE = 0.9
_FEWEST_GROUPS = 9  # With fewer, even the largest error is exceeded more than one time in ten.

_THRESHOLDS = np.arange(6, 91) / 100
_SMOOTHING = 9  # The errors of so many neighbouring thresholds are averaged, so that no lucky one is chosen.
_SPACINGS = (0.5, 0.35, 0.65, 0.2, 0.8)
_UNTESTED = Decision(threshold=0.4, spacing=0.5)


class HeldOut(NamedTuple):
    """An image, and what a head that never saw it finds there."""

    example: Example
    sighting: Sighting


def with_class(held_out: Sequence[HeldOut], class_index: int) -> list[HeldOut]:
    """Those in which the class's objects are known."""
    return [one for one in held_out if class_index in one.example.boxes]


def decide(held_out: Sequence[HeldOut], class_index: int) -> Decision:
    """For each spacing, the threshold with the best counts. Of these, the one whose points are the best."""
    known = with_class(held_out, class_index)
    if not known:
        return _UNTESTED
    decisions = [Decision(threshold=_threshold(known, class_index, spacing), spacing=spacing) for spacing in _SPACINGS]
    return max(decisions, key=lambda decision: tally(known, class_index, decision).f1)


def _threshold(known: Sequence[HeldOut], class_index: int, spacing: float) -> float:
    """The loss is the mean error plus the bias, since a bias doesn't cancel in a total."""
    errors = []
    for example, sighting in known:
        scores = sighting.distinct_peaks(class_index, spacing).scores
        counts = (scores[:, None] >= _THRESHOLDS).sum(0)
        errors.append(counts - len(example.boxes[class_index]))
    by_threshold = np.array(errors, float)  # [images, thresholds]
    losses = np.abs(by_threshold).mean(0) + np.abs(by_threshold.mean(0))
    smoothed = uniform_filter1d(losses, _SMOOTHING, mode="nearest")
    best = np.flatnonzero(smoothed <= smoothed.min() + 1e-9)
    return float(_THRESHOLDS[best[len(best) // 2]])


class Tally(NamedTuple):
    matched: int
    found: int
    true: int

    @property
    def f1(self) -> float:
        return 2 * self.matched / max(self.found + self.true, 1)


def tally(known: Sequence[HeldOut], class_index: int, decision: Decision, n_colors: int = 0) -> Tally:
    """How many found points lie on true objects. With `n_colors`, they must also be of the right colour and shape."""
    matched = found = true = 0
    for example, sighting in known:
        objects = sighting.find(class_index, decision)
        boxes = example.boxes[class_index]
        found += len(objects.points)
        true += len(boxes)
        if not n_colors:
            matched += n_matched(objects.points, boxes)
            continue
        kinds = sighting.kinds(objects.cells, n_colors)
        for kind in np.unique(kinds, axis=0):
            matched += n_matched(objects.points[(kinds == kind).all(1)], boxes[(example.kinds == kind).all(1)])
    return Tally(matched, found, true)


def quality(held_out: Sequence[HeldOut], data: TrainingSet) -> float:
    """The points' F1, from 0 to 1. A class weighs by the root of its number of objects, so a rare one still counts."""
    scores, weights = [], []
    for index in range(len(data.classes)):
        counts = tally(with_class(held_out, index), index, decide(held_out, index), len(data.colors))
        scores.append(counts.f1)
        weights.append(math.sqrt(counts.true))
    return float(np.average(scores, weights=weights)) if any(weights) else 0


def calibrate(held_out: Sequence[HeldOutCount], close_calls: Sequence[float]) -> Calibration | None:
    """Split conformal prediction, with each error scaled by the one to expect. None if there are too few groups.

    Counts of 0 are ranked apart from the others. For a rare class they are most, and would else hide all errors.
    """
    groups = np.array([row.group for row in held_out])
    truths = np.array([row.truth for row in held_out], float)
    counts = np.array([row.count for row in held_out], float)
    if len(set(groups[(truths > 0) | (counts > 0)])) < _FEWEST_GROUPS:
        return None
    errors = np.abs(counts - truths)
    predictors = np.stack([np.ones_like(counts), counts, close_calls], 1)
    weights = _fit_errors(predictors, errors)
    # A photo's own error must not have shaped the doubt by which it is scaled.
    doubts = np.empty_like(errors)
    folds = np.arange(len(errors)) % 10
    for fold in np.unique(folds):
        others_weights = _fit_errors(predictors[folds != fold], errors[folds != fold])
        doubts[folds == fold] = predictors[folds == fold] @ others_weights
    scaled_errors = errors / np.array([spread(doubt) for doubt in doubts])
    return Calibration(
        base_error=weights[0],
        error_per_object=weights[1],
        error_per_close_call=weights[2],
        margin=_margin(scaled_errors[counts > 0], groups[counts > 0]),
        margin_at_zero=_margin(scaled_errors[counts == 0], groups[counts == 0]),
        high_doubt=np.quantile(predictors @ weights, 0.9),
    )


def _margin(scaled_errors: Floats, groups: NDArray[np.int64]) -> float | None:
    if len(set(groups)) < _FEWEST_GROUPS:
        return None
    rank = math.ceil((len(scaled_errors) + 1) * COVERAGE - 1e-9)
    return float(np.sort(scaled_errors)[rank - 1])


def _fit_errors(predictors: Floats, errors: Floats) -> Floats:
    """Least squares with no negative weight. Fuller photos have noisier errors, and weigh less."""
    noise = np.sqrt(predictors[:, 1] + 1)
    weights: Floats = nnls(predictors / noise[:, None], errors / noise)[0]
    return weights
