"""The quantifier study's figures, drawn from its tables alone."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from countlens.analyses.quantifiers.sources import PAPERS_PHOTOS
from countlens.analyses.quantifiers.specs import VAQUUM
from countlens.analyses.quantifiers.vocabulary import BASE, PEOPLE, QUANTIFIERS, SCENES, STATEMENTS
from countlens.plots.style import GREY, Tables, legend_below, model_series, notice, panels

_SCORE_TITLES = {
    "logprob": "Log-probability",
    "logprob_normalised": "Normalised probability",
    "blank": "Blank-image control",
    "rating": "Rating",
    "choice": "Choices",
    "choice_without_base": "Choices, no bare statement",
}
_CURVE_LABELS = {
    "logprob_normalised": "Normalised\nprobability (%)",
    "rating": "Rating (0-100)",
    "choice": "Choices (%)",
    "choice_without_base": "Choices without the\nbare statement (%)",
}
_RIVAL_SCORES = ("logprob_normalised", "rating", "choice_without_base")
_PEOPLE_STYLE = {"color": "black", "marker": ""}
_LEVELS = {"rating": "single ratings", "image": "image means"}
_PREDICTORS = {"count": "true count", "area": "covered area", "estimate": "own count"}


class _PanelRow(NamedTuple):
    """A row of panels, with one panel for each statement."""

    score: str
    label: str
    curves: pd.DataFrame


def draw(name: str, tables: Tables, models: Sequence[str]) -> Figure:
    """Draw the figure called `name`. `models` are all of the study's, which fixes each model's colour."""
    return FIGURES[name](tables, models)


def appropriateness(tables: Tables, models: Sequence[str], dataset: str | None) -> Figure:
    """Each score against the count, below people's ratings. If `dataset` is None, it shows the user's photo sets."""
    table = tables["quantifier_curves"]
    people = table[table["score"] == PEOPLE]
    curves = table[table["score"] != PEOPLE]
    is_own_photos = ~curves["dataset"].isin([VAQUUM, SCENES])
    curves = curves[is_own_photos] if dataset is None else curves[curves["dataset"] == dataset]
    if curves.empty and (people.empty or dataset != VAQUUM):
        return notice(f"No model was asked about quantifiers on {dataset or 'photo sets of your own'}.")

    rows = _panel_rows(people, curves, name_datasets=dataset is None)
    highest_count = max(row.curves["count_max"].max() for row in rows if not row.curves.empty)
    opacity = 0.36 / max(curves["model"].nunique(), 3)  # The models' bands overlap, so more of them are paler.
    figure, axes = panels(len(rows) * len(STATEMENTS), len(STATEMENTS), (1.9, 1.65), narrow_columns=2)
    for index, panel in enumerate(axes):
        row_index, column_index = divmod(index, len(STATEMENTS))
        row, quantifier = rows[row_index], STATEMENTS[column_index]
        _curves_panel(panel, row, quantifier, people, models, opacity)
        panel.set_xlim(0, 1.05 * highest_count)
        panel.locator_params(nbins=3)
        panel.yaxis.set_major_formatter("{x:g}")  # A power of ten above the axis would run into the title.
        if row_index == 0:
            panel.set_title("bare statement" if quantifier == BASE else quantifier)
        if row_index == len(rows) - 1:
            panel.set_xlabel("True count")
        if column_index == 0:
            panel.set_ylabel(row.label)
    figure.suptitle(
        f"Appropriateness against count: {dataset or 'photo sets'}{_on_photos(curves)} (bands: 95% intervals)"
    )
    legend_below(figure)
    return figure


def _on_photos(rows: pd.DataFrame) -> str:
    """For a title, such as ", on 48 of 1,089 photos". It is empty unless rated photos are missing."""
    incomplete = rows[rows["missing_photos"] > 0]
    if incomplete.empty:
        return ""
    photos, missing = incomplete[["photos", "missing_photos"]].iloc[0]
    return f", on {photos:,.0f} of {photos + missing:,.0f} photos"


def _panel_rows(people: pd.DataFrame, curves: pd.DataFrame, name_datasets: bool) -> list[_PanelRow]:
    rows = []
    if not people.empty:
        rows.append(_PanelRow(PEOPLE, "People on VAQUUM\nrating (0-100)", people))
    for dataset, of_dataset in curves.groupby("dataset", sort=False):
        heading = f"{dataset}\n" if name_datasets else ""
        for score, label in _CURVE_LABELS.items():
            rows.append(_PanelRow(score, heading + label, of_dataset[of_dataset["score"] == score]))
    return rows


def _curves_panel(
    panel: Axes, row: _PanelRow, quantifier: str, people: pd.DataFrame, models: Sequence[str], opacity: float
) -> None:
    """Every model's curve for one score and statement. People's curve joins those that are ratings too."""
    curves = row.curves[row.curves["quantifier"] == quantifier]
    for model, (curve, style) in model_series(curves, models).items():
        _curve(panel, curve, model, style, opacity)
    if row.score in (PEOPLE, "rating") and not people.empty:
        human = people[people["quantifier"] == quantifier]
        _curve(panel, human, "people, on VAQUUM's photos", _PEOPLE_STYLE, opacity)
    if row.score != "logprob_normalised":
        panel.set_ylim(-4, 104)
    if curves.empty:
        not_offered = row.score == "choice_without_base" and quantifier == BASE
        text = "not offered" if not_offered else "no answer\nwas read"
        background = {"facecolor": "white", "edgecolor": "none", "pad": 1}
        panel.text(0.5, 0.05, text, ha="center", color=GREY, bbox=background, transform=panel.transAxes)
        panel.grid(False)


def _curve(panel: Axes, curve: pd.DataFrame, label: str, style: Mapping[str, str], opacity: float) -> None:
    colour = style["color"]
    panel.plot(curve["count"], curve["mean"], color=colour, marker=style["marker"], ms=3, lw=1.2, label=label)
    panel.fill_between(curve["count"], curve["ci_low"], curve["ci_high"], color=colour, alpha=opacity, lw=0)


def alignment(tables: Tables, models: Sequence[str], level: str) -> Figure:
    """Correlations with people, between the count-only control and the noise ceiling."""
    table = tables["quantifier_alignment"]
    table = table[table["level"] == level]
    if table.empty:
        return notice("Correlations with people need the vaquum dataset in quantifiers.datasets.")
    limits = tables["quantifier_ceiling"]
    limits = limits[limits["level"] == level].set_index("quantifier").reindex(list(QUANTIFIERS))

    scores = [score for score in _SCORE_TITLES if (table["score"] == score).any()]
    figure, axes = panels(len(scores), 2, (_panel_width(table), 2.5), share_y=True)
    x = np.arange(len(QUANTIFIERS))
    for panel, score in zip(axes, scores, strict=True):
        panel.hlines(limits["ceiling"], x - 0.45, x + 0.45, "black", lw=1.4, label="people's ceiling")
        panel.hlines(limits["count_only"], x - 0.45, x + 0.45, GREY, "dashed", lw=1, label="count alone")
        _dots(panel, table[table["score"] == score], models, ("spearman", "ci_low", "ci_high"))
        panel.set(title=_SCORE_TITLES[score], ymargin=0.15)
    for left_panel in axes[::2]:
        left_panel.set_ylabel("Spearman correlation")
    figure.suptitle(f"Correlation with people's {_LEVELS[level]}{_on_photos(table)} (bars: 95% intervals)")
    legend_below(figure)
    return figure


def rivals(tables: Tables, models: Sequence[str], name: str, rival: str) -> Figure:
    """Partial correlations on the synthetic scenes: with the true count on the left, and with `rival` on the right."""
    table = tables[name]
    table = table[table["dataset"] == SCENES]
    scores = [score for score in _RIVAL_SCORES if (table["score"] == score).any()]
    if not scores:
        return notice(f"This figure needs answers on {SCENES}: add it to quantifiers.datasets.")

    figure, axes = panels(2 * len(scores), 2, (_panel_width(table), 2.3), share_y=True)
    for score, left, right in zip(scores, axes[::2], axes[1::2], strict=True):
        left.set_ylabel(f"{_SCORE_TITLES[score]}\npartial Spearman")
        for panel, predictor, held_fixed in ((left, "count", rival), (right, rival, "count")):
            rows = table[(table["score"] == score) & (table["predictor"] == predictor)]
            _dots(panel, rows, models, ("partial", "partial_low", "partial_high"))
            panel.set(ylim=(-1.3, 1.1), yticks=[-1, -0.5, 0, 0.5, 1])
            if score == scores[0]:
                panel.set_title(f"{_PREDICTORS[predictor].capitalize()}, with {_PREDICTORS[held_fixed]} held fixed")
    figure.suptitle("What quantifiers follow on synthetic scenes (bars: 95% intervals)")
    legend_below(figure)
    return figure


def _dots(panel: Axes, table: pd.DataFrame, models: Sequence[str], columns: tuple[str, str, str]) -> None:
    """Put the models side by side for each quantifier. `columns` name the value and the two ends of its interval."""
    series = model_series(table, models)
    spacing = min(0.84 / len(series), 0.2)
    if "published" in table and table["published"].notna().any():
        panel.plot(
            [], [], marker="o", ms=6, mfc="none", mec=GREY, ls="", label=f"published, on all {PAPERS_PHOTOS:,} photos"
        )

    undefined = []
    for position, (model, (rows, style)) in enumerate(series.items()):
        rows = rows.set_index("quantifier").reindex(list(QUANTIFIERS))
        offset = spacing * (position - (len(series) - 1) / 2)
        x = np.arange(len(QUANTIFIERS)) + offset
        value, low, high = rows[list(columns)].to_numpy(float).T
        colour = style["color"]
        panel.vlines(x, low, high, colour, lw=1)
        panel.plot(x, value, color=colour, marker=style["marker"], ls="", label=model)
        if "published" in rows:
            panel.plot(x, rows["published"], marker="o", ms=6, mfc="none", mec=colour, ls="")
        undefined += [(place, colour) for place in x[np.isnan(value)]]
    if undefined:
        _mark_undefined(panel, undefined)
    if len(undefined) == len(series) * len(QUANTIFIERS):
        panel.text(0.5, 0.3, "all undefined", ha="center", color=GREY, transform=panel.transAxes)

    panel.axhline(0, color=GREY, lw=0.6)
    panel.set_xticks(range(len(QUANTIFIERS)), QUANTIFIERS)
    panel.set_xlim(-0.5, len(QUANTIFIERS) - 0.5)
    panel.grid(False, axis="x")
    for boundary in range(1, len(QUANTIFIERS)):
        panel.axvline(boundary - 0.5, color="#E8E8E8", lw=0.8, zorder=0)


def _mark_undefined(panel: Axes, undefined: Sequence[tuple[float, str]]) -> None:
    """Draw a cross for each (x, colour) in a grey strip below the scale, where it can't be taken for a value."""
    for x, colour in undefined:
        panel.plot(x, 0.04, "x", color=colour, transform=panel.get_xaxis_transform(), scaley=False)
    panel.add_artist(Rectangle((0, 0), 1, 0.08, color="#EEEEEE", transform=panel.transAxes, zorder=1.8))
    panel.plot([], [], "x", color=GREY, label="undefined")


def _panel_width(table: pd.DataFrame) -> float:
    """In inches, with room for every model's dots."""
    return max(3.6, 1 + 0.4 * int(table["model"].nunique()))


FIGURES: dict[str, Callable[[Tables, Sequence[str]], Figure]] = {
    "quantifier_curves_vaquum": partial(appropriateness, dataset=VAQUUM),
    "quantifier_curves_scenes": partial(appropriateness, dataset=SCENES),
    "quantifier_curves_photos": partial(appropriateness, dataset=None),
    "quantifier_alignment_images": partial(alignment, level="image"),
    "quantifier_alignment_ratings": partial(alignment, level="rating"),
    "quantifier_number_or_area": partial(rivals, name="quantifier_number_or_area", rival="area"),
    "quantifier_true_or_own_count": partial(rivals, name="quantifier_true_or_own_count", rival="estimate"),
}
