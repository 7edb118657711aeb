"""From a map of centres to the points of single objects."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.spatial import KDTree
from torch import Tensor
from torch.nn import functional

WEAKEST = 0.05  # No threshold is lower than this.


class Peaks(NamedTuple):
    """The local maxima of one class's map, the strongest first."""

    cells: NDArray[np.int64]  # [peaks, 2], the row and the column
    scores: NDArray[np.float32]  # From 0 to 1
    sizes: NDArray[np.float32]  # The side of the object, in cells

    def where(self, chosen: NDArray[np.bool_]) -> "Peaks":
        return Peaks(self.cells[chosen], self.scores[chosen], self.sizes[chosen])


def find_peaks(scores: Tensor, log_sizes: Tensor) -> Peaks:
    """Both maps are [rows, columns]."""
    highest_around = functional.max_pool2d(scores[None], 3, stride=1, padding=1)[0]
    is_peak = (scores == highest_around) & (scores >= WEAKEST)
    order = torch.argsort(scores[is_peak], descending=True, stable=True)
    cells = is_peak.nonzero()[order]
    return Peaks(cells.numpy(), scores[is_peak][order].numpy(), log_sizes[is_peak][order].exp().numpy())


def one_for_each_object(peaks: Peaks, spacing: float) -> Peaks:
    """Drop each peak that is nearer to a stronger one than `spacing` times the side of that one's object.

    Neighbouring cells with equal scores are both local maxima, so one of those always goes.
    """
    is_kept = np.ones(len(peaks.scores), bool)
    radii = np.maximum(spacing * peaks.sizes, 1.5)
    tree = KDTree(peaks.cells)
    for index, cell in enumerate(peaks.cells):
        if is_kept[index]:
            neighbours = np.array(tree.query_ball_point(cell, radii[index]))
            is_kept[neighbours[neighbours > index]] = False
    return peaks.where(is_kept)
