"""The figure of the errors on one set of photographs, by label, true count and size of the objects."""

import textwrap
from collections.abc import Sequence

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from countlens.inference.specs import CLOSED, OPEN
from countlens.plots.style import GREY, dot_plot, legend_below, model_series, panels

_TITLES = {"label": "Label", "count": "True count", "object_size": "Size of the objects"}
_MOST_LABELS = 20
_GROUPS_FOR_A_BAR = 4


def errors_by(table: pd.DataFrame, dataset: str, models: Sequence[str]) -> Figure:
    """From errors_by.csv. Each way to split the questions gets two panels: the absolute error and the bias."""
    table = table[table["dataset"] == dataset]
    table = table[table["prompt"] == table.groupby("model")["prompt"].transform(_shown_way)]

    present = set(table["column"])
    parts = {column: table[table["column"] == column] for column in _TITLES if column in present}
    n_questions = {column: part.groupby("value", sort=False)["n"].max() for column, part in parts.items()}
    n_questions["label"] = n_questions["label"].nlargest(_MOST_LABELS)

    row_height = 0.13 + 0.06 * table["model"].nunique()
    heights = [0.5 + len(by_value) * row_height for by_value in n_questions.values()]
    figure, axes = panels(2 * len(parts), columns=2, size=(4, [height + 0.5 for height in heights]))
    for left, right, (column, part) in zip(axes[::2], axes[1::2], parts.items(), strict=True):
        _draw_measure(left, part, "error", n_questions[column], models)
        _draw_measure(right, part, "bias", n_questions[column], models)
        left.set_title(f"{_TITLES[column]} (questions)", loc="left")

    axes[-2].set_xlabel("Mean absolute error")
    axes[-1].set_xlabel("Bias: too few or too many")
    figure.suptitle(dataset)
    legend_below(figure)
    return figure


def _shown_way(prompts: pd.Series) -> str:
    """Each model is shown with one way of asking: the open one, or else the closed one, or else the first by name."""
    names: list[str] = sorted(prompts.unique())
    for preferred in (OPEN, CLOSED):
        if preferred in names:
            return preferred
    return names[0]


def _draw_measure(panel: Axes, part: pd.DataFrame, measure: str, n_questions: pd.Series, models: Sequence[str]) -> None:
    """Draws a line for each value in the index of `n_questions`."""
    values = list(n_questions.index)
    part = part[part["value"].isin(values)]
    too_few_groups = part["groups"] < _GROUPS_FOR_A_BAR
    dots = part.assign(
        row=part["value"],
        value=part[measure],
        low=part[f"{measure}_low"].mask(too_few_groups),
        high=part[f"{measure}_high"].mask(too_few_groups),
    )
    dot_plot(panel, values, model_series(dots, models))

    names = [f"{textwrap.shorten(str(value), 30, placeholder='...')} ({n})" for value, n in n_questions.items()]
    panel.set_yticks(range(len(values)), names)
    panel.axvline(0, color=GREY, linewidth=0.8)
