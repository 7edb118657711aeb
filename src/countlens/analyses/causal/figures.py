"""One figure for each model: patching, the causes of wrong answers, steering, and adapters by place."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from countlens.analyses.causal.verdict import CAUSES
from countlens.plots.style import GREY, PALETTE, Tables, dot_plot, error_bars

_RANGE = (-0.25, 1.25)
_DECODER = {"image": "image tokens", "question": "question tokens", "answer": "answer position"}
_VISION = {"object": ("the object's patches", PALETTE[3]), "elsewhere": ("as many others", GREY)}
_STEERING = {
    "steer": ("towards the truth", PALETTE[2]),
    "steer-random": ("random", GREY),
    "steer-away": ("away from it", PALETTE[4]),
}


def draw(name: str, tables: Tables, models: Sequence[str]) -> Figure:
    model = name.partition("/")[2]
    effects, errors = (_where(tables[table], model=model) for table in ("causal", "causal_errors"))
    places = _where(tables.get("causal_places", effects[:0]), model=model)
    figure = Figure(figsize=(7.2, 7.8 if len(places) else 6), layout="constrained")
    figure.suptitle(model, fontweight="bold")
    heights = [3, 1.7, 3] if len(places) else [1, 1]
    panels = list(figure.subplots(len(heights), 2, width_ratios=[2, 3], height_ratios=heights).flat)
    _patching(panels[0], panels[1], effects)
    if len(places):
        _places(panels[2], panels[3], places)
        panels[3].sharex(panels[1])
    _errors(panels[-2], errors)
    for experiment, (label, color) in _STEERING.items():
        _curve(panels[-1], _where(effects, experiment=experiment), color, label, 100)
    panels[-1].set(xlabel="After decoder layer", ylabel="Wrong answers mended (%)", ylim=(-3, 103))
    panels[-1].set_xlim(panels[1].get_xlim())
    titles = ["Patching the vision encoder", "Patching the decoder"]
    titles += ["Adapters before the decoder", "Adapters in the decoder"] * bool(len(places))
    for letter, panel, title in zip(
        "abcdef", panels, [*titles, "The count was", "Steering (a diagnosis)"], strict=False
    ):
        panel.set_title(f"{letter}  {title}", loc="left")
        if panel.get_legend_handles_labels()[0]:
            panel.legend(loc="upper center", bbox_to_anchor=(0.5, -0.22), ncols=2, fontsize=8)
    return figure


def _where(table: pd.DataFrame, **values: str) -> pd.DataFrame:
    return table[(table[list(values)] == pd.Series(values)).all(axis=1)]


def _curve(panel: Axes, rows: pd.DataFrame, color: str, label: str, scale: float = 1) -> None:
    effect, low, high = (scale * rows[name].to_numpy(float) for name in ("effect", "ci_low", "ci_high"))
    layers = rows["layer"].to_numpy(float)
    panel.plot(layers, effect, color=color, marker="o", markersize=3, label=label)
    # An interval without bounds fills the panel.
    panel.fill_between(layers, np.maximum(low, -1e3), np.minimum(high, 1e3), color=color, alpha=0.15, linewidth=0)
    panel.xaxis.set_major_locator(MaxNLocator(integer=True))


def _patching(vision: Axes, decoder: Axes, effects: pd.DataFrame) -> None:
    for site, (label, color) in _VISION.items():
        _curve(vision, _where(effects, experiment="patch-vision", site=site), color, label)
    for (site, label), color in zip(_DECODER.items(), PALETTE, strict=False):
        _curve(decoder, _where(effects, experiment="patch", site=site), color, label)
        equal = _where(effects, experiment="patch-equal-area", site=site)
        decoder.plot(equal["layer"], equal["effect"], color=color, linestyle="--", linewidth=1)
    decoder.plot([], [], color=GREY, linestyle="--", linewidth=1, label="at equal area")
    vision.set(xlabel="After vision block", ylabel="Effect on the answer", ylim=_RANGE)
    decoder.set(xlabel="After decoder layer", ylabel="Effect on the answer", ylim=_RANGE)


def _places(before: Axes, decoder: Axes, places: pd.DataFrame) -> None:
    decoder.sharey(before)
    for row in places.itertuples():
        inside = row.place not in ("vision", "connector")
        x, width = (row.place, 0.7)
        if inside:
            x, width = (row.first_layer - 1 + row.last_layer) / 2, 0.94 * (row.last_layer - row.first_layer + 1)
        errors = 100 * error_bars([row.effect], [row.ci_low], [row.ci_high])
        (decoder if inside else before).bar(x, 100 * row.effect, width, yerr=errors, color=PALETTE[5])
    before.set_ylabel("Validation loss\nremoved (%)")
    decoder.set_xlabel("Decoder layers")


def _errors(panel: Axes, errors: pd.DataFrame) -> None:
    table = errors.rename(columns={"cause": "row", "share": "value", "ci_low": "low", "ci_high": "high"})
    styles = {"wrong": {"color": PALETTE[1], "marker": "o"}, "right": {"color": GREY, "marker": "s"}}
    series = {
        f"{kind} answers": (_where(table, answers=kind), styles[kind])
        for kind in styles
        if kind in set(table["answers"])
    }
    dot_plot(panel, CAUSES, series)
    panel.set_yticks(range(len(CAUSES)), [cause.replace(" on", "\non").replace("and ", "and\n") for cause in CAUSES])
    panel.set(xlabel="Share of the answers (%)", xlim=(-3, 103))
