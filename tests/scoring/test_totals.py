"""The total of a folder: hand calculations, and seeded simulations of its interval's coverage."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import beta

from benchmarks.coverage import coverage
from countlens.scoring.totals import Checked, estimate_total

DRAWS = 300
FOLDERS = {
    "even": lambda random: random.poisson(16, 120),
    "skewed": lambda random: random.lognormal(3, 1, 300).round(),
    "small": lambda random: random.lognormal(3, 0.8, 40).round(),
    "rare": lambda random: (random.random(400) < 0.1) * random.geometric(0.3, 400),
}
MODELS = {
    "a fifth too low": lambda true, random: true * random.normal(0.8, 0.12, len(true)),
    "worse in crowds": lambda true, random: true / (1 + true / 400) + random.normal(0, 0.3 * np.sqrt(true)),
    "mostly exact": lambda true, random: true - (random.random(len(true)) < 0.07),
    "stops at ten": lambda true, random: np.minimum(true, 10) * random.normal(1, 0.25, len(true)),
}


def simulated(folder, model):
    random = np.random.default_rng(1)
    true = FOLDERS[folder](random).astype(int)
    return true, MODELS[model](true, random).round().clip(0).astype(int)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("folder", FOLDERS)
def test_twenty_checked_photos_give_an_interval_that_covers(folder, model):
    assert coverage(*simulated(folder, model), draws=DRAWS).covered >= 93


def test_the_sample_removes_the_bias_and_the_model_narrows_the_interval():
    true, predicted = simulated("skewed", "a fifth too low")
    result = coverage(true, predicted, draws=DRAWS)
    by_hand_alone = 100 * 2.09 * true.std() / np.sqrt(20) / true.mean()  # Student's t
    assert result.plain_sum_error < -15 and result.estimate_error < 4
    assert result.half_width < by_hand_alone / 2.5


def test_the_estimate_scales_the_samples_errors():
    # One object is missed for each 9 + 1, and the unchecked photos have 10 * (19 + 1).
    assert estimate_total([Checked(9, 10)] * 20, [19] * 10).estimate == 200 + 190 + 20


def test_twenty_exact_counts_leave_the_clopper_pearson_doubt():
    total = estimate_total([Checked(1, 1)] * 20, [1] * 10_000)
    may_be_wrong = 10_000 * beta.ppf(0.975, 1, 20)
    assert total.estimate == 10_020
    assert total.high - total.estimate == pytest.approx(may_be_wrong, rel=0.08)
    assert total.estimate - total.low == pytest.approx(may_be_wrong, rel=0.08)


def test_a_picked_photo_adds_its_true_count_and_says_nothing_of_the_bias():
    sample, unchecked = [Checked(9, 10), Checked(5, 5)] * 10, [7] * 500
    without = estimate_total(sample, unchecked)
    assert estimate_total(sample, unchecked, [Checked(3, 400)]) == tuple(value + 400 for value in without)


def test_it_covers_when_every_bad_photo_is_picked_as_well():
    random = np.random.default_rng(2)
    photos = [Checked(20, 35)] * 35 + [Checked(20, 20)] * 65
    covered = 0
    for _ in range(DRAWS):
        shuffled = [photos[index] for index in random.permutation(100)]
        picked = [photo for photo in shuffled[20:] if photo.true == 35]
        total = estimate_total(shuffled[:20], [20] * (80 - len(picked)), picked)
        covered += total.low <= 35 * 35 + 65 * 20 <= total.high
    assert covered >= 0.93 * DRAWS


def test_photos_that_were_trained_on_may_have_no_bias_or_all_of_it():
    total = estimate_total([Checked(19, 29)] * 20, [19] * 20, learned=[19] * 100)
    assert total.low <= total.estimate == 40 * 29 + 100 * 19
    assert total.high >= 140 * 29


counts = st.integers(0, 5000)
checked = st.builds(Checked, counts, counts)


@given(st.lists(checked, min_size=20, max_size=24), st.lists(counts), st.lists(checked), st.lists(counts))
def test_the_interval_holds_the_estimate_and_is_a_point_only_if_all_is_checked(sample, unchecked, picked, learned):
    total = estimate_total(sample, unchecked, picked, learned)
    assert sum(photo.true for photo in sample + picked) <= total.low <= total.estimate <= total.high
    assert (total.low == total.high) == (not unchecked and not learned)
