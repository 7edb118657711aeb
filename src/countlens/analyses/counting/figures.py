"""Figures of how well the models count. Bars are 95% intervals."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from countlens.analyses.counting.errors import band
from countlens.datasets.roles import NOT_TESTS
from countlens.plots.style import (
    GREY,
    Tables,
    dodge,
    dot_plot,
    error_bars,
    in_order,
    legend_below,
    model_series,
    notice,
    panels,
)
from countlens.scoring.certainty import is_clear

_MOST_CELLS, _MOST_LABELS, _GROUPS_FOR_A_BAR = 22, 20, 4
_SPLIT_BY = {"label": "Label", "count": "True count", "object_size": "Size of the objects"}


def draw(name: str, tables: Tables, models: Sequence[str]) -> Figure:
    if name.startswith("confusion/"):
        return confusion(tables["confusion"], name.removeprefix("confusion/"))
    if name.startswith("errors_by/"):
        return errors_by(tables["errors_by"], name.removeprefix("errors_by/"), models)
    figures = {f.__name__: f for f in (accuracy, accuracy_by_count, f1_by_count, f1_open_closed, comparisons)}
    return figures[name](tables, models)


def accuracy(tables: Tables, models: Sequence[str]) -> Figure:
    others = tables["accuracy"][tables["accuracy"]["dataset"].isin(NOT_TESTS)]
    table = pd.concat([in_order(tables["accuracy"]), others]).rename(
        columns={"accuracy": "value", "ci_low": "low", "ci_high": "high"}
    )
    table = table.assign(row=table["dataset"] + ", " + table["prompt"])
    figure = _by_model(table, models, chance=table.drop_duplicates("row")["chance"])
    figure.axes[0].set(xlim=(-2, 102), xlabel="Accuracy (%)")
    return figure


def comparisons(tables: Tables, models: Sequence[str]) -> Figure:
    table = tables["comparisons"]
    table = table.assign(value=table["difference"], low=table["ci_low"], high=table["ci_high"])
    if table.empty:
        return notice("The compared datasets share no scenes.")
    table = table.sort_values("comparison", ascending=False, kind="stable")
    rows = (table["comparison"].str.replace(" - ", " \N{MINUS SIGN} ") + ": " + table["level"]).str.removesuffix(
        ": all"
    )
    notes = [f"{row.second:.0f} \N{RIGHTWARDS ARROW} {row.first:.0f}, n = {row.n}" for row in table.itertuples()]
    figure = _by_model(table.assign(row=rows, note=notes, clear=list(map(is_clear, table.to_dict("records")))), models)
    figure.axes[0].axvline(0, color=GREY, linewidth=0.8)
    figure.axes[0].set_xlabel("Difference in accuracy (points)")
    return figure


def accuracy_by_count(tables: Tables, models: Sequence[str]) -> Figure:
    runs = in_order(tables["accuracy_by_count"]).groupby(["dataset", "prompt"], sort=False)
    figure, axes = panels(len(runs), share_y=True)
    for panel, ((dataset, prompt), run) in zip(axes, runs, strict=True):
        _curves(panel, model_series(run, models), ("accuracy", "ci_low", "ci_high"), "Accuracy (%)")
        panel.set_title(f"{dataset}, {prompt} questions")
    legend_below(figure)
    return figure


def f1_by_count(tables: Tables, models: Sequence[str]) -> Figure:
    """The paper's Figure 2."""
    figure, (panel,) = panels(1, size=(6, 3.2))
    table = tables["accuracy_by_count"].query("dataset == 'baseline' and prompt == 'closed'")
    _curves(panel, model_series(table, models), ("f1", "f1_low", "f1_high"), "F1 (%)")
    legend_below(figure)
    return figure


def f1_open_closed(tables: Tables, models: Sequence[str]) -> Figure:
    """The paper's Figure 3."""
    table = tables["accuracy_by_count"].query("dataset == 'baseline' and prompt != 'reworded'")
    both = model_series(table[table["model"].isin(table.query("prompt == 'open'")["model"])], models)
    figure, axes = panels(len(both), share_y=True)
    looks: dict[str, Any] = {"closed": {}, "open": {"linestyle": "--", "markerfacecolor": "white"}}
    for panel, (model, (rows, style)) in zip(axes, both.items(), strict=True):
        series = {f"_{prompt}": (part, {**style, **looks[prompt]}) for prompt, part in rows.groupby("prompt")}
        _curves(panel, series, ("f1", "f1_low", "f1_high"), "F1 (%)")
        panel.set_title(model)
    for prompt, look in looks.items():
        axes[0].plot([], color=GREY, marker="o", label=f"{prompt} question", **look)
    legend_below(figure)
    return figure


def errors_by(table: pd.DataFrame, dataset: str, models: Sequence[str]) -> Figure:
    table = table[table["dataset"] == dataset]
    table = table[table["prompt"] == table.groupby("model")["prompt"].transform("max")]  # Open, where there are both
    parts = {
        title: table[table["column"] == column] for column, title in _SPLIT_BY.items() if column in set(table["column"])
    }
    sizes = {title: part.groupby("value", sort=False)["n"].max() for title, part in parts.items()}
    sizes["Label"] = sizes["Label"].nlargest(_MOST_LABELS)
    heights = [0.5 + len(n) * (0.13 + 0.06 * table["model"].nunique()) for n in sizes.values()]
    figure = Figure(figsize=(7, sum(heights) + 1), layout="constrained")
    grid = figure.subplots(len(parts), 2, height_ratios=heights, sharex="col", sharey="row", squeeze=False)
    for pair, (title, part) in zip(grid, parts.items(), strict=True):
        rows = {
            value: f"{textwrap.shorten(str(value), 30, placeholder='...')} ({n})" for value, n in sizes[title].items()
        }
        part = part[part["value"].isin(rows)]
        for panel, name in zip(pair, ("error", "bias"), strict=True):
            shown = part.assign(row=part["value"], value=part[name], low=part[f"{name}_low"], high=part[f"{name}_high"])
            few = shown["groups"] < _GROUPS_FOR_A_BAR
            dot_plot(
                panel,
                list(rows),
                model_series(shown.assign(low=shown["low"].mask(few), high=shown["high"].mask(few)), models),
            )
            panel.set_yticks(range(len(rows)), rows.values())
            panel.axvline(0, color=GREY, linewidth=0.8)
        pair[0].set_title(f"{title} (questions)", loc="left")
    grid[-1, 0].set_xlabel("Mean absolute error")
    grid[-1, 1].set_xlabel("Bias: too few or too many")
    figure.suptitle(dataset)
    legend_below(figure)
    return figure


def confusion(table: pd.DataFrame, model: str) -> Figure:
    runs = in_order(table[table["model"] == model]).groupby(["dataset", "prompt"], sort=False)
    figure, axes = panels(len(runs), size=(3.5, 3.3))
    for panel, ((dataset, prompt), run) in zip(axes, runs, strict=True):
        run, names = _cells(run)
        cells = run.pivot_table("n", "truth", "predicted", "sum", fill_value=0)
        cells = cells.reindex(columns=sorted({*cells.index, *cells.columns}), fill_value=0)
        shares = 100 * cells.to_numpy() / cells.to_numpy().sum(1, keepdims=True)
        image = panel.imshow(shares, cmap="Blues", vmin=0, vmax=100, aspect="auto")
        turn = 90 * any("-" in name for name in names.values())
        size = 8 if cells.shape[1] <= 12 else 5
        panel.set_xticks(
            range(cells.shape[1]), [names.get(n, f"{n:.0f}") for n in cells.columns], fontsize=size, rotation=turn
        )
        panel.set_yticks(range(len(cells)), [names.get(n, f"{n:.0f}") for n in cells.index], fontsize=size)
        for row, column in np.argwhere(shares >= 0.5) if cells.shape[1] <= 12 else []:
            color = "white" if shares[row, column] > 55 else "black"
            panel.text(column, row, f"{shares[row, column]:.0f}", ha="center", va="center", fontsize=6, color=color)
        panel.set(title=f"{dataset}, {prompt} questions", xlabel="Answer", ylabel="True count")
        panel.grid(False)
    figure.colorbar(image, ax=axes, label="Share of the row (%)", shrink=0.6)
    figure.suptitle(model)
    return figure


def _cells(run: pd.DataFrame) -> tuple[pd.DataFrame, dict[float, str]]:
    """The rows and columns of a confusion matrix, and the names of those that are not one count."""
    top, bottom = run["truth"].max() + 1, max(run["truth"].min() - 1, 0)
    if top - bottom > _MOST_CELLS:
        truth, said = band(run["truth"]), band(run["predicted"])
        names: dict[Any, str] = dict(enumerate([*truth.cat.categories, "?"]))
        return run.assign(truth=truth.cat.codes, predicted=said.cat.codes % len(names)), names
    names = {top: f"{top:.0f}+", top + 1: "?"} | ({bottom: f"\N{LESS-THAN OR EQUAL TO}{bottom:.0f}"} if bottom else {})
    return run.assign(predicted=run["predicted"].clip(bottom, top).fillna(top + 1)), names


def _by_model(table: pd.DataFrame, models: Sequence[str], chance: pd.Series | None = None) -> Figure:
    rows, series = list(table["row"].unique()), model_series(table, models)
    figure, (panel,) = panels(1, size=(7, 0.6 + len(rows) * (0.12 + (0.14 if "note" in table else 0.09) * len(series))))
    dot_plot(panel, rows, series)
    if chance is not None:
        panel.plot(chance, range(len(rows)), "|", color=GREY, markersize=12, label="chance")
    legend_below(figure)
    return figure


def _curves(
    panel: Axes, series: Mapping[str, tuple[pd.DataFrame, Mapping[str, Any]]], columns: tuple[str, str, str], label: str
) -> None:
    for index, (name, (rows, style)) in enumerate(series.items()):
        value, low, high = (rows[column] for column in columns)
        x = rows["count"] + dodge(index, len(series), 0.5)
        panel.errorbar(x, value, yerr=error_bars(value, low, high), linewidth=1.3, elinewidth=0.5, label=name, **style)
    counts = pd.concat([rows["count"] for rows, _ in series.values()])
    panel.set(xlim=(counts.min() - 0.6, counts.max() + 0.6), ylim=(-3, 103), xlabel="Number of objects", ylabel=label)
    panel.xaxis.set_major_locator(MaxNLocator(10, integer=True, min_n_ticks=1))
    if counts.max() > 50:
        panel.set_xscale("symlog", linthresh=10)
        panel.xaxis.set_major_formatter("{x:.0f}")
