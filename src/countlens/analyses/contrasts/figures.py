"""The figure of the contrasts."""

import textwrap
from collections.abc import Sequence

import pandas as pd
from matplotlib.figure import Figure

from countlens.analyses.contrasts.wording import Contrast
from countlens.plots.style import GREY, Tables, dot_plot, legend_below, model_series, notice, panels
from countlens.scoring.certainty import Change

_LETTERS_IN_A_LINE = 34


def draw(name: str, tables: Tables, models: Sequence[str]) -> Figure:
    """A line for each contrast and way of asking, in a panel for accuracy and one for the error."""
    contrasts = Contrast.from_table(tables["contrasts"])
    if not contrasts:
        return notice("No model was asked about both sides of a contrast in the same way.")
    rows = list(dict.fromkeys(map(_label, contrasts)))
    most_lines = max(row.count("\n") + 1 for row in rows)
    n_models = len({contrast.model for contrast in contrasts})
    row_height = 0.12 + max(0.12 * n_models, 0.14 * most_lines)
    figure, axes = panels(2, columns=2, size=(4, 0.9 + len(rows) * row_height), share_y=True)

    measures = {
        "Difference in accuracy (points)": [contrast.in_accuracy for contrast in contrasts],
        "Difference in capped error (objects)": [contrast.in_error for contrast in contrasts],
    }
    for panel, (title, changes) in zip(axes, measures.items(), strict=True):
        dots = pd.DataFrame(map(_dot, contrasts, changes))
        dot_plot(panel, rows, model_series(dots, models))
        panel.axvline(0, color=GREY, linewidth=0.8)
        panel.set_xlabel(title)
    legend_below(figure)
    return figure


def _label(contrast: Contrast) -> str:
    pairing = "" if contrast.paired else "not paired: "
    lines = [f"{contrast.name}, {contrast.prompt}", f"({pairing}{', '.join(contrast.factors)})"]
    return "\n".join(textwrap.fill(line, _LETTERS_IN_A_LINE) for line in lines)


def _dot(contrast: Contrast, change: Change) -> dict[str, object]:
    """A row of the table that `dot_plot` takes."""
    return {
        "model": contrast.model,
        "row": _label(contrast),
        "value": change.value,
        "low": change.interval.low,
        "high": change.interval.high,
        "clear": change.is_clear,
    }
