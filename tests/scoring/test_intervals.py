import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.proportion import proportion_confint

from countlens.scoring import intervals


@pytest.mark.parametrize("n_groups", [4, 12, 81])
def test_intervals_cover_about_95_percent_on_clustered_data(n_groups):
    """Groups differ in how easy they are and in how much they gain. The truths are 40% and 15 points."""
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(n_groups), 36)
    covered = []
    for _ in range(300):
        easy = rng.beta(4, 6, n_groups)
        before = rng.random(len(groups)) < easy[groups]
        after = rng.random(len(groups)) < (easy + (1 - easy) * rng.beta(2, 6, n_groups))[groups]
        accuracy, gain = (
            intervals.accuracy(before, groups),
            intervals.difference(after, groups, before, groups, test=False),
        )
        naive = proportion_confint(before.sum(), len(before), method="wilson")
        covered.append(
            [accuracy.ci_low <= 40 <= accuracy.ci_high, gain.ci_low <= 15 <= gain.ci_high, naive[0] <= 0.4 <= naive[1]]
        )
    of_accuracy, of_gain, ignoring_groups = np.mean(covered, 0)
    print(f"{n_groups} groups: {of_accuracy:.3f} {of_gain:.3f} {ignoring_groups:.3f}")
    assert 0.92 <= of_accuracy <= 0.98
    assert 0.92 <= of_gain <= 0.98
    assert ignoring_groups < 0.8


def test_independent_samples_get_wilsons_interval():
    correct = np.arange(400) < 120
    expected = 100 * np.array(proportion_confint(120, 400, method="wilson"))
    assert intervals.accuracy(correct, np.arange(400))[1:] == pytest.approx(expected, abs=0.2)


@pytest.mark.parametrize("right", [True, False])
def test_at_0_and_100_percent_each_group_counts_as_one(right):
    groups = np.arange(144) % 4
    expected = 100 * np.array(proportion_confint(4 * right, 4, method="wilson"))
    assert intervals.accuracy([right] * 144, groups)[1:] == pytest.approx(expected, abs=1e-6)
    same = intervals.difference([right] * 144, groups, [right] * 144, groups)
    assert same.ci_high == pytest.approx(expected[1] - expected[0])


def test_one_group_or_a_constant_change_has_no_interval():
    assert np.isnan(intervals.accuracy([True, False], [0, 0]).ci_low)
    assert np.isnan(intervals.difference([2.0, 2.0], [0, 1], [1.0, 1.0], [0, 1]).ci_low)


@given(st.integers(0, 30), st.integers(0, 30))
def test_with_one_sample_a_group_the_test_is_mcnemars(won, lost):
    first, second = [True] * won + [False] * lost + [True] * 5, [False] * won + [True] * lost + [True] * 5
    groups = np.arange(len(first))
    expected = mcnemar([[5, won], [lost, 0]], exact=True).pvalue
    assert intervals.difference(first, groups, second, groups).p_value == pytest.approx(expected)


@pytest.mark.parametrize("n_groups", [9, 17])
def test_with_groups_it_is_a_paired_permutation_test(n_groups):
    rng = np.random.default_rng(1)
    first, second = rng.random((n_groups, 20)) < 0.5, rng.random((n_groups, 20)) < 0.42
    groups = np.repeat(np.arange(n_groups), 20)
    expected = stats.permutation_test(
        [first.sum(1) - second.sum(1)], np.sum, permutation_type="samples", n_resamples=np.inf
    )
    assert intervals.difference(first.ravel(), groups, second.ravel(), groups).p_value == pytest.approx(
        expected.pvalue, abs=0.005
    )


def test_a_ratio_has_fiellers_interval():
    """Its ends are the ratios at which a t-test of numerator - ratio x denominator gives exactly 5%."""
    top, bottom = np.array([1, 2, 2.5, 0.5, 3]), np.array([3, 4, 4.5, 2, 4])
    value, low, high = intervals.ratio(np.repeat(top / 2, 2), np.repeat(bottom / 2, 2), np.repeat(range(5), 2))
    assert value == pytest.approx(9 / 17.5) and low < value < high
    assert [stats.ttest_1samp(top - end * bottom, 0).pvalue for end in (low, high)] == pytest.approx([0.05, 0.05])
    assert intervals.ratio(top, bottom - 3, range(5))[1:] == (-np.inf, np.inf)
