"""Training one head on images that are already encoded."""

import random
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from countlens.analyses.repair.methods.counter.examples import Example, TrainingSet
from countlens.analyses.repair.methods.counter.targets import Targets, balanced_weights, loss_of, targets_of
from countlens.models.counter.head import CELLS_PER_PATCH, Head

_CROP = 20  # Patches along the side of the part of an image that a head is shown
_CROPS_PER_STEP = 4
_LEARNING_RATE = 0.006
_WEIGHT_DECAY = 0.1
_DROPOUT = 0.1


class Encoded(NamedTuple):
    example: Example
    features: Tensor  # [rows, columns, components]
    targets: Targets

    @classmethod
    def of(cls, example: Example, features: Tensor, cells_per_patch: int = CELLS_PER_PATCH) -> "Encoded":
        rows, columns, _ = features.shape
        return cls(example, features, targets_of(example, rows * cells_per_patch, columns * cells_per_patch))

    @property
    def cells_per_patch(self) -> int:
        return self.targets.heat.shape[1] // len(self.features)

    @property
    def n_patches(self) -> int:
        return self.features.shape[:2].numel()


def fit_head(images: Sequence[Encoded], data: TrainingSet, steps: int, seed: int, device: torch.device) -> Head:
    torch.manual_seed(seed)
    first = images[0]
    sizes = len(data.classes), len(data.colors), len(data.shapes)
    head = Head(first.features.shape[2], *sizes, first.cells_per_patch).to(device)
    optimizer = torch.optim.AdamW(head.parameters(), weight_decay=_WEIGHT_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, _LEARNING_RATE, total_steps=steps + 1, pct_start=0.15)
    class_weights = balanced_weights([image.targets for image in images], len(data.classes)).to(device)
    crops = _crops(images, random.Random(seed), device)
    for _ in range(steps):
        optimizer.zero_grad()
        for _ in range(_CROPS_PER_STEP):
            features, targets = next(crops)
            maps = head(functional.dropout(features, _DROPOUT))
            loss = loss_of(maps, targets, class_weights, len(data.colors))
            loss.backward()
        torch.nn.utils.clip_grad_norm_(head.parameters(), 1)
        optimizer.step()
        schedule.step()
    return head.eval().requires_grad_(False)


def _crops(images: Sequence[Encoded], rng: random.Random, device: torch.device) -> Iterator[tuple[Tensor, Targets]]:
    """Random parts of the images, without end. A larger image is drawn more often."""
    weights = [image.n_patches**0.5 for image in images]
    while True:
        (image,) = rng.choices(images, weights)
        rows, columns = (_stretch(n_patches, rng) for n_patches in image.features.shape[:2])
        fine = image.cells_per_patch
        down, across = (slice(fine * patches.start, fine * patches.stop) for patches in (rows, columns))
        yield image.features[rows, columns].to(device, torch.float32), image.targets.cut(down, across, device)


def _stretch(n_patches: int, rng: random.Random) -> slice:
    """It is pushed back where it would leave the image, so that the borders are seen nearly as often as the middle."""
    length = min(_CROP, n_patches)
    start = rng.randint(-length // 2, n_patches - length // 2)
    start = min(max(start, 0), n_patches - length)
    return slice(start, start + length)
