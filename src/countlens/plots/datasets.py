"""Pictures of the datasets."""

import textwrap
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from countlens.datasets.file import Sample, read_samples, stream_samples
from countlens.datasets.images import decode_image
from countlens.datasets.roles import DISTRACTORS
from countlens.plots.style import figure_name, panels, save, save_all

_ON_A_SHEET = 24
_TYPICAL_COUNT = 5


def draw(datasets: list[Path], outputs: list[Path]) -> None:
    """The job behind the figure `settings`, and behind the contact sheet of one dataset."""
    if figure_name(outputs[0]) == "settings":
        by_name = {path.stem: path for path in datasets}
        save_all(lambda _: settings(by_name), outputs)
    else:
        save(contact_sheet(*datasets), *outputs)


def contact_sheet(dataset: Path) -> Figure:
    """A seeded sample of the images in order of count, each with its truth."""
    samples, stamp = read_samples(dataset)
    positions = np.random.default_rng(0).permutation(len(samples))[:_ON_A_SHEET]
    shown = sorted(stream_samples(dataset, positions.tolist()), key=lambda sample: sample.count)

    figure, axes = panels(len(shown), columns=6, size=(1.6, 1.8))
    for panel, sample in zip(axes, shown, strict=True):
        _show(panel, sample, f"{sample.label}: {sample.count}")
    unit = "questions" if stamp.photos else "images"
    figure.suptitle(f"{dataset.stem}: {len(shown)} of {len(samples):,} {unit}")
    return figure


def settings(datasets: Mapping[str, Path]) -> Figure:
    """The paper's Figure 1: a scene from each set, all with the same target and count as far as the sets allow."""
    tables = {name: read_samples(path)[0] for name, path in datasets.items()}
    # The distractor scenes have the fewest targets, so an example from them is likeliest to be in every set.
    source = tables.get(DISTRACTORS, next(iter(tables.values())))
    example = source.iloc[(source["count"] - _TYPICAL_COUNT).abs().argmin()]

    figure, axes = panels(len(datasets), columns=4, size=(2.2, 2.2), narrow_columns=2)
    for panel, (name, samples) in zip(axes, tables.items(), strict=True):
        (sample,) = stream_samples(datasets[name], [_most_like(example, samples)])
        _show(panel, sample, f"{name.capitalize()}\n{sample.label}: {sample.count}")
    return figure


def _most_like(example: pd.Series, samples: pd.DataFrame) -> int:
    """The position of the nearest scene. Its count matters most, then its target, its layout and its distractors."""
    count_gap = (samples["count"] - example["count"]).abs()
    other_target = samples["label"] != example["label"]
    other_layout = samples["group"] != example["group"]
    distance = count_gap + 0.5 * other_target + 0.2 * other_layout
    if "distractor_count" in samples:
        distance += 0.01 * (samples["distractor_count"] - _TYPICAL_COUNT).abs()
    return int(distance.argmin())


def _show(panel: Axes, sample: Sample, title: str) -> None:
    image = decode_image(sample.image)
    image.thumbnail((448, 448))
    panel.imshow(image)
    lines = [textwrap.fill(line, 24, max_lines=2) for line in title.split("\n")]
    panel.set_title("\n".join(lines), fontsize=8)
    panel.set_axis_off()
