import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from statsmodels.stats.multitest import multipletests

from countlens.scoring.certainty import groups_needed, holm


def test_the_smallest_p_value_is_multiplied_most_and_their_order_is_kept():
    # By hand: 0.005 x 4, 0.01 x 3, 0.03 x 2, and 0.04 x 1, which is raised to the one before it.
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])


def test_a_test_that_could_not_be_made_is_not_counted():
    assert holm([0.01, math.nan, 0.6]) == pytest.approx([0.02, math.nan, 0.6], nan_ok=True)
    assert holm([]) == []


@settings(max_examples=5)
@given(st.lists(st.floats(0, 1), min_size=2, max_size=12))
def test_it_agrees_with_statsmodels(p_values):
    assert holm(p_values) == pytest.approx(list(multipletests(p_values, method="holm")[1]))


def test_more_tests_need_more_groups():
    # 6 x 2 / 2^8 is 0.047, and 7 x 2 / 2^8 is 0.055.
    assert [groups_needed(n_tests) for n_tests in (1, 2, 6, 7)] == [6, 7, 8, 9]
