"""One look for every figure."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from countlens.files import atomic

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
    entries = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        entries.update(zip(labels, handles, strict=True))
    if entries:
        entry_inches = 0.6 + 0.07 * max(map(len, entries))
        columns = max(int(figure.get_figwidth() / entry_inches), 1)
        figure.set_figheight(figure.get_figheight() + 0.2 * (-(-len(entries) // columns) - 1))
        figure.legend(list(entries.values()), list(entries), loc="outside lower center", ncols=columns)


def notice(text: str) -> Figure:
    """Stands in for a figure that has no data, and says why."""
    figure = Figure(figsize=(6, 1.2))
    figure.text(0.5, 0.5, text, ha="center", va="center", wrap=True, color=GREY)
    return figure


def save(figure: Figure, paths: Sequence[Path]) -> None:
    """Write the figure once for each path, in the format of its suffix."""
    for path in paths:
        undated: Mapping[str, None] = {"CreationDate": None} if path.suffix == ".pdf" else {}
        with atomic(path) as scratch:
            figure.savefig(scratch, metadata=undated)
