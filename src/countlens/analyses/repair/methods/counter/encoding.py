"""The encoder's view of the training images. Encoding is most of the work, so no tile goes through a block twice."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from countlens.analyses.repair.methods.counter.examples import Example, Flip
from countlens.analyses.repair.methods.counter.fitting import Encoded
from countlens.models.counter.finder import features_of
from countlens.models.counter.head import Projection, normalised
from countlens.models.counter.settings import Scale
from countlens.models.counter.tiles import grid_size, n_tiles, read_patches
from countlens.models.local.patches import PatchEncoder

_COMPONENTS = 256
_PATCHES_FOR_PROJECTION = 12_000


class View(NamedTuple):
    """How the encoder is shown an image, and which of its states are read."""

    scale: Scale
    blocks: tuple[int, ...]


class _Kept(NamedTuple):
    dataset: Path
    position: int
    flip: Flip
    scale: Scale
    block: int

    @classmethod
    def of(cls, example: Example, scale: Scale, block: int) -> "_Kept":
        return cls(example.dataset, example.position, example.flip, scale, block)


def fit_projection(states: Sequence[Tensor]) -> Projection:
    """From the normalised states [rows, columns, width] of some images."""
    patches = torch.cat([one.flatten(0, 1) for one in states])
    chosen = torch.randperm(len(patches), generator=torch.Generator().manual_seed(0))[:_PATCHES_FOR_PROJECTION]
    return Projection.fit(patches[chosen].float(), _COMPONENTS)


@dataclass
class Encoding:
    """Keeps the whole states of the few images on which views are compared. Of all others it gives the features."""

    encoder: PatchEncoder
    _states: dict[_Kept, Tensor] = field(default_factory=dict)

    def tiles(self, example: Example, scale: Scale) -> int:
        return n_tiles(grid_size(example.size, scale, self.encoder.grid), self.encoder.grid)

    def keep(self, examples: Sequence[Example], scale: Scale, blocks: Sequence[int]) -> None:
        for example in examples:
            missing = sorted({block for block in blocks if _Kept.of(example, scale, block) not in self._states})
            if missing:
                states = read_patches(self.encoder, example.image(), scale, missing, _normalised_in_half)
                for block, of_block in zip(missing, states.chunk(len(missing), -1), strict=True):
                    self._states[_Kept.of(example, scale, block)] = of_block

    def projection(self, examples: Sequence[Example], view: View) -> Projection:
        self.keep(examples, *view)
        return fit_projection([self._kept_states(example, view) for example in examples])

    def encode(self, example: Example, view: View, projection: Projection) -> Encoded:
        if all(_Kept.of(example, view.scale, block) in self._states for block in view.blocks):
            features = projection(self._kept_states(example, view).float()).half()
        else:
            features = features_of(self.encoder, example.image(), *view, projection)
        return Encoded.of(example, features)

    def _kept_states(self, example: Example, view: View) -> Tensor:
        return torch.cat([self._states[_Kept.of(example, view.scale, block)] for block in view.blocks], -1)


def _normalised_in_half(states: list[Tensor]) -> Tensor:
    return normalised(states).half()
