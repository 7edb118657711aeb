"""Which of a model's points lie on true objects.

Points are [n, 2] with x and y, and boxes [n, 4] with left, top, right and bottom, both in the same unit.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching
from scipy.spatial import KDTree

Floats = NDArray[np.float64]

_LARGEST_SIDE = 0.1  # Of the box around a labelled point, as a share of the image's longer side
_SMALLEST_SIDE = 0.005


def centres(boxes: Floats) -> Floats:
    return (boxes[:, :2] + boxes[:, 2:]) / 2


def with_sizes(boxes: Floats, longer_side: float = 1) -> Floats:
    """Turn each labelled point, which is a box of no size, into a square.

    Its side is the distance to the nearest neighbour, but no more than is usual in this image.
    """
    boxes = np.concatenate([np.minimum(boxes[:, :2], boxes[:, 2:]), np.maximum(boxes[:, :2], boxes[:, 2:])], 1)
    is_point = (boxes[:, :2] == boxes[:, 2:]).any(1)
    if not is_point.any():
        return boxes
    middles = centres(boxes)
    distances, _ = KDTree(middles).query(middles, k=[2])  # [n, 1]; infinite for an only object
    sides = np.minimum(distances, np.median(distances)).clip(_SMALLEST_SIDE * longer_side, _LARGEST_SIDE * longer_side)
    squares = np.concatenate([middles - sides / 2, middles + sides / 2], 1)
    return np.where(is_point[:, None], squares, boxes)


def n_matched(points: Floats, boxes: Floats) -> int:
    """The most points that can each be given a box of their own that they lie in."""
    if not len(points) or not len(boxes):
        return 0
    is_inside = ((points[:, None] >= boxes[:, :2]) & (points[:, None] <= boxes[:, 2:])).all(2)  # [points, boxes]
    box_of_point = maximum_bipartite_matching(csr_array(is_inside), perm_type="column")
    return int((box_of_point >= 0).sum())
