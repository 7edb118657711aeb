"""One look for every figure."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import offset_copy
from numpy.typing import ArrayLike, NDArray

from countlens.core.files import atomic
from countlens.datasets.roles import NOT_TESTS, SCENES
from countlens.plots.grid import NARROW_WIDTH, PanelFigure

Tables = Mapping[str, pd.DataFrame]
Style = Mapping[str, Any]
"""Keyword arguments for one of matplotlib's plotting functions."""

# Okabe and Ito's palette, then Paul Tol's: both are made for colour-blind readers.
PALETTE = (
    "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9",
    "#332288", "#882255", "#999933", "#44AA99", "#AA4499", "#117733",
)  # fmt: skip
MARKERS = "osD^vPX<>hp*"
GREY = "#666666"
_GRID_GREY = "#E8E8E8"
SMALL_LETTERS = 7  # In points. Smaller ones can't be read on a phone.
_DPI = 160
_MOST_WEBP_ROWS = 16_000

mpl.rcParams.update(
    {
        "font.size": 9,
        "axes.titlesize": 10,
        "axes.titley": 1.0,  # Otherwise matplotlib measures every axis again to place the title.
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.grid": True,
        "axes.axisbelow": True,
        "grid.color": _GRID_GREY,
        "legend.frameon": False,
        "lines.markersize": 4,
        "pdf.fonttype": 42,
        "figure.dpi": _DPI,
        "figure.constrained_layout.w_pad": 0.06,
        "figure.constrained_layout.h_pad": 0.07,
        "text.parse_math": False,  # A label with two dollar signs stays text.
    }
)


class Series(NamedTuple):
    """The rows that one line or set of dots shows, and how it looks."""

    rows: pd.DataFrame
    style: Style


def model_styles(models: Sequence[str]) -> dict[str, dict[str, str]]:
    """A colour and a marker for each model. Every figure passes the study's whole list, so they never change."""
    styles = {}
    for index, model in enumerate(models):
        # Each time the colours start over, the markers shift by one, so that no pair repeats.
        shift = index // len(PALETTE)
        styles[model] = {"color": PALETTE[index % len(PALETTE)], "marker": MARKERS[(index + shift) % len(MARKERS)]}
    return styles


def model_series(table: pd.DataFrame, models: Sequence[str]) -> dict[str, Series]:
    """The rows and the style of each model that `table` has, in the order of `models`."""
    series = {}
    for model, style in model_styles(models).items():
        rows = table[table["model"] == model]
        if len(rows):
            series[model] = Series(rows, style)
    return series


def panels(
    n: int,
    columns: int = 3,
    size: tuple[float, float | Sequence[float]] = (3.4, 2.8),
    share_y: bool = False,
    narrow_columns: int = 1,
) -> tuple[PanelFigure, list[Axes]]:
    """A figure of `n` panels of `size` inches each, wrapped after `columns`, or after `narrow_columns` on a phone.

    The height in `size` may also be a list, with one for each row of panels.
    """
    columns = max(min(n, columns), 1)
    rows = max(math.ceil(n / columns), 1)
    width, height = size
    heights = height if isinstance(height, Sequence) else [height] * rows
    figure = PanelFigure(n, columns, width, heights, share_y, narrow_columns)
    return figure, figure.panels


def legend_below(figure: PanelFigure) -> None:
    """One legend for all panels, where it can't cover data."""
    entries = figure.legend_entries()
    if entries:
        figure.add_legend(entries, "outside lower center")


def notice(text: str) -> Figure:
    """Stands in for a figure that has no data, and says why. It is narrow enough for a phone as it is."""
    figure = Figure(figsize=(NARROW_WIDTH, 1.2))
    figure.text(0.5, 0.5, text, ha="center", va="center", wrap=True, color=GREY)
    return figure


def save_all(draw: Callable[[str], Figure], paths: Iterable[Path]) -> None:
    """For each PNG file among `paths`, draws the figure of its name, and saves it as PNG, as PDF and in narrow form."""
    for png in paths:
        if png.suffix != ".png":
            continue
        figure = draw(figure_name(png))
        _lay_out(figure)
        save_png(figure, png)
        _save(figure, png.with_suffix(".pdf"), metadata={"CreationDate": None})

        if isinstance(figure, PanelFigure) and figure.panels:
            figure.stack()
        _lay_out(figure)
        dpi = min(_DPI, _MOST_WEBP_ROWS / figure.get_figheight())
        _save(figure, narrow_file(png), dpi=dpi, pil_kwargs={"quality": 85, "method": 1})


def save_png(figure: Figure, path: Path) -> None:
    _save(figure, path, pil_kwargs={"compress_level": 3})


def _save(figure: Figure, path: Path, **options: Any) -> None:
    """Saves in the format of the suffix. `options` are those of matplotlib's `savefig`."""
    with atomic(path) as scratch:
        figure.savefig(scratch, **options)


def _lay_out(figure: Figure) -> None:
    """Places the panels once. While a figure has a layout engine, matplotlib draws it twice for every file."""
    engine = figure.get_layout_engine()
    if engine is not None:
        engine.execute(figure)
        figure.set_layout_engine(None)


def narrow_file(png: Path) -> Path:
    """The file of a figure's form for phones, as results/figures/accuracy.narrow.webp."""
    return png.with_suffix(".narrow.webp")


def figure_name(path: Path) -> str:
    """As "confusion/clip" for results/figures/confusion/clip.png."""
    return path.relative_to("results/figures").with_suffix("").as_posix()


def error_bars(values: ArrayLike, low: ArrayLike, high: ArrayLike) -> NDArray[np.float64]:
    """Intervals as matplotlib takes them, of shape [2, n_values]. A missing one draws nothing."""
    below = np.subtract(values, low)
    above = np.subtract(high, values)
    return np.array([below, above], float).clip(min=0)


def dodge(index: int, n: int, width: float = 0.6) -> float:
    """How far to move the `index`-th of `n` series aside, so that their intervals don't cover each other."""
    return (index - (n - 1) / 2) * width / max(n, 3)


def dot_plot(panel: Axes, rows: Sequence[str], series: Mapping[str, tuple[pd.DataFrame, Style]]) -> None:
    """Estimates with intervals, on a line for each of `rows`.

    Each series is a table with the columns `row`, `value`, `low` and `high`, and its style. If it has a column `note`,
    that is written beside the panel. If it has a column `clear`, the differences that are not clear are drawn hollow.
    """
    for index, (label, (table, style)) in enumerate(series.items()):
        heights = dot_heights(table, rows, index, len(series))
        errors = error_bars(table["value"], table["low"], table["high"])
        panel.errorbar(table["value"], heights, xerr=errors, linestyle="none", linewidth=1, label=label, **style)
        if "clear" in table:
            unclear = ~table["clear"]
            panel.plot(table["value"][unclear], heights[unclear], ls="none", mfc="white", zorder=3, **style)
        if "note" in table:
            _write_notes(panel, heights, table["note"], style["color"])

    panel.set_yticks(range(len(rows)), rows)
    panel.set_ylim(len(rows) - 0.5, -0.5)
    panel.grid(False, axis="y")
    for boundary in range(1, len(rows)):
        panel.axhline(boundary - 0.5, color=_GRID_GREY, linewidth=0.8, zorder=0)


def dot_heights(table: pd.DataFrame, rows: Sequence[str], index: int, n_series: int) -> pd.Series:
    """Where `dot_plot` draws the dots of its `index`-th series, whose table this is."""
    return table["row"].map(list(rows).index) + dodge(index, n_series, 0.8)


def _write_notes(panel: Axes, heights: Iterable[float], notes: Iterable[str], color: str) -> None:
    beside_panel = offset_copy(panel.get_yaxis_transform(), panel.get_figure(root=True), x=5, units="points")
    for height, note in zip(heights, notes, strict=True):
        if note:
            panel.text(1, height, note, transform=beside_panel, va="center", size=SMALL_LETTERS, color=color)


def in_order(table: pd.DataFrame, column: str = "dataset") -> pd.DataFrame:
    """The rows of the test sets: first the paper's scenes in the paper's order, then all others as they come."""
    tests = table[~table[column].isin(NOT_TESTS)]
    return tests.sort_values(column, kind="stable", key=lambda names: names.map(_position_in_paper))


def _position_in_paper(dataset: str) -> int:
    return SCENES.index(dataset) if dataset in SCENES else len(SCENES)
