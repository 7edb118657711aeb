"""The layer-wise figure: the paper's Figures 4 and S1-S5, with a panel for each split."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from countlens.plots.style import GREY, Tables, error_bars, legend_below, notice, panels

_LENS_SPLIT = "none"  # A lens is not trained, so it has no split.
_SPLIT_TITLES = {
    "paper": "The paper's folds",
    "layout": "Layouts held out",
    "object": "Layouts and objects held out",
    "shuffled": "Shuffled labels",
    _LENS_SPLIT: "Logit lens (no training)",
}
# The colour and line style of each representation that has layers. These are not the models' colours.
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
# The colour and marker of each that has none
_POINTS = {
    "Enc": ("#000000", "*"),
    "Enc_random": (GREY, "X"),
    "pixels": (GREY, "s"),
    "area": (GREY, "o"),
    "size": (GREY, "^"),
}
_MEANINGS = {
    "V_mean": "image tokens' mean",
    "V_last": "last image token",
    "H_mean": "all tokens' mean",
    "H_last": "prompt's last token",
    "Answer": "token before the number",
    "Lens": "the model's own head",
    "Lens_digits": "own head, digits only",
    "Out": "own head, no norm",
    "Enc": "vision encoder",
    "Enc_random": "random encoder",
    "pixels": "16 x 16 pixels",
    "area": "lit area alone",
    "size": "objects' size alone",
}
# These are probed with one scaling only, and are shown in every panel of their split.
_CONTROLS = ("pixels", "area", "size")


def draw(name: str, tables: Tables, models: Sequence[str]) -> Figure:
    """Draw the figure `layers/MODEL/DATASET`."""
    _, model, dataset = name.split("/")
    probes = _of_run(tables["probes"], model, dataset)
    summary = _of_run(tables["probe_summary"], model, dataset).iloc[0]
    title = f"{model} on {dataset}"
    if probes.empty:
        return notice(f"{title} was not probed: {summary['notes']}.")

    cases = _panel_cases(probes)
    n_layers = int(probes["layer"].max())
    is_control = probes["representation"].isin(_CONTROLS)
    figure, axes = panels(len(cases), columns=2 if len(cases) == 4 else 3, size=(3.6, 2.7), share_y=True)
    for panel, (scaling, split) in zip(axes, cases, strict=True):
        has_scaling = probes["scaling"] == scaling
        _accuracies(panel, probes[(probes["split"] == split) & (has_scaling | is_control)], n_layers)
        _reference_lines(panel, summary, split)
        suffix = ", standardised" if scaling == "standard" else ""
        panel.set_title(_SPLIT_TITLES[split] + suffix)
    if pd.notna(summary["counts"]):
        title += f": probes choose among {summary['counts']:.0f} counts"
    figure.suptitle(title)
    legend_below(figure)
    return figure


def _of_run(table: pd.DataFrame, model: str, dataset: str) -> pd.DataFrame:
    return table[(table["model"] == model) & (table["dataset"] == dataset)]


def _panel_cases(probes: pd.DataFrame) -> list[tuple[str, str]]:
    """The (scaling, split) of each panel: those that have a curve over layers, and not only points at layer 0."""
    in_layers = probes[probes["layer"] > 0]
    present = set(zip(in_layers["scaling"], in_layers["split"], strict=True))
    cases = []
    for scaling in ("none", "standard"):
        cases += [(scaling, split) for split in _SPLIT_TITLES if (scaling, split) in present]
    return cases


def _accuracies(panel: Axes, probes: pd.DataFrame, n_layers: int) -> None:
    """A curve for each representation that has layers. The others are points, side by side from layer 0 leftwards."""
    for name, (color, line) in _CURVES.items():
        curve = probes[probes["representation"] == name].sort_values("layer")
        if not curve.empty:
            panel.plot(curve["layer"], curve["accuracy"], line, color=color, linewidth=1.3, label=_label(name))
            panel.fill_between(curve["layer"], curve["ci_low"], curve["ci_high"], color=color, alpha=0.08, linewidth=0)

    spacing = max(n_layers / 22, 0.2)
    points = [name for name in _POINTS if (probes["representation"] == name).any()]
    for index, name in enumerate(points):
        point = probes[probes["representation"] == name]
        color, marker = _POINTS[name]
        panel.errorbar(
            [-index * spacing],
            point["accuracy"],
            error_bars(point["accuracy"], point["ci_low"], point["ci_high"]),
            fmt=marker,
            color=color,
            markersize=8 if name == "Enc" else 4,
            elinewidth=0.6,
            label=_label(name),
        )

    ticks = MaxNLocator(6, integer=True).tick_values(0, n_layers)
    panel.set_xticks([tick for tick in ticks if 0 <= tick <= n_layers])
    left = -max(len(points), 1) * spacing
    panel.set(xlim=(left, n_layers + spacing / 2), ylim=(-3, 103), xlabel="Layer", ylabel="Accuracy (%)")


def _label(representation: str) -> str:
    """What it is, and its name in the paper and in probes.csv."""
    meaning = _MEANINGS[representation]
    return meaning if representation in _CONTROLS else f"{meaning} ({representation})"


def _reference_lines(panel: Axes, summary: pd.Series, split: str) -> None:
    """Chance, and the accuracy of the model's own answers. Beside probes, those are held to the counts that occur."""
    if split != _LENS_SPLIT:
        panel.axhline(summary["chance"], color=GREY, linewidth=0.9, linestyle=":", label="chance")
    if split != "shuffled":
        answers = summary["answers"] if split == _LENS_SPLIT else summary["answers_like_probe"]
        panel.axhline(answers, color="black", linewidth=0.9, linestyle="-.", label="the model's answers")
