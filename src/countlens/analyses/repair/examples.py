"""What a head learns from: the final states along each true answer."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from countlens.analyses.repair.heads import OriginalHead
from countlens.core.stamps import Stamp, require_same
from countlens.datasets.file import read_samples
from countlens.inference.screening import shown
from countlens.inference.states import END, read_states


class Fit(NamedTuple):
    tokens: Tensor
    rows: Tensor
    learning_rate: float
    epoch: int
    validation_accuracy: float


@dataclass(frozen=True)
class Examples:
    """A row for each position; see `countlens.inference.states`."""

    state: Tensor
    sample: Tensor
    step: Tensor
    token: Tensor

    @classmethod
    def read(cls, states: Path, dataset: Path) -> tuple["Examples", pd.DataFrame, Stamp]:
        samples, dataset_stamp = read_samples(dataset)
        with read_states(states) as stored:
            require_same({states: stored.stamp, dataset: dataset_stamp}, "content")
            return cls(*map(torch.from_numpy, stored.answer() or ())), shown(samples, stored.stamp), stored.stamp

    @property
    def in_number(self) -> Tensor:
        return (self.step >= 0) & (self.token != END)

    @property
    def multi_token(self) -> bool:
        return bool((self.step > 1).any())

    def of(self, chosen: pd.Series) -> "Examples":
        """The positions of the samples marked in `chosen`."""
        return self._where(torch.tensor(np.asarray(chosen))[self.sample])

    def at_answer(self) -> "Examples":
        return self._where(self.step == 0)

    def batches(self, size: int, generator: torch.Generator) -> Iterator[Tensor]:
        """The positions of `size` samples at a time, in a new order."""
        samples, sample_of = self.sample.unique(return_inverse=True)
        batch_of = (torch.randperm(len(samples), generator=generator) // size)[sample_of]
        yield from batch_of.argsort(stable=True).split(batch_of.bincount().tolist())

    def accuracy(self, right: Tensor) -> Tensor:
        """The percentage of samples with all their positions `right` [..., positions]."""
        samples, sample_of = self.sample.unique(return_inverse=True)
        mistakes = torch.zeros(*right.shape[:-1], len(samples)).index_add(-1, sample_of, (~right).float())
        return 100 * (mistakes == 0).float().mean(-1)

    def _where(self, keep: Tensor) -> "Examples":
        return Examples(self.state[keep], self.sample[keep], self.step[keep], self.token[keep])


class Anchors(NamedTuple):
    """From prompts that aren't about counting."""

    states: Tensor  # [n, width]
    log_norm: Tensor  # [n], log-sum-exp of all logits


class Lesson(NamedTuple):
    """All that a method is given."""

    head: OriginalHead
    train: Examples
    validation: Examples
    anchors: Anchors | None = None
    device: torch.device = torch.device("cpu")
