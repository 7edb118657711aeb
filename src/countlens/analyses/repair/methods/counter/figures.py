"""The curve of what a counter can read after each block."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from countlens.plots.style import GREY, Tables, error_bars, legend_below, model_series, panels

_MOST_TICKS = 5  # The last is the word "connector".


def draw(name: str, tables: Tables, models: Sequence[str]) -> Figure:
    """A row for each model: the share of exact counts, and then the quality of the points."""
    series = model_series(tables[name], models)
    figure, axes = panels(2 * len(series), columns=2, size=(4.6, 2.9))
    for index, (model, (rows, style)) in enumerate(series.items()):
        counts, points = axes[2 * index : 2 * index + 2]
        styles = {"trained": dict(style), "random": {"color": GREY, "marker": "x", "linestyle": "--"}}
        for encoder, own_style in styles.items():
            curve = rows[rows["encoder"] == encoder]
            label = model if encoder == "trained" else "random encoder"
            errors = error_bars(curve["accuracy"], curve["ci_low"], curve["ci_high"])
            place = curve["depth"] + (0.12 if encoder == "random" else 0)
            counts.errorbar(place, curve["accuracy"], errors, elinewidth=0.6, label=label, **own_style)
            points.plot(curve["depth"], curve["f1"], **own_style)
        counts.set(title=f"{model}: counts", ylabel="Scenes counted exactly (%)")
        points.set(title=f"{model}: places", ylabel="F1 of the points (%)")
        for panel in (counts, points):
            _label_blocks(panel, rows.drop_duplicates("depth"))
    legend_below(figure)
    return figure


def _label_blocks(panel: Axes, blocks: pd.DataFrame) -> None:
    every = -(-len(blocks) // _MOST_TICKS)
    shown = blocks.iloc[::-1].iloc[::every]
    panel.set_xticks(shown["depth"], shown["block"].astype(str))
    panel.set(xlabel="After the vision encoder's block", ylim=(-3, 103))
