"""One look for every figure."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from countlens.core.files import atomic
from countlens.datasets.roles import NOT_TESTS, SCENES

Tables = Mapping[str, pd.DataFrame]

# Okabe and Ito's palette, then Paul Tol's: both are made for colour-blind readers.
PALETTE = (
    "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9",
    "#332288", "#882255", "#999933", "#44AA99", "#AA4499", "#117733",
)  # fmt: skip
MARKERS = "osD^vPX<>hp*"
GREY = "#666666"

mpl.rcParams.update(
    {
        "font.size": 9,
        "axes.titlesize": 10,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.grid": True,
        "axes.axisbelow": True,
        "grid.color": "#E8E8E8",
        "legend.frameon": False,
        "lines.markersize": 4,
        "pdf.fonttype": 42,
        "savefig.dpi": 200,
        "text.parse_math": False,  # A label with two dollar signs stays text.
    }
)


def model_styles(models: Sequence[str]) -> dict[str, dict[str, str]]:
    """A colour and a marker for each model. Every figure passes the study's whole list, so they never change."""
    return {
        model: {"color": PALETTE[i % len(PALETTE)], "marker": MARKERS[(i + i // len(MARKERS)) % len(MARKERS)]}
        for i, model in enumerate(models)
    }


def model_series(table: pd.DataFrame, models: Sequence[str]) -> dict[str, tuple[pd.DataFrame, Mapping[str, Any]]]:
    """The rows and the style of each model that `table` has."""
    present = set(table["model"])
    return {m: (table[table["model"] == m], style) for m, style in model_styles(models).items() if m in present}


def panels(
    n: int, columns: int = 3, size: tuple[float, float] = (3.4, 2.8), share_y: bool = False
) -> tuple[Figure, list[Axes]]:
    """A figure of `n` panels of `size` inches each, wrapped after `columns`."""
    columns = max(min(n, columns), 1)
    rows = max(-(-n // columns), 1)
    figure = Figure(figsize=(max(size[0] * columns, 5), size[1] * rows + 0.5), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, sharey=share_y).flat)
    for unused in axes[n:]:
        unused.remove()
    return figure, axes[:n]


def legend_below(figure: Figure) -> None:
    """One legend for all panels, where it can't cover data, in as many columns as fit."""
    entries: dict[str, Any] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        entries.update(zip(labels, handles, strict=True))
    if entries:
        entry_inches = 0.6 + 0.07 * max(map(len, entries))
        columns = max(int(figure.get_figwidth() / entry_inches), 1)
        figure.set_figheight(figure.get_figheight() + 0.2 * (-(-len(entries) // columns) - 1))
        place: Any = "outside lower center"
        figure.legend(list(entries.values()), list(entries), loc=place, ncols=columns)


def notice(text: str) -> Figure:
    """Stands in for a figure that has no data, and says why."""
    figure = Figure(figsize=(6, 1.2))
    figure.text(0.5, 0.5, text, ha="center", va="center", wrap=True, color=GREY)
    return figure


def save_all(draw: Callable[[str], Figure], paths: Iterable[Path]) -> None:
    """`draw` gets each figure's name, and each path the format of its suffix."""
    for name, files in groupby(sorted(paths, key=figure_name), figure_name):
        figure = draw(name)
        for path in files:
            with atomic(path) as scratch:
                figure.savefig(scratch, metadata={"CreationDate": None} if path.suffix == ".pdf" else {})
            figure.set_layout_engine("none")  # Laying it out again for the next format would take as long as drawing.


def error_bars(values: Any, low: Any, high: Any) -> NDArray[np.float64]:
    """Intervals as matplotlib takes them. A missing one draws nothing."""
    return np.array([np.subtract(values, low), np.subtract(high, values)], float).clip(min=0)


def dodge(index: int, n: int, width: float = 0.6) -> float:
    """How far to move the `index`-th of `n` series aside, so that their intervals don't cover each other."""
    return (index - (n - 1) / 2) * width / max(n, 3)


def dot_plot(panel: Axes, rows: Sequence[str], series: Mapping[str, tuple[Any, Mapping[str, Any]]]) -> None:
    """Estimates with intervals. Each series is a table of `row`, `value`, `low` and `high`, and its style.

    A row's `note` is written beside the panel, and a difference that is not `clear` is hollow.
    """
    for index, (label, (table, style)) in enumerate(series.items()):
        y = table["row"].map(list(rows).index) + dodge(index, len(series), 0.8)
        errors = error_bars(table["value"], table["low"], table["high"])
        panel.errorbar(table["value"], y, xerr=errors, linestyle="none", linewidth=1, label=label, **style)
        if "clear" in table:
            panel.plot(table["value"][~table["clear"]], y[~table["clear"]], ls="none", mfc="white", zorder=3, **style)
        for height, note in zip(y, table.get("note", []), strict=False):
            panel.text(
                1.02, height, note, transform=panel.get_yaxis_transform(), va="center", size=7, color=style["color"]
            )
    panel.set_yticks(range(len(rows)), rows)
    panel.set_ylim(len(rows) - 0.5, -0.5)
    panel.grid(False, axis="y")
    for boundary in range(1, len(rows)):
        panel.axhline(boundary - 0.5, color="#E8E8E8", linewidth=0.8, zorder=0)


def figure_name(path: Path) -> str:
    return path.relative_to("results/figures").with_suffix("").as_posix()


def in_order(table: pd.DataFrame, column: str = "dataset") -> pd.DataFrame:
    """The test sets, with the paper's first."""
    table = table[~table[column].isin(NOT_TESTS)]
    return table.sort_values(column, kind="stable", key=lambda names: names.map(lambda n: [*SCENES, n].index(n)))
