"""Which answers stand on the two sides of a contrast, and whether they are paired."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from countlens.analyses.contrasts.specs import PhotoContrast, SceneContrast
from countlens.scoring.answers import Datasets
from countlens.scoring.certainty import MIN_GROUPS


@dataclass(frozen=True)
class Sides:
    """One model's answers in one way of asking, under a condition and under its reference."""

    condition: str
    reference: str
    answers: pd.DataFrame
    reference_answers: pd.DataFrame
    differs: tuple[str, ...]  # All that is known to differ, in words
    paired: bool  # Whether both have the same groups. If not, each has groups of its own.


def scene_sides(contrast: SceneContrast, answers: pd.DataFrame, datasets: Datasets, lists_options: bool) -> Sides:
    """They are paired if the layouts of one set are all among those of the other. Only those are then compared.

    The scenes' cells decide that, not their settings: two seeds share the layouts of one object, and no others.
    """
    scenes, reference = (_scenes(contrast, datasets[name].samples) for name in (contrast.dataset, contrast.reference))
    layouts, reference_layouts = set(scenes["layout"]), set(reference["layout"])
    are_nested = layouts <= reference_layouts or reference_layouts <= layouts
    paired = are_nested and contrast.same_grid and "counts" not in contrast.factors

    differs = list(contrast.factors)
    if not paired and not {"arrangement", "grid", "counts"} & set(differs):
        differs.append("layouts")
    if lists_options and _options(scenes) != _options(reference):
        differs.append("options")

    ours = answers[answers["dataset"] == contrast.dataset].merge(scenes[["id", "layout"]])
    theirs = answers[answers["dataset"] == contrast.reference].merge(reference[["id", "layout"]])
    if paired:
        ours, theirs = ours[ours["layout"].isin(theirs["layout"])], theirs[theirs["layout"].isin(ours["layout"])]
    return Sides(contrast.dataset, contrast.reference, ours, theirs, tuple(differs), paired)


def _scenes(contrast: SceneContrast, samples: pd.DataFrame) -> pd.DataFrame:
    """Those that the contrast is about, with a column `layout` that is equal for the two scenes of a pair."""
    if contrast.labels:
        samples = samples[samples["label"].isin(contrast.labels)]
    if contrast.counts:
        samples = samples[samples["count"].isin(contrast.counts)]
    layouts = []
    for label, group, cells in zip(samples["label"], samples["group"], samples["cells"], strict=True):
        layouts.append(f"{label if contrast.labels else ''}/{group}/{sorted(map(int, cells))}")
    return samples.assign(layout=layouts)


def _options(scenes: pd.DataFrame) -> set[frozenset[int]]:
    return set(map(frozenset, scenes["options"]))


def photo_sides(contrast: PhotoContrast, reference: str, answers: pd.DataFrame) -> Iterator[Sides]:
    """For each value in the answers' column `level`, against `reference`.

    Only the groups that have both values are compared, in pairs. Where they are few, and fewer than the groups that
    have only the one or only the other, those others are compared without pairs.
    """
    of_reference = answers[answers["level"] == reference]
    for value, of_value in answers[answers["level"] != reference].groupby("level"):
        groups, reference_groups = set(of_value["group"]), set(of_reference["group"])
        with_both = groups & reference_groups
        n_unpaired = min(len(groups - with_both), len(reference_groups - with_both))
        paired = len(with_both) >= min(n_unpaired, MIN_GROUPS) and bool(with_both)
        ours = of_value[of_value["group"].isin(with_both) == paired]
        theirs = of_reference[of_reference["group"].isin(with_both) == paired]

        differs = [contrast.column] if paired else [contrast.column, "groups of photos"]
        for name, column in (("labels", "label"), ("true counts", "truth")):
            keys = ["group", column] if paired else [column]
            if _shares(ours, keys) != _shares(theirs, keys):
                differs.append(name)
        names = f"{contrast.column} = {value}", f"{contrast.column} = {reference}"
        yield Sides(*names, ours, theirs, tuple(differs), paired)


def _shares(answers: pd.DataFrame, keys: list[str]) -> dict[object, float]:
    """How often each value of the last of the `keys` occurs, within each value of any key before it."""
    *within, column = keys
    values = answers.groupby(within)[column] if within else answers[column]
    return dict(values.value_counts(normalize=True, dropna=False).round(9))
