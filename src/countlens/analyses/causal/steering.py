"""The directions along which a wrong answer is pushed."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from countlens.analyses.causal.plan import Settings
from countlens.inference.states import States


class CountMeans:
    """The mean state at the answer position for each count, in each layer, over all chains but one."""

    def __init__(self, stored: States, samples: pd.DataFrame, layers: Sequence[int], chains: Collection[int]) -> None:
        samples = samples.set_index("id").loc[stored.ids]
        self.counts = sorted(int(count) for count in samples["count"].unique() if count <= 9)
        self.layers, self._means = layers, {}
        is_count = samples["count"].to_numpy() == np.array(self.counts)[:, None]
        for layer in layers:
            features = stored.features("Answer", layer)
            for chain in chains:
                weights = (is_count & (samples["group"] != chain).to_numpy()).astype(np.float32)
                self._means[layer, chain] = torch.from_numpy(weights / weights.sum(1, keepdims=True) @ features)

    def pushes(
        self, chain: int, answered: int, truth: int, settings: Settings, rng: np.random.Generator
    ) -> Iterator[tuple[str, int, float, Tensor]]:
        """The experiment, the layer, the strength, and what is added."""
        for layer in self.layers:
            means = self._means[layer, chain]
            towards = means[self.counts.index(truth)] - means[self.counts.index(answered)]
            noise = torch.from_numpy(rng.standard_normal((settings["random_directions"], len(towards)), np.float32))
            ways = [("steer", towards), ("steer-away", -towards)]
            ways += [("steer-random", row * towards.norm() / row.norm()) for row in noise]
            for strength in settings["strengths"]:
                yield from ((name, layer, strength, strength * way) for name, way in ways)
