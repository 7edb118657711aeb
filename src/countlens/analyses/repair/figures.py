"""Figures of what the repair gains and what it costs. Bars are 95% intervals."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from countlens.analyses.repair.methods import REPAIRS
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

_LOOKS: dict[str, dict[str, Any]] = {
    "before": {"color": "black", "marker": "o", "markerfacecolor": "white"},
    "clamped": {"color": GREY, "marker": "|", "markersize": 7},
    "restricted": {"color": GREY, "marker": "x"},
    "bias": {"color": GREY, "marker": "^"},
}
_LOOKS |= {name: {"marker": marker} for name, marker in zip(REPAIRS, MARKERS, strict=False)}


def draw(name: str, tables: Tables, models: Sequence[str]) -> Figure:
    if tables[name].empty:
        return notice("No head was trained or tested. tables/skipped.csv says why.")
    return {"repair": _repair, "repair_by_count": _by_count, "side_effects": _side_effects}[name](tables[name], models)


def _repair(table: pd.DataFrame, models: Sequence[str]) -> Figure:
    """Before against after on every test set, beside the baselines. Each seed has its own mark."""
    heads = sorted(table.groupby(["model", "train"]), key=lambda head: models.index(head[0][0]))
    columns, width = (2, 4.8) if len(heads) <= 4 else (3, 3.6)
    most = max(len(rows.drop_duplicates(["test", "prompt"])) for _, rows in heads)
    figure, axes = panels(len(heads), columns=columns, size=(width, 1 + 0.6 * most))
    for panel, ((model, train), rows) in zip(axes, heads, strict=True):
        rows = in_order(rows, "test")
        rows = rows.assign(value=rows["after"], low=rows["after_low"], high=rows["after_high"])
        rows["row"] = rows["test"] + ",\n" + rows["prompt"]
        once = rows.drop_duplicates("row").assign(low=float("nan"), high=float("nan"))
        parts = {"before": once.assign(value=once["before"]), "clamped": once.assign(value=once["clamped"])}
        parts |= {name: rows[rows["method"] == name] for name in _LOOKS if (rows["method"] == name).any()}
        color: dict[str, Any] = {"color": model_styles(models)[model]["color"]}
        dot_plot(panel, list(once["row"]), {f"_{name}": (part, color | _LOOKS[name]) for name, part in parts.items()})
        in_legend = color if len(heads) == 1 else color | {"color": "black"}
        for name in parts:
            label = f"repaired ({name})" if name in REPAIRS else name
            panel.plot([], linestyle="none", label=label, **(in_legend | _LOOKS[name]))
        panel.set(xlim=(-2, 102), xlabel="Accuracy (%)", title=f"{model}\ntrained on the set “{train}”")
    legend_below(figure)
    return figure


def _by_count(table: pd.DataFrame, models: Sequence[str]) -> Figure:
    """The paper's Figure 5: a column for each training set, scenes on the left."""
    cases = list(in_order(table, "test").groupby(["test", "method"], sort=False))
    figure, axes = panels(2 * len(cases), columns=len(cases), size=(max(4.4, 0.8 * table["model"].nunique()), 2.4))
    for column, ((test, method), rows) in enumerate(cases):
        series = model_series(rows, models)
        width = 0.8 / len(series)
        for panel, measure, label in zip(
            axes[column :: len(cases)], ("f1", "mae"), ("F1 (points)", "MAE"), strict=True
        ):
            for index, (model, (mine, style)) in enumerate(series.items()):
                x = mine["count"] - 0.4 + width * (index + 0.5)
                room = 100 - mine["f1_before"] if measure == "f1" else -mine["mae_before"]
                change, low, high = (mine[f"{measure}_{part}"] for part in ("change", "low", "high"))
                panel.bar(x, room, width, color="#E4E4E4", label="most that could be gained")
                panel.bar(
                    x,
                    change,
                    width,
                    color=style["color"],
                    label=model,
                    yerr=error_bars(change, low, high),
                    error_kw={"linewidth": 0.6},
                )
            panel.axhline(0, color="black", linewidth=0.8)
            panel.set(xlabel="Number of objects", ylabel=f"Change in {label}")
            panel.set_xlim(rows["count"].min() - 0.6, rows["count"].max() + 0.6)
            panel.xaxis.set_major_locator(MaxNLocator(12, integer=True, min_n_ticks=1))
        axes[column].set_title(f"{test}, method {method}")
    legend_below(figure)
    return figure


def _side_effects(table: pd.DataFrame, models: Sequence[str]) -> Figure:
    cases = list(table[table["seed"] == table["seed"].min()].groupby(["train", "method"]))
    figure, axes = panels(2 * len(cases), columns=2, size=(5.4, 1.8 + 0.9 * table["model"].nunique()))
    for index, ((train, method), rows) in enumerate(cases):
        counting, other = rows[rows["counts"].notna()], rows[rows["counts"].isna()]
        sides = (
            counting.assign(
                row=counting["prompt"] + ", " + counting["counts"],
                value=counting["gain"],
                low=counting["ci_low"],
                high=counting["ci_high"],
                clear=pd.Series(list(map(is_clear, counting.to_dict("records"))), counting.index, bool),
                note=[f"{r.before:.0f} \N{RIGHTWARDS ARROW} {r.after:.0f}, n = {r.n}" for r in counting.itertuples()],
            ),
            other.assign(
                row=other["prompt"],
                value=other["unchanged"],
                low=other["unchanged_low"],
                high=other["unchanged_high"],
                note=[f"n = {n}" for n in other["n"]],
            ),
        )
        left, right = axes[2 * index : 2 * index + 2]
        for panel, side in zip((left, right), sides, strict=True):
            dot_plot(panel, list(side["row"].unique()), model_series(side, models))
        left.axvline(0, color=GREY, linewidth=0.8)
        left.set(xlabel="Change in accuracy (points)", title=f"Counting ({method}, {train})")
        right.set(xlim=(-2, 102), xlabel="Answers unchanged (%)", title=f"Other prompts ({method}, {train})")
    legend_below(figure)
    return figure
