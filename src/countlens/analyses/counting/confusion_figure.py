"""The figure of one model's confusion matrices: which answers it gives for each true count."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from countlens.analyses.counting.errors import band
from countlens.plots.style import PALETTE, SMALL_LETTERS, in_order, legend_below, panels

_MOST_COUNTS = 21  # A wider range of counts is shown in bands.
_MOST_COLUMNS_WITH_NUMBERS = 13
_EMPTY_ROW = "#E4E4E4"


@dataclass(frozen=True)
class Matrix:
    """A confusion matrix whose rows and columns are the same bins, so that its diagonal holds the true counts."""

    bins: list[str]  # Such as "4", "15-24" or "25+"
    cells: NDArray[np.int64]  # [true count's bin, answer's bin]
    unread: NDArray[np.int64]  # [true count's bin]


def confusion(table: pd.DataFrame, model: str) -> Figure:
    """From confusion.csv, a panel for each test set and way of asking."""
    runs = in_order(table[table["model"] == model]).groupby(["dataset", "prompt"], sort=False)
    figure, axes = panels(len(runs), size=(3.5, 3.7))
    for panel, ((dataset, prompt), run) in zip(axes, runs, strict=True):
        _draw_matrix(panel, matrix_of(run))
        title = f"{dataset}, {prompt} questions\n{exactly_right(run)}"
        panel.set(title=title, xlabel="Answer", ylabel="True count")
    figure.suptitle(model)
    legend_below(figure)
    return figure


def exactly_right(run: pd.DataFrame) -> str:
    """For one run's rows of confusion.csv, as "3 of 12 exactly right"."""
    right = run.loc[run["predicted"] == run["truth"], "n"].sum()
    return f"{right:,} of {run['n'].sum():,} exactly right"


def matrix_of(run: pd.DataFrame) -> Matrix:
    """From one run's rows of confusion.csv. Answers beyond the true counts get one bin on each side."""
    lowest, highest = int(run["truth"].min()), int(run["truth"].max())
    bins = _single_counts(lowest, highest) if highest - lowest < _MOST_COUNTS else _bands(lowest, highest)
    if (run["predicted"] < min(bins)).any():
        bins = {-np.inf: f"<{min(bins):.0f}"} | bins
    last = max(bins)
    if last > highest and not (run["predicted"] >= last).any():
        del bins[last]
    return _tally(run, bins)


def _single_counts(lowest: int, highest: int) -> dict[float, str]:
    """The name of each bin, by the count at which it starts. The last bin holds all higher counts."""
    bins: dict[float, str] = {count: str(count) for count in range(lowest, highest + 1)}
    return bins | {highest + 1: f"{highest + 1}+"}


def _bands(lowest: int, highest: int) -> dict[float, str]:
    """As `_single_counts`, with the bands that errors_by.csv has."""
    bands = band(pd.Series([lowest, highest]))
    first, last = bands.cat.codes
    names = list(bands.cat.categories[first : last + 2])
    starts = [int(name.rstrip("+").split("-")[0]) for name in names]
    return dict(zip(starts, [*names[:-1], f"{starts[-1]}+"], strict=True))


def _tally(run: pd.DataFrame, bins: dict[float, str]) -> Matrix:
    starts = list(bins)
    rows = np.digitize(run["truth"].to_numpy(float), starts) - 1
    answers = run["predicted"].to_numpy(float)
    columns = np.where(np.isnan(answers), len(bins), np.digitize(answers, starts) - 1)
    cells = np.zeros((len(bins), len(bins) + 1), np.int64)
    np.add.at(cells, (rows, columns), run["n"].to_numpy())
    return Matrix(list(bins.values()), cells[:, :-1], cells[:, -1])


def _draw_matrix(panel: Axes, matrix: Matrix) -> None:
    cells, answers = matrix.cells, matrix.bins
    if matrix.unread.any():
        cells, answers = np.column_stack([cells, matrix.unread]), [*answers, "unread"]
        panel.axvline(len(matrix.bins) - 0.5, color="black", linewidth=0.8)
    questions = cells.sum(axis=1, keepdims=True)
    shares = 100 * cells / np.where(questions, questions, np.nan)  # Rows without questions stay blank.

    rows, columns = np.arange(len(matrix.bins)), np.arange(len(answers))
    row_edges, column_edges = np.arange(len(rows) + 1) - 0.5, np.arange(len(columns) + 1) - 0.5
    panel.pcolormesh(column_edges, row_edges, shares, cmap="Blues", vmin=0, vmax=100)
    panel.set(facecolor=_EMPTY_ROW, ylim=(row_edges[-1], row_edges[0]), xlim=(column_edges[0], column_edges[-1]))
    panel.grid(False)
    _frame_diagonal(panel, matrix)

    is_small = len(columns) <= _MOST_COLUMNS_WITH_NUMBERS
    lies_flat = is_small and max(len(name) for name in matrix.bins) <= 3
    size = 8 if is_small else SMALL_LETTERS
    panel.set_xticks(columns, answers, size=size, rotation=0 if lies_flat else 90)
    if matrix.unread.any():
        panel.get_xticklabels()[-1].set_rotation(90)
    panel.set_yticks(rows, matrix.bins, size=size)
    if is_small:
        _write_shares(panel, shares)


def _frame_diagonal(panel: Axes, matrix: Matrix) -> None:
    """An answer in the band of its true count may still be wrong, so a band's frame is dotted."""
    asked = np.flatnonzero(matrix.cells.sum(axis=1) + matrix.unread)
    single = [row for row in asked if matrix.bins[row].isdigit()]
    banded = [row for row in asked if row not in single]
    for rows, label, line in ((single, "right answers", "-"), (banded, "in the right band, exact or not", ":")):
        if rows:
            centres = np.array(rows)[:, None]
            x = centres + np.array([-0.5, 0.5, 0.5, -0.5, -0.5, np.nan])  # NaN lifts the pen.
            y = centres + np.array([-0.5, -0.5, 0.5, 0.5, -0.5, np.nan])
            panel.plot(x.ravel(), y.ravel(), line, color=PALETTE[1], linewidth=1.3, label=label, clip_on=False)


def _write_shares(panel: Axes, shares: NDArray[np.float64]) -> None:
    for row, column in np.argwhere(shares >= 0.5):
        share = shares[row, column]
        color = "white" if share > 55 else "black"
        text = f"{share:.0f}"
        panel.text(column, row, text, ha="center", va="center", size=SMALL_LETTERS, color=color, in_layout=False)
