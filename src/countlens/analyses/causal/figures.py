"""One figure for each model: patching, the causes of wrong answers, steering, and adapters by place."""

from collections.abc import Sequence
from string import ascii_lowercase

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from countlens.analyses.causal.verdict import CAUSES
from countlens.plots.style import GREY, PALETTE, Tables, dot_plot, error_bars, panels

_EFFECT_RANGE = (-0.25, 1.25)
# The label and the colour of each curve
_DECODER_SITES = {
    "image": ("image tokens", PALETTE[0]),
    "question": ("question tokens", PALETTE[1]),
    "answer": ("answer position", PALETTE[2]),
}
_VISION_SITES = {"object": ("the object's patches", PALETTE[3]), "elsewhere": ("as many others", GREY)}
_STEERING = {
    "steer": ("towards the truth", PALETTE[2]),
    "steer-random": ("random", GREY),
    "steer-away": ("away from it", PALETTE[4]),
}
_ANSWER_STYLES = {"wrong": {"color": PALETTE[1], "marker": "o"}, "right": {"color": GREY, "marker": "s"}}


def draw(name: str, tables: Tables, models: Sequence[str]) -> Figure:
    """Draw the figure `causal/MODEL`. It has a middle row of panels if adapters were tried in several places."""
    model = name.removeprefix("causal/")
    effects = _where(tables["causal"], model=model)
    errors = _where(tables["causal_errors"], model=model)
    places = _where(tables["causal_places"], model=model) if "causal_places" in tables else pd.DataFrame()

    heights = [3.2, 3.2] if places.empty else [3.2, 2.2, 3.2]
    figure, axes = panels(2 * len(heights), columns=2, size=(3.9, heights))
    figure.suptitle(model)
    vision, decoder = axes[:2]
    causes, steering = axes[-2:]

    _vision_patching(vision, effects)
    _decoder_patching(decoder, effects)
    titles = ["Patching the vision encoder", "Patching the decoder"]
    if not places.empty:
        before_decoder, in_decoder = axes[2:4]
        _places(before_decoder, in_decoder, places)
        in_decoder.sharex(decoder)
        titles += ["Adapters before the decoder", "Adapters in the decoder"]
    _causes(causes, errors)
    _steering(steering, effects)
    steering.set_xlim(decoder.get_xlim())
    titles += ["What became of the count", "Steering"]

    for index, panel in enumerate(axes):
        panel.set_title(f"{ascii_lowercase[index]}  {titles[index]}")
        handles, _ = panel.get_legend_handles_labels()
        if handles:
            panel.legend(loc="upper center", bbox_to_anchor=(0.45, -0.22), ncols=2, fontsize=8, columnspacing=0.8)
    return figure


def _vision_patching(panel: Axes, effects: pd.DataFrame) -> None:
    for site, (label, color) in _VISION_SITES.items():
        _curve(panel, _where(effects, experiment="patch-vision", site=site), color, label)
    panel.set(xlabel="After vision block", ylabel="Effect on the answer", ylim=_EFFECT_RANGE)


def _decoder_patching(panel: Axes, effects: pd.DataFrame) -> None:
    for site, (label, color) in _DECODER_SITES.items():
        _curve(panel, _where(effects, experiment="patch", site=site), color, label)
        equal_area = _where(effects, experiment="patch-equal-area", site=site)
        panel.plot(equal_area["layer"], equal_area["effect"], color=color, linestyle="--", linewidth=1)
    panel.plot([], [], color=GREY, linestyle="--", linewidth=1, label="at equal area")
    panel.set(xlabel="After decoder layer", ylabel="Effect on the answer", ylim=_EFFECT_RANGE)


def _steering(panel: Axes, effects: pd.DataFrame) -> None:
    for experiment, (label, color) in _STEERING.items():
        _curve(panel, _where(effects, experiment=experiment), color, label, scale=100)
    panel.set(xlabel="After decoder layer", ylabel="Wrong answers mended (%)", ylim=(-3, 103))


def _places(before_decoder: Axes, in_decoder: Axes, places: pd.DataFrame) -> None:
    """A bar for each place. In the decoder, it spans the layers that the adapter covers."""
    in_decoder.sharey(before_decoder)
    for row in places.itertuples():
        errors = 100 * error_bars([row.effect], [row.ci_low], [row.ci_high])
        if row.place in ("vision", "connector"):
            before_decoder.bar(row.place, 100 * row.effect, 0.7, yerr=errors, color=PALETTE[5])
        else:
            centre = (row.first_layer - 1 + row.last_layer) / 2
            n_layers = row.last_layer - row.first_layer + 1
            in_decoder.bar(centre, 100 * row.effect, 0.94 * n_layers, yerr=errors, color=PALETTE[5])
    before_decoder.set(xlabel="Place of the adapter", ylabel="Validation loss\nremoved (%)")
    in_decoder.set_xlabel("Layers that the adapter changes")


def _causes(panel: Axes, errors: pd.DataFrame) -> None:
    table = errors.rename(columns={"cause": "row", "share": "value", "ci_low": "low", "ci_high": "high"})
    series = {}
    for answers, style in _ANSWER_STYLES.items():
        rows = _where(table, answers=answers)
        if not rows.empty:
            series[f"{answers} answers"] = (rows, style)
    dot_plot(panel, CAUSES, series)
    on_two_lines = [cause.replace(" on", "\non").replace("and ", "and\n") for cause in CAUSES]
    panel.set_yticks(range(len(CAUSES)), on_two_lines)
    panel.set(xlabel="Share of the answers (%)", xlim=(-3, 103))


def _curve(panel: Axes, rows: pd.DataFrame, color: str, label: str, scale: float = 1) -> None:
    layers = rows["layer"].to_numpy(float)
    effect, low, high = scale * rows[["effect", "ci_low", "ci_high"]].to_numpy(float).T
    panel.plot(layers, effect, color=color, marker="o", markersize=3, label=label)
    # An interval without bounds fills the panel.
    panel.fill_between(layers, np.maximum(low, -1e3), np.minimum(high, 1e3), color=color, alpha=0.15, linewidth=0)
    panel.xaxis.set_major_locator(MaxNLocator(7, integer=True))


def _where(table: pd.DataFrame, **values: str) -> pd.DataFrame:
    """The rows that have the given value in each of the given columns."""
    for column, value in values.items():
        table = table[table[column] == value]
    return table
