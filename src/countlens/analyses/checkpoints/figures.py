"""Accuracy and error over the steps of each training run."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from countlens.plots.style import Style, Tables, in_order, legend_below, model_styles, notice, panels


def draw(name: str, tables: Tables, models: Sequence[str]) -> Figure:
    """Two panels for each dataset, with a curve for each run and way of asking."""
    table = in_order(tables["checkpoints"])
    if table.empty:
        return notice("The checkpoints share no questions.")
    table = table.assign(curve=table["run"].astype(str) + ", " + table["prompt"])
    styles = model_styles(list(table["curve"].unique()))
    datasets = list(table["dataset"].unique())

    figure, axes = panels(2 * len(datasets), columns=2, size=(3.6, 2.3))
    for dataset, accuracy_panel, error_panel in zip(datasets, axes[::2], axes[1::2], strict=True):
        for label, points in table[table["dataset"] == dataset].groupby("curve", sort=False):
            _curve(accuracy_panel, points, ("accuracy", "ci_low", "ci_high"), label, styles[label])
            _curve(error_panel, points, ("mae", "mae_low", "mae_high"), label, styles[label])
        accuracy_panel.set(title=dataset, xlabel="Step", ylabel="Accuracy (%)", ylim=(-2, 102))
        error_panel.set(title=dataset, xlabel="Step", ylabel="Mean absolute error")
        error_panel.set_ylim(bottom=0)
        error_panel.set_xlim(accuracy_panel.get_xlim())
    legend_below(figure)
    return figure


def _curve(panel: Axes, points: pd.DataFrame, columns: tuple[str, str, str], label: str, style: Style) -> None:
    """`columns` hold the value and the two ends of its interval."""
    points = points.sort_values("step")
    value, low, high = (points[column] for column in columns)
    panel.fill_between(points["step"], low, high, color=style["color"], alpha=0.15, linewidth=0)
    panel.plot(points["step"], value, label=label, **style)
    is_base = points["is_base"]
    panel.plot(points["step"][is_base], value[is_base], linestyle="none", markerfacecolor="white", **style)
    panel.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
