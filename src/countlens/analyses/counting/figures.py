"""Figures of how well the models count. Bars are 95% intervals."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from countlens.analyses.counting.answers_figure import answer_vs_truth
from countlens.analyses.counting.confusion_figure import confusion
from countlens.analyses.counting.errors_figure import errors_by
from countlens.datasets.roles import BASELINE, NOT_TESTS
from countlens.inference.specs import CLOSED, OPEN
from countlens.plots.counts import count_axis
from countlens.plots.grid import PanelFigure
from countlens.plots.style import (
    GREY,
    Series,
    Style,
    Tables,
    dodge,
    dot_heights,
    dot_plot,
    error_bars,
    in_order,
    legend_below,
    model_series,
    notice,
    panels,
)
from countlens.scoring.certainty import is_clear


class _Measure(NamedTuple):
    """The columns of accuracy_by_count.csv that hold a measure and its interval, and the label of its axis."""

    value: str
    low: str
    high: str
    label: str


_ACCURACY = _Measure("accuracy", "ci_low", "ci_high", "Accuracy (%)")
_F1 = _Measure("f1", "f1_low", "f1_high", "F1 (%)")
_PAPER_WAY_STYLES: dict[str, Style] = {CLOSED: {}, OPEN: {"linestyle": "--", "markerfacecolor": "white"}}
_MOST_JOINED_COUNTS = 25


def draw(name: str, tables: Tables, models: Sequence[str]) -> Figure:
    """The figure of that name. `models` are all of the study's, in the order that gives each its colour."""
    if name.startswith("confusion/"):
        return confusion(tables["confusion"], model=name.removeprefix("confusion/"))
    if name.startswith("answer_vs_truth/"):
        return answer_vs_truth(tables["confusion"], name.removeprefix("answer_vs_truth/"), models)
    if name.startswith("errors_by/"):
        return errors_by(tables["errors_by"], name.removeprefix("errors_by/"), models)
    figures = {
        "accuracy": accuracy,
        "accuracy_by_count": accuracy_by_count,
        "f1_by_count": f1_by_count,
        "f1_open_closed": f1_open_closed,
        "comparisons": comparisons,
    }
    return figures[name](tables, models)


def accuracy(tables: Tables, models: Sequence[str]) -> Figure:
    """A line for each dataset and way of asking, with the test sets first."""
    table = tables["accuracy"]
    table = pd.concat([in_order(table), table[table["dataset"].isin(NOT_TESTS)]])
    table = table.rename(columns={"accuracy": "value", "ci_low": "low", "ci_high": "high"})
    table["row"] = table["dataset"] + ", " + table["prompt"]

    figure, panel = _dots_by_model(table, models, inches_per_dot=0.09)
    _chance_marks(panel, table, models)
    panel.set(xlim=(-2, 102), xlabel="Accuracy (%)")
    legend_below(figure)
    return figure


def _chance_marks(panel: Axes, table: pd.DataFrame, models: Sequence[str]) -> None:
    """A mark at the height of each dot, since models that were scored on other images have another chance."""
    rows = list(table["row"].unique())
    series = model_series(table, models)
    for index, (own, _) in enumerate(series.values()):
        heights = dot_heights(own, rows, index, len(series))
        panel.plot(own["chance"], heights, "|", color=GREY, markersize=8, label="chance" if index == 0 else "_chance")


def comparisons(tables: Tables, models: Sequence[str]) -> Figure:
    """A line for each pair of conditions. The two accuracies are written beside their difference."""
    table = tables["comparisons"].sort_values("comparison", ascending=False, kind="stable")
    if table.empty:
        return notice("The compared datasets share no scenes.")
    names = table["comparison"].str.replace(" - ", " \N{MINUS SIGN} ") + ": " + table["level"]
    table = table.assign(
        row=names.str.removesuffix(": all"),
        value=table["difference"],
        low=table["ci_low"],
        high=table["ci_high"],
        note=[f"{row.second:.0f} \N{RIGHTWARDS ARROW} {row.first:.0f}, n = {row.n}" for row in table.itertuples()],
        clear=[is_clear(row) for row in table.to_dict("records")],
    )

    figure, panel = _dots_by_model(table, models, inches_per_dot=0.14)
    panel.axvline(0, color=GREY, linewidth=0.8)
    panel.set_xlabel("Difference in accuracy (points)")
    legend_below(figure)
    return figure


def accuracy_by_count(tables: Tables, models: Sequence[str]) -> Figure:
    """A panel for each test set and way of asking."""
    parts = in_order(tables["accuracy_by_count"]).groupby(["dataset", "prompt"], sort=False)
    figure, axes = panels(len(parts), share_y=True)
    for panel, ((dataset, prompt), rows) in zip(axes, parts, strict=True):
        _curves(panel, model_series(rows, models), _ACCURACY)
        panel.set_title(f"{dataset}, {prompt} questions")
    legend_below(figure)
    return figure


def f1_by_count(tables: Tables, models: Sequence[str]) -> Figure:
    """The paper's Figure 2: F1 for each count, with closed questions about the baseline."""
    table = tables["accuracy_by_count"]
    table = table[(table["dataset"] == BASELINE) & (table["prompt"] == CLOSED)]
    figure, (panel,) = panels(1, size=(6, 3.3))
    _curves(panel, model_series(table, models), _F1)
    legend_below(figure)
    return figure


def f1_open_closed(tables: Tables, models: Sequence[str]) -> Figure:
    """The paper's Figure 3: a panel for each model that was asked in both of the paper's ways."""
    table = tables["accuracy_by_count"]
    table = table[(table["dataset"] == BASELINE) & table["prompt"].isin([CLOSED, OPEN])]
    asked_openly = table.loc[table["prompt"] == OPEN, "model"]
    by_model = model_series(table[table["model"].isin(asked_openly)], models)

    figure, axes = panels(len(by_model), share_y=True)
    for panel, (model, (rows, model_style)) in zip(axes, by_model.items(), strict=True):
        series = {}
        for prompt, part in rows.groupby("prompt"):
            # The underscore keeps the curve out of the legend, which gets a grey sample of each style.
            series[f"_{prompt}"] = Series(part, {**model_style, **_PAPER_WAY_STYLES[prompt]})
        _curves(panel, series, _F1)
        panel.set_title(model)
    for prompt, style in _PAPER_WAY_STYLES.items():
        axes[0].plot([], color=GREY, marker="o", label=f"{prompt} question", **style)
    legend_below(figure)
    return figure


def _dots_by_model(table: pd.DataFrame, models: Sequence[str], inches_per_dot: float) -> tuple[PanelFigure, Axes]:
    """A `dot_plot` that is as tall as its rows and models need."""
    rows = list(table["row"].unique())
    series = model_series(table, models)
    row_height = 0.12 + inches_per_dot * len(series)
    figure, (panel,) = panels(1, size=(7, 0.8 + len(rows) * row_height))
    dot_plot(panel, rows, series)
    return figure, panel


def _curves(panel: Axes, series: Mapping[str, Series], measure: _Measure) -> None:
    """Draws a measure against the true count. Many counts have few questions each, so no line joins them."""
    counts = pd.concat([rows["count"] for rows, _ in series.values()])
    line: Style = {"linestyle": "none", "markersize": 3} if counts.nunique() > _MOST_JOINED_COUNTS else {}
    for index, (name, (rows, style)) in enumerate(series.items()):
        x = rows["count"] + dodge(index, len(series), 0.5)
        errors = error_bars(rows[measure.value], rows[measure.low], rows[measure.high])
        panel.errorbar(x, rows[measure.value], errors, linewidth=1.3, elinewidth=0.5, label=name, **{**style, **line})

    count_axis(panel.xaxis, counts.min(), counts.max())
    panel.set(xlabel="True count", ylim=(-4, 104), ylabel=measure.label)
