"""The kinds of scene sets. Each lays out its scenes in the paper's order, and refuses settings that it can't draw.

To add a kind, write its design here, and name it in `DESIGNS` and in `SceneKind`.
"""

import itertools
import random
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from countlens.core.errors import InputError
from countlens.datasets.scenes import layouts
from countlens.datasets.scenes.layouts import Layout
from countlens.datasets.specs import SceneKind, SceneSet

_LARGEST_CLUSTER = 9


class Distractors(NamedTuple):
    type: str
    """Such as "small red star"."""
    cells: Layout


class Scene(NamedTuple):
    target: str
    """The object that is counted, such as "red square", or the label of a cut-out."""
    cells: Layout
    group: int
    """Scenes of one group share their layout, or a part of it."""
    split: str | None = None
    distractors: Distractors | None = None


def _chains(spec: SceneSet, avoid: Collection[frozenset[int]] = ()) -> Iterator[Scene]:
    """Within a chain, each scene adds objects to the one with the count before."""
    chains = layouts.nested_chains(spec.grid, max(spec.counts), spec.seed, avoid)
    chosen = layouts.spread(spec.chains, spec.grid)
    for target, count, chain in itertools.product(spec.targets, spec.counts, chosen):
        yield Scene(target, chains[chain][:count], group=chain)


def _training(spec: SceneSet) -> Iterator[Scene]:
    """Chains that avoid every layout of the baseline's seed, whichever a study uses. A third are for validation."""
    if spec.baseline_seed is None:
        raise ValueError("Training scenes need the seed of the baseline that they avoid.")
    longest = max(spec.counts)
    baseline_layouts: set[frozenset[int]] = set()
    for chain in layouts.nested_chains(spec.grid, longest, spec.baseline_seed):
        baseline_layouts.update(frozenset(chain[:count]) for count in range(2, longest + 1))
    chosen = layouts.spread(spec.chains, spec.grid)
    n_validation = max(round(len(chosen) / 3), 1)
    validation = random.Random(spec.seed).sample(chosen, n_validation)
    for scene in _chains(spec, avoid=baseline_layouts):
        yield scene._replace(split="validation" if scene.group in validation else "train")


def _distractors(spec: SceneSet) -> Iterator[Scene]:
    """Chains with other objects in cells that the chain leaves free at every count on offer."""
    chains = layouts.nested_chains(spec.grid, max(count_options(spec)), spec.seed)
    orders = [layouts.distractor_orders(chain, spec.grid, spec.placements, spec.seed) for chain in chains]
    for distractor_type, number, scene in itertools.product(spec.types, spec.numbers, _chains(spec)):
        for order in orders[scene.group]:
            yield scene._replace(distractors=Distractors(distractor_type, order[:number]))


def _clustered(spec: SceneSet) -> Iterator[Scene]:
    return _arranged(spec, layouts.clustered_layouts)


def _scattered(spec: SceneSet) -> Iterator[Scene]:
    return _arranged(spec, layouts.scattered_layouts)


def _arranged(spec: SceneSet, arrange: Callable[[int, int, int], list[Layout]]) -> Iterator[Scene]:
    by_count = {count: arrange(spec.grid, count, spec.seed) for count in spec.counts}
    chosen = layouts.spread(spec.chains, spec.grid - 2)
    for target, count, index in itertools.product(spec.targets, spec.counts, chosen):
        yield Scene(target, by_count[count][index], group=index)


def _independent(spec: SceneSet) -> Iterator[Scene]:
    """Every scene has a random layout of its own."""
    rng = random.Random(spec.seed)
    cases = itertools.product(spec.targets, spec.counts, range(spec.chains))
    for index, (target, count, _) in enumerate(cases):
        cells = rng.sample(range(spec.grid**2), count)
        yield Scene(target, sorted(cells), group=index)


def count_options(spec: SceneSet) -> tuple[int, ...]:
    """The counts that a closed question lists."""
    return spec.options or spec.counts


def _require_cells(spec: SceneSet, n_objects: int) -> None:
    if n_objects > spec.grid**2:
        raise InputError(
            f"{n_objects} objects don't fit in the {spec.grid**2} cells of the grid. Raise `grid` or lower `counts`."
        )


def _require_chains(spec: SceneSet, available: int) -> None:
    if spec.chains > available:
        raise InputError(f"a {spec.grid} x {spec.grid} grid has {available} chains, not {spec.chains}. Lower `chains`.")


def _check_independent(spec: SceneSet) -> None:
    _require_cells(spec, max(spec.counts))


def _check_chains(spec: SceneSet) -> None:
    _require_cells(spec, max(spec.counts))
    _require_chains(spec, spec.grid**2)


def _check_training(spec: SceneSet) -> None:
    _check_chains(spec)
    if spec.chains < 2:
        raise InputError("one chain is held out for validation, so `chains` must be at least 2.")


def _check_recognition(spec: SceneSet) -> None:
    _check_chains(spec)
    if spec.counts != (1,):
        raise InputError("its questions are about one object. Set `counts: [1]`.")


def _check_distractors(spec: SceneSet) -> None:
    if not spec.types or not spec.numbers:
        raise InputError("it needs distractors. Give their `types`, such as [small red star], and their `numbers`.")
    without_size = {distractor_type.split(" ", 1)[1] for distractor_type in spec.types}
    if both := without_size.intersection(spec.objects):
        raise InputError(f"a {min(both)} is both target and distractor, so the count is ambiguous. Change one.")
    _require_cells(spec, max(count_options(spec)) + max(spec.numbers))
    _require_chains(spec, spec.grid**2)


def _check_arranged(spec: SceneSet, largest_count: int) -> None:
    _require_cells(spec, max(spec.counts))
    _require_chains(spec, (spec.grid - 2) ** 2)
    if min(spec.counts) < 1 or max(spec.counts) > largest_count:
        raise InputError(f"counts start at 1, and a cluster holds at most {_LARGEST_CLUSTER} objects. Change `counts`.")


def _check_clustered(spec: SceneSet) -> None:
    _check_arranged(spec, _LARGEST_CLUSTER)


def _check_scattered(spec: SceneSet) -> None:
    _check_arranged(spec, spec.grid**2)
    layouts.scattered_layouts(spec.grid, max(spec.counts), spec.seed)  # Only trying shows whether they fit.


@dataclass(frozen=True)
class Design:
    lay_out: Callable[[SceneSet], Iterator[Scene]]
    check: Callable[[SceneSet], None]
    """Raises an InputError for settings that `lay_out` can't follow."""
    asks_about: tuple[str, ...] = ("count",)
    """The columns for which each scene gets the options of a closed question."""


DESIGNS: dict[SceneKind, Design] = {
    "chains": Design(_chains, _check_chains),
    "training": Design(_training, _check_training),
    "distractors": Design(_distractors, _check_distractors),
    "clustered": Design(_clustered, _check_clustered),
    "scattered": Design(_scattered, _check_scattered),
    "recognition": Design(_chains, _check_recognition, asks_about=("shape", "color")),
    "independent": Design(_independent, _check_independent),
}
