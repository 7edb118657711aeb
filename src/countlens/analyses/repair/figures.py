"""Figures of what the repairs gain and what they cost. Bars are 95% intervals."""

import math
from collections.abc import Sequence
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from countlens.analyses.repair.methods import MODEL_REPAIRS, REPAIRS
from countlens.plots.counts import count_axis
from countlens.plots.style import (
    GREY,
    MARKERS,
    Tables,
    dodge,
    dot_plot,
    error_bars,
    in_order,
    legend_below,
    model_series,
    model_styles,
    notice,
    panels,
)
from countlens.scoring.certainty import is_clear

Style = dict[str, Any]  # Keyword arguments of matplotlib's `plot`

# The unrepaired model and the controls have colours of their own. A repair has the colour of its model.
_STYLES: dict[str, Style] = {
    "before": {"color": "black", "marker": "o", "markerfacecolor": "white"},
    "clamped": {"color": GREY, "marker": "|", "markersize": 7},
    "guess by label": {"color": GREY, "marker": "d", "markerfacecolor": "white"},
    "restricted": {"color": GREY, "marker": "x"},
    "bias": {"color": GREY, "marker": "^"},
}
_STYLES |= {name: {"marker": marker} for name, marker in zip(REPAIRS, MARKERS, strict=False)}
_CONTROL_NAMES = {
    "before": "before the repair",
    "clamped": "clamped to the training range",
    "guess by label": "a guess by label, without the image",
    "restricted": "only the listed or trained counts",
    "bias": "a logit shift for each count",
}
_POSSIBLE = "#DDDDDD"
_MOST_ON_A_LINEAR_AXIS = 1000
_WIDTH_OF_ALL_BARS = 110  # In points


def draw(name: str, tables: Tables, models: Sequence[str]) -> Figure:
    """The figure of the table called `name`."""
    for method in MODEL_REPAIRS.values():
        if name in method.tables:
            own: Figure = method.module("figures").draw(name, tables, models)
            return own
    if tables[name].empty:
        return notice("This was not measured. If a repair was skipped, tables/skipped.csv says why.")
    figures = {"repair": _accuracy_figure, "repair_by_count": _by_count_figure, "side_effects": _side_effects_figure}
    return figures[name](tables[name], models)


def _accuracy_figure(table: pd.DataFrame, models: Sequence[str]) -> Figure:
    """A panel for each model and training set, with the accuracy before and after on every test set."""
    cases = list(table.groupby(["model", "train"]))
    cases.sort(key=lambda case: models.index(case[1]["model"].iloc[0]))
    columns, width = (2, 4.8) if len(cases) <= 4 else (3, 3.8)
    most_tests = max(len(rows.drop_duplicates(["test", "prompt"])) for _, rows in cases)
    figure, axes = panels(len(cases), columns=columns, size=(width, 1.2 + 0.6 * most_tests))
    for panel, ((model, train), rows) in zip(axes, cases, strict=True):
        color = model_styles(models)[model]["color"]
        _accuracy_panel(panel, rows, color, legend_color=color if len(cases) == 1 else "black")
        panel.set(xlim=(-2, 102), xlabel="Accuracy (%)", title=f"{model}\ntrained on the set “{train}”")
    legend_below(figure)
    return figure


def _accuracy_panel(panel: Axes, rows: pd.DataFrame, color: str, legend_color: str) -> None:
    """A line for each test set and prompt. Each seed of each repair has its own mark, beside those of the controls."""
    rows = in_order(rows, "test")
    rows = rows.assign(
        row=rows["test"] + ",\n" + rows["prompt"], value=rows["after"], low=rows["after_low"], high=rows["after_high"]
    )
    tests = rows.drop_duplicates("row").assign(low=math.nan, high=math.nan)
    marks = {"before": tests.assign(value=tests["before"]), "clamped": tests.assign(value=tests["clamped"])}
    marks["guess by label"] = tests.assign(value=tests["guess"])
    for method in _STYLES:
        if method in rows["method"].to_numpy():
            marks[method] = rows[rows["method"] == method]

    # A leading underscore keeps these out of the legend, whose marks must stand for every model.
    series = {f"_{name}": (part, {"color": color} | _STYLES[name]) for name, part in marks.items()}
    dot_plot(panel, list(tests["row"]), series)
    for name in marks:
        label = _CONTROL_NAMES.get(name, f"repaired ({name})")
        style: Style = {"color": legend_color} | _STYLES[name]
        panel.plot([], linestyle="none", label=label, **style)


def _by_count_figure(table: pd.DataFrame, models: Sequence[str]) -> Figure:
    """The paper's Figure 5: a row for each test set and method, with F1 and then the mean absolute error."""
    cases = list(in_order(table, "test").groupby(["test", "method"], sort=False))
    width = max(4.2, 0.5 * table["model"].nunique())
    figure, axes = panels(2 * len(cases), columns=2, size=(width, 2.6))
    for f1, error, ((test, method), rows) in zip(axes[::2], axes[1::2], cases, strict=True):
        _change_panel(f1, rows.assign(possible=100 - rows["f1_before"]), models, "f1")
        _change_panel(error, rows.assign(possible=-rows["mae_before"]), models, "mae")
        title = f"{test}, repaired ({method})"
        f1.set(title=title, ylabel="Change in F1 (points)")
        error.set(title=title, ylabel="Change in MAE")
    axes[0].plot([], color=_POSSIBLE, linewidth=6, label="most that could be gained")
    legend_below(figure)
    return figure


def _change_panel(panel: Axes, rows: pd.DataFrame, models: Sequence[str], measure: str) -> None:
    """Each model's change in `measure` at each count, in front of a grey bar for the `possible` change."""
    series = model_series(rows, models)
    lowest, highest = rows["count"].min(), rows["count"].max()
    bar_width = max(_WIDTH_OF_ALL_BARS / max(highest - lowest, 8) / len(series), 2)
    for index, (model, (own, style)) in enumerate(series.items()):
        x = own["count"] + dodge(index, len(series), 0.8)
        change = own[f"{measure}_change"]
        errors = error_bars(change, own[f"{measure}_low"], own[f"{measure}_high"])
        panel.vlines(x, 0, own["possible"], _POSSIBLE, linewidth=bar_width, zorder=1)
        panel.errorbar(x, change, errors, linestyle="none", elinewidth=0.8, label=model, **style)
    panel.axhline(0, color="black", linewidth=0.8)

    if rows[f"{measure}_change"].abs().max() > _MOST_ON_A_LINEAR_AXIS:  # A runaway answer would flatten all the rest.
        panel.set_yscale("symlog", linthresh=10)
        panel.locator_params(axis="y", numticks=7)
        panel.yaxis.set_major_formatter("{x:,g}")
    count_axis(panel.xaxis, lowest, highest)
    panel.set_xlabel("True count")


def _side_effects_figure(table: pd.DataFrame, models: Sequence[str]) -> Figure:
    """For each training set and method, at the lowest seed: a panel of counting, and one of the other tasks."""
    lowest_seed = table[table["seed"] == table["seed"].min()]
    lowest_seed = lowest_seed.assign(is_other_task=lowest_seed["counts"].isna())
    cases = list(lowest_seed.groupby(["train", "method", "is_other_task"]))
    most_rows = max(len(rows.drop_duplicates(["prompt", "counts"])) for _, rows in cases)
    row_height = 0.14 + 0.13 * table["model"].nunique()
    figure, axes = panels(len(cases), columns=2, size=(5.4, 1.1 + most_rows * row_height))
    for panel, ((train, method, is_other_task), rows) in zip(axes, cases, strict=True):
        dots = _other_task_dots(rows) if is_other_task else _counting_dots(rows)
        dot_plot(panel, list(dots["row"].unique()), model_series(dots, models))
        repair = f"{method}, trained on “{train}”"
        if is_other_task:
            panel.set(xlim=(-4, 104), xlabel="Answers unchanged (%)", title=f"Other tasks\n{repair}")
        else:
            panel.axvline(0, color=GREY, linewidth=0.8)
            panel.set(xlabel="Change in accuracy (points)", title=f"Counting another object\n{repair}")
    legend_below(figure)
    return figure


def _counting_dots(rows: pd.DataFrame) -> pd.DataFrame:
    clear = [is_clear(row) for row in rows.to_dict("records")]
    notes = [f"{row.before:.0f} \N{RIGHTWARDS ARROW} {row.after:.0f}, n = {row.n}" for row in rows.itertuples()]
    return rows.assign(
        row=rows["prompt"] + ", counts " + rows["counts"],
        value=rows["gain"],
        low=rows["ci_low"],
        high=rows["ci_high"],
        clear=pd.Series(clear, rows.index, bool),
        note=notes,
    )


def _other_task_dots(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(
        row=rows["prompt"],
        value=rows["unchanged"],
        low=rows["unchanged_low"],
        high=rows["unchanged_high"],
        note=[f"n = {n}" for n in rows["n"]],
    )
