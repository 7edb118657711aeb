"""The total over a folder of photos, from a model's counts and a random sample that was counted by hand.

A model that misses one object in ten misses a tenth of the total, however many photos there are. The estimate corrects
that with the sample's ratio of errors to counts. The interval is a Bayesian bootstrap of that ratio.

Twenty photos often miss the few in which most of the error lies, and a plain bootstrap is then far too narrow. So each
end of the interval is computed as if one more photo had been checked, and had turned out badly in that direction. For
errors of 0 or 1 this gives the Clopper-Pearson interval. The constants below, which say how badly, were chosen by
simulation.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_TAIL = 0.025
_DRAWS = 4000
_TIMES_THE_WORST = 1.5  # The added photo's error, beside the worst one of the sample
_MORE_IF_TOO_LOW = 2  # Added to that at most. A model that counts far too few can't tell which photos are the fullest.
_LEAST_SHARE = 0.25  # Its least error, as a share of its count
_SHARE_BEYOND_SAMPLE = 0.5  # The same for the part of its count by which it is fuller than the sample's photos
_OVERLOOKED = 4  # The objects that it may hide from a model that the sample has never seen find one


class Checked(NamedTuple):
    """The model's count of a photo, and the true one."""

    predicted: int
    true: int


class Total(NamedTuple):
    """An estimate, and its 95% interval."""

    estimate: int
    low: int
    high: int


def estimate_total(
    sample: Sequence[Checked], unchecked: Sequence[int], picked: Sequence[Checked] = (), learned: Sequence[int] = ()
) -> Total:
    """The true total of four separate sets of photos.

    `sample` was drawn at random from itself, `unchecked` and `picked` together. `unchecked` has the model's counts of
    the photos that nobody has counted. `picked` were counted by hand too, but not chosen at random, so their errors
    say nothing about the others. `learned` has the counts of unchecked photos that the model was trained on. Its bias
    on those is taken to lie between none and that on the others.
    """
    known = sum(photo.true for photo in [*sample, *picked])
    plain_sum = known + sum(unchecked) + sum(learned)
    if not unchecked and not learned:
        return Total(known, known, known)

    sizes, errors = _sizes_and_errors(sample)
    estimate = low = high = float(plain_sum)
    if unchecked:
        rest = np.array(unchecked) + 1.0
        ends = list(_errors_in(rest, sizes, errors))
        if like_the_rest := _without_likely_picks(sample, picked, len(unchecked)):
            ends += _errors_in(rest, *_sizes_and_errors(like_the_rest))
        estimate += rest.sum() * errors.sum() / sizes.sum()
        low += min(ends)
        high += max(ends)
    if learned:
        least, most = _errors_in(np.array(learned) + 1.0, sizes, errors)
        low += min(least, 0)
        high += max(most, 0)
    return Total(max(round(estimate), known), max(math.floor(low), known), max(math.ceil(high), known))


def _sizes_and_errors(photos: Sequence[Checked]) -> tuple[Floats, Floats]:
    """A photo's size is the model's count plus one, so that a photo in which it finds nothing can be wrong too."""
    predicted, true = np.array(photos, dtype=float).T
    return predicted + 1, true - predicted


def _errors_in(rest: Floats, sizes: Floats, errors: Floats) -> tuple[float, float]:
    """The interval for the summed error of the photos whose sizes are `rest`, from the sample's sizes and errors."""
    ratio = errors.sum() / sizes.sum()
    added_size = _typical(rest)
    deviations = (errors - ratio * sizes) * np.sqrt(added_size / sizes)  # Scaled to a photo of that size
    least = max(1, _LEAST_SHARE * added_size + _SHARE_BEYOND_SAMPLE * max(added_size - _typical(sizes), 0))
    n_found = int(np.sum((sizes > 1) & (sizes + errors > 1)))
    below = max(-_TIMES_THE_WORST * deviations.min(), least)
    times_the_worst = _TIMES_THE_WORST + np.clip(2 * ratio, 0, _MORE_IF_TOO_LOW)
    above = max(times_the_worst * deviations.max(), least, _OVERLOOKED / (1 + n_found))

    all_sizes = np.append(sizes, added_size)
    with_low = np.append(errors, max(ratio * added_size - below, -added_size))
    with_high = np.append(errors, ratio * added_size + above)
    low = _ratio_quantile(with_low, all_sizes, _TAIL, len(rest))
    high = _ratio_quantile(with_high, all_sizes, 1 - _TAIL, len(rest))
    return low * rest.sum(), high * rest.sum()


def _typical(sizes: Floats) -> float:
    """The size of the photo in which the average object lies."""
    return float(np.sum(sizes**2) / np.sum(sizes))


def _ratio_quantile(errors: Floats, sizes: Floats, level: float, n_rest: int) -> float:
    """Of the ratio of errors to sizes in `n_rest` further photos. A few of them vary more than an endless supply."""
    weights = _bootstrap_weights(len(sizes))
    centre = errors.sum() / sizes.sum()
    quantile = np.quantile((weights @ errors) / (weights @ sizes), level)
    return float(centre + (quantile - centre) * math.sqrt(1 + len(sizes) / n_rest))


@lru_cache(maxsize=8)
def _bootstrap_weights(n_photos: int) -> Floats:
    """[draws, photos]. They are seeded, so the same counts always give the same interval."""
    return np.random.default_rng(0).dirichlet(np.ones(n_photos), _DRAWS)


def _without_likely_picks(sample: Sequence[Checked], picked: Sequence[Checked], n_unchecked: int) -> list[Checked]:
    """The sample without the photos that might have been picked, had they not been in it. Empty if there are none.

    Someone who checks all doubtful photos leaves only easy ones unchecked, while the sample still has both kinds.
    Which of its photos are of the picked kind is not known, so those go whose errors lie furthest in that direction.
    """
    expected = len(sample) * len(picked) / (len(picked) + n_unchecked)
    n_likely = round(expected + 2 * math.sqrt(expected))
    if not n_likely:
        return []
    picked_are_higher = np.mean(_sizes_and_errors(picked)[1]) > np.mean(_sizes_and_errors(sample)[1])
    by_error = sorted(sample, key=lambda photo: photo.true - photo.predicted, reverse=not picked_are_higher)
    return by_error[: max(len(sample) - n_likely, math.ceil(len(sample) / 4))]
