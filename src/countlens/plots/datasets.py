"""Pictures of the datasets."""

import textwrap
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from countlens.datasets.file import Row, read_rows, read_samples
from countlens.datasets.images import decode_image
from countlens.plots.style import panels, save_all

_ON_A_SHEET = 24


def draw(datasets: list[Path], outputs: list[Path]) -> None:
    by_name = {path.stem: path for path in datasets}
    save_all(lambda name: settings(by_name) if name == "settings" else contact_sheet(*datasets), outputs)


def contact_sheet(dataset: Path) -> Figure:
    """A seeded sample in order of count, each with its truth."""
    samples, stamp = read_samples(dataset)
    positions = sorted(np.random.default_rng(0).permutation(len(samples))[:_ON_A_SHEET].tolist())
    rows = sorted(read_rows(dataset, positions), key=lambda row: row["count"])
    figure, axes = panels(len(rows), columns=6, size=(1.6, 1.8))
    for panel, row in zip(axes, rows, strict=True):
        _show(panel, row, f"{row['label']}: {row['count']}")
    figure.suptitle(
        f"{dataset.stem}: {len(rows)} of {len(samples):,} {'questions' if stamp.get('photos') else 'images'}"
    )
    return figure


def settings(datasets: Mapping[str, Path]) -> Figure:
    """The paper's Figure 1: one target and count in each setting, as far as the settings share them."""
    tables = {name: read_samples(path)[0] for name, path in datasets.items()}
    guide = tables.get("distractors", next(iter(tables.values())))
    example = guide.iloc[(guide["count"] - 5).abs().argmin()]
    figure, axes = panels(len(datasets), columns=4, size=(2.2, 2.2))
    for panel, (name, samples) in zip(axes, tables.items(), strict=True):
        unlike = (samples["count"] - example["count"]).abs() + 0.5 * (samples["label"] != example["label"])
        unlike += 0.2 * (samples["group"] != example["group"]) + 0.01 * abs(samples.get("distractor_count", 5) - 5)
        row = next(read_rows(datasets[name], [int(unlike.argmin())]))
        _show(panel, row, f"{name.capitalize()}\n{row['label']}: {row['count']}")
    return figure


def _show(panel: Axes, row: Row, title: str) -> None:
    image = decode_image(row["image"]["bytes"])
    image.thumbnail((448, 448))
    panel.imshow(image)
    panel.set_title("\n".join(textwrap.fill(line, 24, max_lines=2) for line in title.split("\n")), fontsize=8)
    panel.set_axis_off()
