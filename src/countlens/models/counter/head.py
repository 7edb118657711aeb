"""The trained parts of a counter: a projection of the encoder's states, and a head that draws maps from it."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

CELLS_PER_PATCH = 4  # Along each axis, the maps are so much finer than the patches.

_WIDTH = 96
_PRIOR = -4.0  # The logit of a centre before training: most cells have none.
_USUAL_LOG_SIZE = 2.0
_WHITENING = 0.5  # 1 would give all components the same variance, and 0 would leave them as they are.


def normalised(states: Sequence[Tensor]) -> Tensor:
    """The states [..., width] of several blocks, each with unit variance for a patch, side by side."""
    return torch.cat([functional.layer_norm(block, block.shape[-1:]) for block in states], -1)


class Projection(NamedTuple):
    """Maps normalised states to their principal components, which are fewer and quicker to learn from."""

    mean: Tensor  # [width]
    matrix: Tensor  # [width, components]

    @classmethod
    def fit(cls, patches: Tensor, n_components: int) -> "Projection":
        """`patches` is [patches, width]."""
        mean = patches.mean(0)
        spread = patches.std(0, correction=0).clamp_min(1e-3)
        standardised = (patches - mean) / spread
        variances, directions = torch.linalg.eigh(standardised.T @ standardised / len(patches))
        variances = variances[-n_components:].clamp_min(1e-4)
        gains = variances ** (-_WHITENING / 2)
        gains /= (variances * gains**2).mean().sqrt()
        return cls(mean, directions[:, -n_components:] * gains / spread[:, None])

    def __call__(self, states: Tensor) -> Tensor:
        return (states - self.mean.to(states.device)) @ self.matrix.to(states.device)


class Maps(NamedTuple):
    """What a head reads in an image, for each cell."""

    centres: Tensor  # [classes, rows, columns], the logit that an object has its centre here
    log_sizes: Tensor  # [classes, rows, columns], that object's side in cells
    words: Tensor  # [words, rows, columns], the logits of a drawn object's colours, and then of its shapes


class Head(nn.Module):
    """A few small convolutions over the grid of patches.

    A drawn object's colour is read linearly from its patch. The convolutions would learn which colours each shape had
    in training, and then call a magenta star purple because they had never seen one.
    """

    def __init__(
        self, n_components: int, n_classes: int, n_colors: int, n_shapes: int, cells_per_patch: int = CELLS_PER_PATCH
    ) -> None:
        super().__init__()
        self.cells_per_patch = cells_per_patch
        self.n_maps = [n_classes, n_classes, n_shapes]
        self.colors = nn.Linear(n_components, n_colors) if n_colors else None
        self.entry = nn.Linear(n_components, _WIDTH)
        self.blocks = nn.Sequential(_Block(), _Block())
        self.norm = nn.LayerNorm(_WIDTH)
        self.exit = nn.Linear(_WIDTH, sum(self.n_maps) * cells_per_patch**2)
        nn.init.normal_(self.exit.weight, std=0.01)
        nn.init.zeros_(self.exit.bias)

    def forward(self, features: Tensor) -> Maps:
        """`features` is [rows, columns, components]."""
        states = self.blocks(self.entry(features))  # [rows, columns, width]
        coarse = self.exit(self.norm(states)).permute(2, 0, 1)  # [maps * cells of a patch, rows, columns]
        centres, log_sizes, words = functional.pixel_shuffle(coarse, self.cells_per_patch).split(self.n_maps)
        if self.colors is not None:
            by_patch = self.colors(features).permute(2, 0, 1)  # [colours, rows, columns]
            by_cell = functional.interpolate(by_patch[None], scale_factor=self.cells_per_patch, mode="bilinear")[0]
            words = torch.cat([by_cell, words])
        return Maps(centres + _PRIOR, log_sizes + _USUAL_LOG_SIZE, words)


class _Block(nn.Module):
    """Mixes each channel over 5 x 5 patches, and then the channels of each patch."""

    def __init__(self) -> None:
        super().__init__()
        self.across_patches = nn.Conv2d(_WIDTH, _WIDTH, 5, padding=2, groups=_WIDTH)
        self.across_channels = nn.Sequential(
            nn.LayerNorm(_WIDTH), nn.Linear(_WIDTH, _WIDTH), nn.GELU(), nn.Linear(_WIDTH, _WIDTH)
        )

    def forward(self, states: Tensor) -> Tensor:
        """`states` is [rows, columns, width]."""
        mixed = self.across_patches(states[None].permute(0, 3, 1, 2))[0].permute(1, 2, 0)
        change: Tensor = self.across_channels(mixed)
        return states + change
