"""The pairs of scenes: neighbours in a chain of the baseline."""

import itertools
import random
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from PIL import Image

from countlens.analyses.causal.plan import Settings
from countlens.core.parquet import write_parquet
from countlens.core.stamps import Stamp
from countlens.datasets.file import Row, read_samples
from countlens.datasets.images import decode_image
from countlens.datasets.scenes.sprites import Objects, render, sprite
from countlens.inference.gather import join_shards

_MOST_AREA_APART = 0.05


class Pair(NamedTuple):
    fewer: Row
    more: Row

    def image(self, cells: list[int], size: float, scenes: Stamp) -> Image.Image:
        objects = Objects(self.fewer["shape"], self.fewer["color"], size, cells)
        return decode_image(render([objects], scenes["grid"], scenes["image_size"]))

    def equal_area_size(self, scenes: Stamp) -> float | None:
        """At which the more objects light as many pixels as the fewer; None if whole pixels don't come close."""
        cell, shape = scenes["image_size"] // scenes["grid"], self.fewer["shape"]
        area = self.fewer["count"] * int(sprite(shape, cell, self.fewer["object_size"]).sum())
        apart = {
            n / cell: abs(self.more["count"] * int(sprite(shape, cell, n / cell).sum()) - area) for n in range(1, cell)
        }
        best = min(apart, key=apart.__getitem__)
        return best if area and apart[best] <= _MOST_AREA_APART * area else None


def choose_pairs(samples: pd.DataFrame, n: int, seed: int) -> list[Pair]:
    """Spread evenly over the chains, and as evenly as that allows over the counts and objects."""
    scenes = samples[samples["count"] <= 9].sort_values("count", kind="stable")
    by_chain = [list(_neighbours(chain)) for _, chain in scenes.groupby("group")]
    rng = random.Random(seed)
    rng.shuffle(by_chain)
    for pairs in by_chain:
        rng.shuffle(pairs)
    chosen: list[Pair] = []
    used: Counter[object] = Counter()
    for pairs in itertools.islice(itertools.cycle(by_chain), min(n, sum(map(len, by_chain)))):
        rarest = min(range(len(pairs)), key=lambda i: (used[pairs[i].fewer["count"]], used[pairs[i].fewer["label"]]))
        chosen.append(pair := pairs.pop(rarest))
        used.update([pair.fewer["count"], pair.fewer["label"]])
    return chosen


def _neighbours(chain: pd.DataFrame) -> Iterator[Pair]:
    for _, same in chain.groupby("label"):
        yield from itertools.starmap(Pair, itertools.pairwise(same.to_dict("records")))


def gather_pairs(shards: list[Path], record: Path, dataset: Path, settings: Settings, output: Path) -> None:
    pairs = choose_pairs(read_samples(dataset)[0], settings["pairs"], settings["seed"])
    ids = [pair.fewer["id"] for pair in pairs]
    write_parquet(output, *join_shards(shards, record, dataset, settings, 0, lambda _: ids))
