"""The accuracy and cost of each way of asking, and their paired differences."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from countlens.analyses.ways.rows import Way
from countlens.plots.style import GREY, Tables, dot_plot, in_order, legend_below, model_series, notice, panels

_INCHES_PER_DOT = 0.13


def draw(name: str, tables: Tables, models: Sequence[str]) -> Figure:
    return {"ways": _accuracy_and_cost, "way_comparisons": _differences}[name](tables[name], models)


def _accuracy_and_cost(table: pd.DataFrame, models: Sequence[str]) -> Figure:
    costs = [way.cost.replace(" and ", ", ") for way in Way.from_table(table)]
    dots = table.assign(row=table["prompt"], value=table["accuracy"], note=costs)
    figure, axes = _by_dataset(dots, models)
    for panel in axes:
        panel.set(xlim=(-2, 102), xlabel="Accuracy (%)")
    return figure


def _differences(table: pd.DataFrame, models: Sequence[str]) -> Figure:
    if table.empty:
        return notice("No dataset is asked about in two ways.")
    accuracies = zip(table["accuracy"], table["other_accuracy"], strict=True)
    notes = [f"{first:.0f}% vs {second:.0f}%" for first, second in accuracies]
    rows = table["prompt"] + "\nminus " + table["other"]
    figure, axes = _by_dataset(table.assign(row=rows, value=table["difference"], note=notes), models)
    for panel in axes:
        panel.axvline(0, color=GREY, linewidth=0.8)
        panel.set(xlabel="Difference in accuracy (points)")
    return figure


def _by_dataset(dots: pd.DataFrame, models: Sequence[str]) -> tuple[Figure, list[Axes]]:
    """A `dot_plot` for each dataset, as tall as its rows and models need."""
    dots = in_order(dots.assign(low=dots["ci_low"], high=dots["ci_high"]))
    parts = dict(list(dots.groupby("dataset", sort=False)))
    row_height = 0.22 + _INCHES_PER_DOT * dots["model"].nunique()
    heights = [0.9 + row_height * part["row"].nunique() for part in parts.values()]
    figure, axes = panels(len(parts), columns=1, size=(7, heights))
    for panel, (dataset, part) in zip(axes, parts.items(), strict=True):
        dot_plot(panel, list(part["row"].unique()), model_series(part, models))
        panel.set_title(str(dataset))
    legend_below(figure)
    return figure, axes
