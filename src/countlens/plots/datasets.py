"""Pictures of the datasets."""

import math
import textwrap
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from PIL import ImageOps

from countlens.datasets.file import Sample, read_samples, stream_samples
from countlens.datasets.images import decode_image
from countlens.datasets.roles import DISTRACTORS
from countlens.plots.style import figure_name, panels, save_all, save_png

_ON_A_SHEET = 24
_TYPICAL_COUNT = 5
_SHEET_COLUMNS = 6
# In pixels of a contact sheet
_PICTURE = 260
_GAP = 14
_TITLE = 56


def draw(datasets: list[Path], outputs: list[Path]) -> None:
    """The job behind the figure `settings`, and behind the contact sheet of one dataset."""
    if figure_name(outputs[0]) == "settings":
        by_name = {path.stem: path for path in datasets}
        save_all(lambda _: settings(by_name), outputs)
    else:
        save_png(contact_sheet(*datasets), *outputs)


def contact_sheet(dataset: Path) -> Figure:
    """A seeded sample of the images in order of count, each with its truth."""
    samples, stamp = read_samples(dataset)
    positions = np.random.default_rng(0).permutation(len(samples))[:_ON_A_SHEET]
    shown = sorted(stream_samples(dataset, positions.tolist()), key=lambda sample: sample.count)

    # The pictures are placed by hand, since laying out two dozen panels would take several times as long.
    rows = math.ceil(len(shown) / _SHEET_COLUMNS)
    width = _SHEET_COLUMNS * (_PICTURE + _GAP) + _GAP
    height = rows * (_PICTURE + _TITLE) + _TITLE + _GAP
    figure = Figure()
    figure.set_size_inches(width / figure.dpi, height / figure.dpi)
    for index, sample in enumerate(shown):
        row, column = divmod(index, _SHEET_COLUMNS)
        centre = _GAP + column * (_PICTURE + _GAP) + _PICTURE // 2
        top = height - 2 * _TITLE - row * (_PICTURE + _TITLE)
        picture = ImageOps.contain(decode_image(sample.image), (_PICTURE, _PICTURE))
        figure.figimage(np.asarray(picture), centre - picture.width // 2, top - picture.height)
        figure.text(centre / width, top / height, _caption(sample), ha="center", va="bottom", size=8)
    unit = "questions" if stamp.photos else "images"
    figure.suptitle(f"{dataset.stem}: {len(shown)} of {len(samples):,} {unit}", y=1 - _GAP / height)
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
        image = decode_image(sample.image)
        image.thumbnail((448, 448))
        panel.imshow(image)
        panel.set_title(f"{name.capitalize()}\n{_caption(sample)}", fontsize=8)
        panel.set_axis_off()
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


def _caption(sample: Sample) -> str:
    """A long label is shortened, and the count never is."""
    return f"{textwrap.fill(sample.label, 20, max_lines=2, placeholder='...')}: {sample.count}"
