"""Figures of what the repairs gain and what they cost. Bars are 95% intervals."""

import math
from collections.abc import Sequence
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from countlens.analyses.repair.methods import MODEL_REPAIRS, REPAIRS
from countlens.plots.style import (
    GREY,
    MARKERS,
    Tables,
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
    columns, width = (2, 4.8) if len(cases) <= 4 else (3, 3.6)
    most_tests = max(len(rows.drop_duplicates(["test", "prompt"])) for _, rows in cases)
    figure, axes = panels(len(cases), columns=columns, size=(width, 1 + 0.6 * most_tests))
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
        label = f"repaired ({name})" if name in REPAIRS else name
        style: Style = {"color": legend_color} | _STYLES[name]
        panel.plot([], linestyle="none", label=label, **style)


def _by_count_figure(table: pd.DataFrame, models: Sequence[str]) -> Figure:
    """The paper's Figure 5: a column for each test set and method, with F1 above and the mean absolute error below."""
    cases = list(in_order(table, "test").groupby(["test", "method"], sort=False))
    width = max(4.4, 0.8 * table["model"].nunique())
    figure, axes = panels(2 * len(cases), columns=len(cases), size=(width, 2.4))
    for column, ((test, method), rows) in enumerate(cases):
        upper, lower = axes[column], axes[len(cases) + column]
        _change_panel(upper, rows.assign(possible=100 - rows["f1_before"]), models, "f1", "F1 (points)")
        _change_panel(lower, rows.assign(possible=-rows["mae_before"]), models, "mae", "MAE")
        upper.set_title(f"{test}, method {method}")
    legend_below(figure)
    return figure


def _change_panel(panel: Axes, rows: pd.DataFrame, models: Sequence[str], measure: str, label: str) -> None:
    """A bar for each model's change in `measure` at each count, in front of a grey one for the `possible` change."""
    series = model_series(rows, models)
    width = 0.8 / len(series)
    for index, (model, (own, style)) in enumerate(series.items()):
        x = own["count"] - 0.4 + width * (index + 0.5)
        change = own[f"{measure}_change"]
        errors = error_bars(change, own[f"{measure}_low"], own[f"{measure}_high"])
        panel.bar(x, own["possible"], width, color="#E4E4E4", label="most that could be gained")
        panel.bar(x, change, width, color=style["color"], label=model, yerr=errors, error_kw={"linewidth": 0.6})
    panel.axhline(0, color="black", linewidth=0.8)
    panel.set(xlabel="Number of objects", ylabel=f"Change in {label}")
    panel.set_xlim(rows["count"].min() - 0.6, rows["count"].max() + 0.6)
    panel.xaxis.set_major_locator(MaxNLocator(12, integer=True, min_n_ticks=1))


def _side_effects_figure(table: pd.DataFrame, models: Sequence[str]) -> Figure:
    """A row for each training set and method, at the lowest seed: counting on the left, other tasks on the right."""
    lowest_seed = table[table["seed"] == table["seed"].min()]
    cases = list(lowest_seed.groupby(["train", "method"]))
    figure, axes = panels(2 * len(cases), columns=2, size=(5.4, 1.8 + 0.9 * table["model"].nunique()))
    for index, ((train, method), rows) in enumerate(cases):
        left, right = axes[2 * index], axes[2 * index + 1]
        is_counting = rows["counts"].notna()

        counting = _counting_dots(rows[is_counting])
        dot_plot(left, list(counting["row"].unique()), model_series(counting, models))
        left.axvline(0, color=GREY, linewidth=0.8)
        left.set(xlabel="Change in accuracy (points)", title=f"Counting ({method}, {train})")

        other = _other_task_dots(rows[~is_counting])
        dot_plot(right, list(other["row"].unique()), model_series(other, models))
        right.set(xlim=(-2, 102), xlabel="Answers unchanged (%)", title=f"Other prompts ({method}, {train})")
    legend_below(figure)
    return figure


def _counting_dots(rows: pd.DataFrame) -> pd.DataFrame:
    clear = [is_clear(row) for row in rows.to_dict("records")]
    notes = [f"{row.before:.0f} \N{RIGHTWARDS ARROW} {row.after:.0f}, n = {row.n}" for row in rows.itertuples()]
    return rows.assign(
        row=rows["prompt"] + ", " + rows["counts"],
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
