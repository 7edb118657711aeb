import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

from countlens.scoring.points import n_matched, with_sizes


def test_two_points_on_one_object_match_once_and_a_point_beside_it_never():
    boxes = np.array([[0, 0, 2, 2], [5, 5, 7, 7]], float)
    assert n_matched(np.array([[1, 1], [1.5, 1], [3, 3]]), boxes) == 1
    assert n_matched(np.empty((0, 2)), boxes) == 0


@given(st.integers(0, 1000))
def test_overlapping_boxes_get_the_best_assignment(seed):
    rng = np.random.default_rng(seed)
    points, corners = rng.random((7, 2)), 0.6 * rng.random((6, 2))
    inside = np.array([[all(corner <= point) and all(point <= corner + 0.4) for corner in corners] for point in points])
    best = inside[linear_sum_assignment(inside, maximize=True)].sum()
    assert n_matched(points, np.hstack([corners, corners + 0.4])) == best


def test_a_labelled_point_becomes_a_square_as_wide_as_the_gap_to_its_neighbour():
    points = np.array([[10, 10, 10, 10], [16, 10, 16, 10], [90, 90, 90, 90]], float)
    assert with_sizes(points, 100).tolist() == [[7, 7, 13, 13], [13, 7, 19, 13], [87, 87, 93, 93]]
    assert with_sizes(points[:1], 100).tolist() == [[5, 5, 15, 15]]
