"""The maps that a head should draw for an image, and how far its own are from them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from countlens.analyses.repair.methods.counter.examples import Example
from countlens.models.counter.head import Maps
from countlens.scoring.points import Floats, centres

_SPREAD = 0.15  # Of the Gaussian at an object, as a share of its side
_LEAST_SPREAD = 1.0  # In cells
_NEAR = 0.3  # Sizes and words are taught where the Gaussian is at least this high.
_BALANCE = 0.6  # 1 would give each class the same weight in all, and 0 each cell.
_MOST_WEIGHT = 30
_SIZE_WEIGHT = 0.1
_WORD_WEIGHT = 0.3


class Targets(NamedTuple):
    """Training holds those of all its images, so only a class with objects has maps, and in half precision."""

    classes: Tensor  # [classes with objects], their numbers
    absent: Tensor  # The numbers of the classes that are known to have none
    heat: Tensor  # [classes with objects, rows, columns], 1 in the cell of each object's centre and falling around it
    log_sizes: Tensor  # Likewise, of the object that is hottest here
    kinds: Tensor  # [2, rows, columns], that object's colour and shape; [0, rows, columns] for photos

    def cut(self, rows: slice, columns: slice, device: torch.device) -> "Targets":
        heat, log_sizes = (one[:, rows, columns].to(device, torch.float32) for one in (self.heat, self.log_sizes))
        kinds = self.kinds[:, rows, columns].to(device, torch.int64)
        return Targets(self.classes.to(device), self.absent.to(device), heat, log_sizes, kinds)


def targets_of(example: Example, rows: int, columns: int) -> Targets:
    """`rows` and `columns` are those of the maps."""
    present = [index for index, boxes in example.boxes.items() if len(boxes)]
    absent = [index for index in example.boxes if index not in present]
    heat, log_sizes = np.zeros((2, len(present), rows, columns), np.float16)
    kinds = np.empty((0, rows, columns), np.int8)
    for position, index in enumerate(present):
        in_cells = example.boxes[index] * (columns, rows, columns, rows)
        sides = np.sqrt((in_cells[:, 2:] - in_cells[:, :2]).prod(1)).clip(min=0.5)
        heat[position], owner = _gaussians(centres(in_cells), sides, rows, columns)
        log_sizes[position] = np.log([*sides, 1])[owner]
        if len(example.kinds):
            kinds = example.kinds[owner].transpose(2, 0, 1).astype(np.int8)
    return Targets(
        classes=torch.tensor(present, dtype=torch.int64),
        absent=torch.tensor(absent, dtype=torch.int64),
        heat=torch.tensor(heat),
        log_sizes=torch.tensor(log_sizes),
        kinds=torch.tensor(kinds),
    )


def _gaussians(middles: Floats, sides: Floats, rows: int, columns: int) -> tuple[Floats, np.ndarray]:
    """In each cell, the highest of the objects' Gaussians, and whose that is. Far from all objects it is -1."""
    heat = np.zeros((rows, columns))
    owner = np.full((rows, columns), -1)
    for index, ((x, y), side) in enumerate(zip(middles, sides, strict=True)):
        spread = max(_SPREAD * side, _LEAST_SPREAD)
        down, along_rows = _profile(y, spread, rows)
        across, along_columns = _profile(x, spread, columns)
        bump = np.outer(along_rows, along_columns)
        owner[down, across][bump > heat[down, across]] = index
        heat[down, across] = np.maximum(heat[down, across], bump)
    return heat, owner


def _profile(middle: float, spread: float, n_cells: int) -> tuple[slice, Floats]:
    """A Gaussian along one axis, with 1 in its highest cell, and the cells that it covers."""
    middle = min(max(middle, 0), n_cells)
    start = max(int(middle - 3 * spread), 0)
    stop = min(int(middle + 3 * spread) + 1, n_cells)
    values = np.exp(-0.5 * ((np.arange(start, stop) + 0.5 - middle) / spread) ** 2)
    return slice(start, stop), values / values.max()


def balanced_weights(all_targets: Sequence[Targets], n_classes: int) -> Tensor:
    """A weight for each class. One whose objects are few or small would else be lost among the others."""
    heat = torch.ones(n_classes)
    for targets in all_targets:
        heat[targets.classes] += targets.heat.sum((1, 2), dtype=torch.float32)
    return ((heat.max() / heat) ** _BALANCE).clamp_max(_MOST_WEIGHT)


def loss_of(maps: Maps, targets: Targets, class_weights: Tensor, n_colors: int) -> Tensor:
    """A sum over the cells. Centres are taught everywhere, and all else only near an object."""
    of_absent = maps.centres[targets.absent]
    loss = _centre_losses(maps.centres[targets.classes], targets.heat) @ class_weights[targets.classes]
    loss = loss + _centre_losses(of_absent, torch.zeros_like(of_absent)) @ class_weights[targets.absent]

    # A large object has more near cells than a small one, and should not count for as much more.
    is_near = targets.heat >= _NEAR
    spreads = (_SPREAD * targets.log_sizes.exp()).clamp_min(_LEAST_SPREAD)
    near_weights = (targets.heat * _LEAST_SPREAD / spreads)[is_near]
    size_errors = (maps.log_sizes[targets.classes] - targets.log_sizes)[is_near].abs()
    loss = loss + _SIZE_WEIGHT * (near_weights * size_errors).sum()
    if len(targets.kinds):
        words = maps.words[:, is_near[0]].T  # [near cells, words]
        colors, shapes = targets.kinds[:, is_near[0]]
        word_errors = functional.cross_entropy(words[:, :n_colors], colors, reduction="none")
        word_errors = word_errors + functional.cross_entropy(words[:, n_colors:], shapes, reduction="none")
        loss = loss + _WORD_WEIGHT * (near_weights * word_errors).sum()
    return loss


def _centre_losses(logits: Tensor, heat: Tensor) -> Tensor:
    """[classes]. The many cells that are nearly right already weigh little, or they would drown out the others."""
    cross_entropy = functional.binary_cross_entropy_with_logits(logits, heat, reduction="none")
    focus = 4 * (logits.sigmoid() - heat) ** 2
    return (focus * cross_entropy).sum((1, 2))
