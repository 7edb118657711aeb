"""The synthetic datasets: from a dataset's settings to a row for each scene, in the paper's order."""

import itertools
import math
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from countlens.datasets.scenes import layouts
from countlens.datasets.scenes.objects import SIZES, plural
from countlens.datasets.scenes.sprites import Objects, render, sprite

Settings = Mapping[str, Any]
Scene = dict[str, Any]


def design(dataset: str, settings: Settings) -> pd.DataFrame:
    """Every column of the dataset but its images."""
    scenes = pd.DataFrame(_DESIGNS.get(dataset, _nested)(settings))
    rng = random.Random(f"{settings['seed']}/{dataset}")
    scenes.insert(0, "id", scenes.index.astype(str))
    scenes["object_size"] = _sizes(scenes, settings["object_size"], rng)
    grid, image_size = settings["grid"], settings["image_size"]
    scenes["area"] = [
        sum(len(o.cells) * sprite(o.shape, image_size // grid, o.size).sum() for o in _objects(scene)) / image_size**2
        for scene in scenes.to_dict("records")
    ]
    middle = (grid - 1) / 2
    scenes["eccentricity"] = [
        sum(math.dist(divmod(cell, grid), (middle, middle)) for cell in cells) / max(len(cells), 1)
        for cells in scenes["cells"]
    ]
    if dataset == "recognition":
        for factor in ("shape", "color"):
            scenes[f"{factor}_options"] = _options(scenes, factor, list(scenes[factor].unique()), rng)
    else:
        scenes["options"] = _options(scenes, "count", settings.get("options", settings["counts"]), rng)
    return scenes


def draw(scenes: pd.DataFrame, settings: Settings) -> Iterator[tuple[str, bytes]]:
    for scene in scenes.to_dict("records"):
        yield f"{scene['id']}.png", render(_objects(scene), settings["grid"], settings["image_size"])


def sample_rows(dataset: str, settings: Settings, n: int) -> list[Scene]:
    """Up to `n` of the scenes, as rows of the dataset file."""
    scenes = design(dataset, settings)
    scenes = scenes.sample(min(n, len(scenes)), random_state=0)
    drawn = zip(scenes.to_dict("records"), draw(scenes, settings), strict=True)
    return [row | {"image": {"bytes": data}} for row, (_, data) in drawn]


def _objects(scene: Scene) -> list[Objects]:
    objects = [Objects(scene["shape"], scene["color"], scene["object_size"], scene["cells"])]
    if "distractor_type" in scene:
        size, color, shape = scene["distractor_type"].split()
        objects.append(Objects(shape, color, SIZES[size] * scene["object_size"], scene["distractor_cells"]))
    return objects


def _scene(target: str, cells: layouts.Layout, group: int) -> Scene:
    color, shape = target.split()
    return {
        "label": plural(target),
        "count": len(cells),
        "group": group,
        "shape": shape,
        "color": color,
        "cells": cells,
    }


def _nested(settings: Settings, avoid: frozenset[frozenset[int]] = frozenset()) -> Iterator[Scene]:
    chains = layouts.nested_chains(settings["grid"], max(settings["counts"]), settings["seed"], avoid)
    chosen = layouts.spread(settings["chains"], settings["grid"])
    for target, count, chain in itertools.product(settings["objects"], settings["counts"], chosen):
        yield _scene(target, chains[chain][:count], chain)


def _training(settings: Settings) -> Iterator[Scene]:
    """Apart from every chain that the baseline's seed gives, whichever of them a study uses."""
    longest = max(settings["counts"])
    baseline = layouts.nested_chains(settings["grid"], longest, settings["baseline_seed"])
    avoid = frozenset(frozenset(chain[:count]) for chain in baseline for count in range(2, longest + 1))
    chosen = layouts.spread(settings["chains"], settings["grid"])
    held_out = random.Random(settings["seed"]).sample(chosen, max(round(len(chosen) / 3), 1))
    for scene in _nested(settings, avoid):
        yield scene | {"split": "validation" if scene["group"] in held_out else "train"}


def _distractors(settings: Settings) -> Iterator[Scene]:
    grid, seed = settings["grid"], settings["seed"]
    chains = layouts.nested_chains(grid, max(settings["options"]), seed)
    orders = [layouts.distractor_orders(chain, grid, settings["placements"], seed) for chain in chains]
    for kind, number, scene in itertools.product(settings["types"], settings["numbers"], _nested(settings)):
        for order in orders[scene["group"]]:
            yield scene | {"distractor_type": kind, "distractor_count": number, "distractor_cells": order[:number]}


def _arranged(settings: Settings, arrange: Callable[[int, int, int], list[layouts.Layout]]) -> Iterator[Scene]:
    by_count = {count: arrange(settings["grid"], count, settings["seed"]) for count in settings["counts"]}
    chosen = layouts.spread(settings["chains"], settings["grid"] - 2)
    for target, count, index in itertools.product(settings["objects"], settings["counts"], chosen):
        yield _scene(target, by_count[count][index], index)


def _independent(settings: Settings) -> Iterator[Scene]:
    rng = random.Random(settings["seed"])
    cases = itertools.product(settings["objects"], settings["counts"], range(settings["chains"]))
    for index, (target, count, _) in enumerate(cases):
        yield _scene(target, sorted(rng.sample(range(settings["grid"] ** 2), count)), index)


_DESIGNS: dict[str, Callable[[Settings], Iterator[Scene]]] = {
    "training": _training,
    "distractors": _distractors,
    "clustered": lambda settings: _arranged(settings, layouts.clustered_layouts),
    "scattered": lambda settings: _arranged(settings, layouts.scattered_layouts),
    "quantifier-scenes": _independent,
}


def _sizes(scenes: pd.DataFrame, size: float | Sequence[float], rng: random.Random) -> pd.Series:
    """One size, or from a range the same sizes for every count, so that size says nothing about the count."""
    if not isinstance(size, Sequence):
        return pd.Series(float(size), scenes.index)
    low, high = size
    return scenes.groupby("count")["count"].transform(
        lambda same_count: rng.sample(list(np.geomspace(low, high, len(same_count))), len(same_count))
    )


def _options(scenes: pd.DataFrame, factor: str, values: Sequence[Any], rng: random.Random) -> list[list[Any]]:
    """Shuffled options. The truth takes each position in turn: overall, for each truth and for each label."""
    turns = itertools.cycle(range(len(values)))
    options = {}
    for (truth, _), same in scenes.groupby([factor, "label"]):
        positions = list(itertools.islice(turns, len(same)))
        rng.shuffle(positions)
        for index, position in zip(same.index, positions, strict=True):
            others = rng.sample([value for value in values if value != truth], len(values) - 1)
            options[index] = [*others[:position], truth, *others[position:]]
    return [options[index] for index in scenes.index]
