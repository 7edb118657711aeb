"""The figure of one model's answers against the true counts."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from countlens.analyses.counting.confusion_figure import exactly_right
from countlens.analyses.counting.errors import with_errors
from countlens.plots.counts import count_axis
from countlens.plots.style import GREY, in_order, legend_below, model_styles, panels

# Areas of dots, in square points
_ONE_ANSWER = 16
_SMALLEST_DOT = 9
_LARGEST_DOT = 150
_STRIP_HEIGHT = 0.11  # As a share of the scale of counts


def answer_vs_truth(table: pd.DataFrame, model: str, models: Sequence[str]) -> Figure:
    """From confusion.csv, a panel for each test set and way of asking."""
    table = with_errors(in_order(table))  # Before the model is picked, since all models' rows decide what is a runaway
    runs = table[table["model"] == model].groupby(["dataset", "prompt"], sort=False)
    figure, axes = panels(len(runs), size=(3.5, 3.5))
    for panel, ((dataset, prompt), run) in zip(axes, runs, strict=True):
        _draw_run(panel, run, model_styles(models)[model]["color"])
        title = f"{dataset}, {prompt} questions\n{exactly_right(run)}"
        panel.set(title=title, xlabel="True count", ylabel="Answer")
    figure.suptitle(model)
    legend_below(figure)
    return figure


def _draw_run(panel: Axes, run: pd.DataFrame, color: str) -> None:
    is_unread = run["predicted"].isna()
    on_scale = run[~is_unread & ~run["runaway"]]
    counts = pd.concat([run["truth"], on_scale["predicted"]])
    for axis in (panel.xaxis, panel.yaxis):
        count_axis(axis, counts.min(), counts.max())
    ends = panel.get_xlim()
    panel.plot(ends, ends, color=GREY, linewidth=0.8, zorder=1, label="answer = true count")

    dots = [on_scale[["truth", "predicted", "n"]]]
    for name, rows in (("runaway", run[run["runaway"]]), ("unread", run[is_unread])):
        if len(rows):
            height = _add_strip(panel, f"{rows['n'].sum():,} {name}")
            dots.append(rows.groupby("truth", as_index=False)["n"].sum().assign(predicted=height))
    shown = pd.concat(dots)
    area_of_one = min(_ONE_ANSWER, _LARGEST_DOT / shown["n"].max())
    areas = np.maximum(area_of_one * shown["n"], _SMALLEST_DOT)
    panel.scatter(shown["truth"], shown["predicted"], areas, color=color, alpha=0.65, linewidth=0, zorder=2)


def _add_strip(panel: Axes, name: str) -> float:
    """Adds a grey strip on top of the panel, for answers that have no place on the scale. Returns its middle."""
    scale = panel.yaxis.get_transform()
    start, end = scale.transform(panel.get_xlim())  # The y axis began with the same limits.
    height = _STRIP_HEIGHT * (end - start)
    bottom, old_top = panel.get_ylim()
    middle, top = scale.inverted().transform(scale.transform([old_top]) + height * np.array([0.5, 1]))

    panel.axhspan(old_top, top, facecolor="#EEEEEE", edgecolor="white", zorder=1)
    names = [label.get_text() for label in panel.get_yticklabels()]
    panel.set_yticks([*panel.get_yticks(), middle], [*names, name])
    panel.set_ylim(bottom, top)
    return float(middle)
