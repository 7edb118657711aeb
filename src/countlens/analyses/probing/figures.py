"""The layer-wise figure: the paper's Figures 4 and S1-S5, with a panel for each split."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from countlens.plots.style import GREY, Tables, error_bars, legend_below, notice, panels

_SPLITS = {
    "paper": "The paper's folds",
    "layout": "Layouts held out",
    "object": "Layouts and objects held out",
    "shuffled": "Shuffled labels",
    "none": "Logit lens (no training)",
}
# Not the models' palette: here a colour is a representation.
_CURVES = {
    "V_mean": ("#4477AA", "-"),
    "V_last": ("#66CCEE", "--"),
    "H_mean": ("#228833", "-"),
    "H_last": ("#CCBB44", "--"),
    "Answer": ("#EE6677", "-"),
    "Lens": ("#AA3377", "-"),
    "Lens_digits": ("#AA3377", ":"),
    "Out": (GREY, "--"),
}
_POINTS = {
    "Enc": ("#000000", "*"),
    "Enc_random": (GREY, "X"),
    "pixels": (GREY, "s"),
    "area": (GREY, "o"),
    "size": (GREY, "^"),
}


def draw(name: str, tables: Tables, models: Sequence[str]) -> Figure:
    _, model, dataset = name.split("/")
    table, summary = (tables[key].set_index(["model", "dataset"]) for key in ("probes", "probe_summary"))
    about = {"model": model, "dataset": dataset, **summary.loc[model, dataset]}
    return layers(table[table.index.isin([(model, dataset)])].reset_index(), about)


def layers(table: pd.DataFrame, summary: Mapping[str, Any]) -> Figure:
    title = f"{summary['model']} on {summary['dataset']}"
    if table.empty:
        return notice(f"{title} was not probed: {summary['notes']}.")
    # The single-number controls are always standardised, and stand in every panel of their split.
    scalar = table["representation"].isin(["area", "size"])
    cases = [(scaling, split) for scaling in ("none", "standard") for split in _SPLITS]
    cases = [(a, b) for a, b in cases if (~scalar & (table["scaling"] == a) & (table["split"] == b)).any()]
    cases = [
        (a, b) for a, b in cases if b == "none" or table["layer"][(table["scaling"] == a) & (table["split"] == b)].max()
    ]
    figure, axes = panels(len(cases), columns=2 if len(cases) == 4 else 3, size=(3.6, 2.9), share_y=True)
    for panel, (scaling, split) in zip(axes, cases, strict=True):
        _panel(
            panel,
            table[
                (table["split"] == split)
                & (
                    (table["scaling"] == scaling)
                    | (table["layer"] == 0) & (scalar | (table["representation"] == "pixels"))
                )
            ],
            int(table["layer"].max()),
        )
        if split != "none":
            panel.axhline(summary["chance"], color=GREY, linewidth=0.9, linestyle=":", label="chance")
        if split != "shuffled":
            said = summary["answers" if split == "none" else "answers_like_probe"]
            panel.axhline(said, color="black", linewidth=0.9, linestyle="-.", label="the model's answers")
        panel.set_title(_SPLITS[split] + (", standardised" if scaling == "standard" else ""))
    figure.suptitle(title + f": probes choose among {summary['counts']:.0f} counts" * pd.notna(summary["counts"]))
    legend_below(figure)
    return figure


def _panel(panel: Axes, rows: pd.DataFrame, n_layers: int) -> None:
    for name, (color, line) in _CURVES.items():
        if len(curve := rows[rows["representation"] == name].sort_values("layer")):
            panel.plot(curve["layer"], curve["accuracy"], color=color, linestyle=line, linewidth=1.3, label=name)
            panel.fill_between(curve["layer"], curve["ci_low"], curve["ci_high"], color=color, alpha=0.08, linewidth=0)
    step = max(n_layers / 22, 0.2)
    present = [name for name in _POINTS if (rows["representation"] == name).any()]
    for index, name in enumerate(present):
        point, (color, marker) = rows[rows["representation"] == name], _POINTS[name]
        errors = error_bars(point["accuracy"], point["ci_low"], point["ci_high"])
        size = 8 if name == "Enc" else 4
        panel.errorbar(
            [-index * step],
            point["accuracy"],
            errors,
            fmt=marker,
            color=color,
            markersize=size,
            elinewidth=0.6,
            label=name,
        )
    panel.set_xticks([tick for tick in MaxNLocator(6, integer=True).tick_values(0, n_layers) if 0 <= tick <= n_layers])
    panel.set(
        xlim=(-max(len(present), 1) * step, n_layers + step / 2), ylim=(-3, 103), xlabel="Layer", ylabel="Accuracy (%)"
    )
