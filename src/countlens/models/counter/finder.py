"""Finding the objects in an image's patches, and counting those of one subject."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from countlens.models.counter.head import Head, Maps, Projection, normalised
from countlens.models.counter.peaks import Peaks, find_peaks, one_for_each_object
from countlens.models.counter.settings import Decision, FinderSettings, Scale
from countlens.models.counter.tiles import read_patches
from countlens.models.local.patches import PatchEncoder

_CLOSE = 0.1  # A score this far from the threshold is still most of a close call.


class Found(NamedTuple):
    """The objects of one class in one image."""

    points: NDArray[np.float64]  # [objects, 2], x and y as shares of the image's sides
    cells: NDArray[np.int64]  # [objects, 2], the row and the column in the maps
    close_calls: float  # How many peaks were nearly decided the other way


@dataclass(frozen=True)
class Sighting:
    """What some heads see in one image, before any threshold."""

    peaks: list[Peaks]  # For each class
    words: Tensor  # [words, rows, columns]
    _distinct: dict[tuple[int, float], Peaks] = field(default_factory=dict)

    @classmethod
    @torch.no_grad()
    def of(cls, heads: Sequence[Head], features: Tensor) -> "Sighting":
        """The maps of several heads are averaged. `features` is [rows, columns, components]."""
        features = features.to(next(heads[0].parameters()))
        by_head: list[Maps] = [head(features) for head in heads]
        scores = torch.stack([maps.centres.sigmoid() for maps in by_head]).mean(0).cpu()
        log_sizes = torch.stack([maps.log_sizes for maps in by_head]).mean(0).cpu()
        words = torch.stack([maps.words for maps in by_head]).mean(0).cpu()
        if not scores.isfinite().all():
            raise FloatingPointError(0)
        return cls(list(map(find_peaks, scores, log_sizes)), words)

    def distinct_peaks(self, class_index: int, spacing: float) -> Peaks:
        """They are remembered, since the search for a threshold asks for them many times."""
        if (class_index, spacing) not in self._distinct:
            self._distinct[class_index, spacing] = one_for_each_object(self.peaks[class_index], spacing)
        return self._distinct[class_index, spacing]

    def find(self, class_index: int, decision: Decision) -> Found:
        peaks = self.distinct_peaks(class_index, decision.spacing)
        close_calls = np.exp(-0.5 * ((peaks.scores - decision.threshold) / _CLOSE) ** 2).sum()
        cells = peaks.cells[peaks.scores >= decision.threshold]
        return Found(self.as_shares(cells), cells, float(close_calls))

    def as_shares(self, cells: NDArray[np.int64]) -> NDArray[np.float64]:
        """The middles of cells [n, 2], as x and y."""
        _, rows, columns = self.words.shape
        return (cells[:, ::-1] + 0.5) / (columns, rows)

    def kinds(self, cells: NDArray[np.int64], n_colors: int) -> NDArray[np.int64]:
        """For the drawn objects at the cells, the numbers [n, 2] of their colours and their shapes."""
        logits = self.words.numpy()[:, cells[:, 0], cells[:, 1]]  # [words, n]
        return np.stack([logits[:n_colors].argmax(0), logits[n_colors:].argmax(0)], 1)


def features_of(
    encoder: PatchEncoder, image: Image.Image, scale: Scale, blocks: Sequence[int], projection: Projection
) -> Tensor:
    """[rows, columns, components], in half precision, since training holds those of all its images."""
    return read_patches(encoder, image, scale, blocks, lambda states: projection(normalised(states)).half())


def summary_of(features: Tensor) -> Tensor:
    """The look of a whole image: the mean and the spread of each component."""
    patches = features.flatten(0, 1).float()
    return torch.cat([patches.mean(0), patches.std(0, correction=0)])


@dataclass(frozen=True)
class Finder:
    """The part of a counter that learned from one kind of image."""

    settings: FinderSettings
    projection: Projection
    heads: Sequence[Head]
    summaries: Tensor  # [training images, 2 * components]

    def features(self, encoder: PatchEncoder, image: Image.Image) -> Tensor:
        return features_of(encoder, image, self.settings.scale, self.settings.blocks, self.projection)

    def is_unfamiliar(self, features: Tensor) -> bool:
        limit = self.settings.unfamiliar_from
        return limit is not None and float((self.summaries - summary_of(features)).norm(dim=1).min()) > limit
