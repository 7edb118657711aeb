"""The quantifier study's figures, drawn from its tables alone."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from countlens.analyses.quantifiers.tables import PEOPLE
from countlens.analyses.quantifiers.vocabulary import BASE, QUANTIFIERS, SCENES, STATEMENTS, VAQUUM
from countlens.plots.style import GREY, Tables, legend_below, model_series, notice, panels

_SCORES = {
    "logprob": "Log-probability",
    "logprob_normalised": "Normalised probability",
    "blank": "Blank-image control",
    "rating": "Rating",
    "choice": "Choice of six",
    "choice_without_base": "Choice of five",
}
_CURVES = {
    PEOPLE: "People on VAQUUM\nrating (0-100)",
    "logprob_normalised": "Normalised\nprobability (%)",
    "rating": "Rating (0-100)",
    "choice": "Chosen of six (%)",
    "choice_without_base": "Chosen of five (%)",
}
_PEOPLE = ("people, on VAQUUM's photos", {"color": "black", "marker": ""})
_LEVELS = {"rating": "single ratings", "image": "image means"}
_PREDICTORS = {"count": "true count", "area": "covered area", "estimate": "own count"}


def appropriateness(tables: Tables, models: Sequence[str], dataset: str | None) -> Figure:
    """Each score against the count, below people's ratings. Without `dataset`: the user's photo sets."""
    table = tables["quantifier_curves"]
    people, table = table[table["score"] == PEOPLE], table[table["score"] != PEOPLE]
    table = table[table["dataset"] == dataset if dataset else ~table["dataset"].isin([VAQUUM, SCENES])]
    if table.empty and (people.empty or dataset != VAQUUM):
        return notice(f"No model was asked about quantifiers on {dataset or 'photo sets of your own'}.")
    rows = [(PEOPLE, _CURVES[PEOPLE], people)] if len(people) else []
    for name, part in table.groupby("dataset", sort=False):
        heading = "" if dataset else f"{name}\n"
        rows += [(score, heading + _CURVES[score], part[part["score"] == score]) for score in [*_CURVES][1:]]
    figure, axes = panels(len(rows) * len(STATEMENTS), len(STATEMENTS), (1.9, 1.65))
    shade = 0.36 / max(table["model"].nunique(), 3)  # Bands add up.
    for index, panel in enumerate(axes):
        (score, label, part), quantifier = rows[index // len(STATEMENTS)], STATEMENTS[index % len(STATEMENTS)]
        part = part[part["quantifier"] == quantifier]
        for model, (line, style) in model_series(part, models).items():
            _curve(panel, line, model, style, shade)
        if score in (PEOPLE, "rating") and len(people):
            _curve(panel, people[people["quantifier"] == quantifier], *_PEOPLE, shade)
        if score != "logprob_normalised":
            panel.set_ylim(-4, 104)
        if part.empty:
            offered = (score, quantifier) != ("choice_without_base", BASE)
            text = "no parsed answers" if offered else "not offered"
            behind = {"facecolor": "white", "edgecolor": "none", "pad": 1}
            panel.text(0.5, 0.05, text, ha="center", color=GREY, bbox=behind, transform=panel.transAxes)
            panel.grid(False)
        panel.set_xlim(0, 1.05 * max(part["count_max"].max() for _, _, part in rows if len(part)))
        panel.set_title(_name(quantifier) if index < len(STATEMENTS) else "")
        panel.set_ylabel(label if quantifier == STATEMENTS[0] else "")
        panel.set_xlabel("Objects" if index >= len(axes) - len(STATEMENTS) else "")
    figure.suptitle(f"Appropriateness against count: {dataset or 'photo sets'} (bands: 95% intervals)")
    figure.align_ylabels()
    legend_below(figure)
    return figure


def _curve(panel: Axes, line: pd.DataFrame, label: str, style: Mapping[str, str], shade: float) -> None:
    colour = style["color"]
    panel.plot(line["count"], line["mean"], color=colour, marker=style["marker"], ms=3, lw=1.2, label=label)
    panel.fill_between(line["count"], line["ci_low"], line["ci_high"], color=colour, alpha=shade, lw=0)


def alignment(tables: Tables, models: Sequence[str], level: str) -> Figure:
    """Correlations with people, between the count-only baseline and the noise ceiling."""
    table, limits = tables["quantifier_alignment"], tables["quantifier_ceiling"]
    table = table[table["level"] == level]
    if table.empty:
        return notice("Correlations with people need the vaquum dataset in quantifiers.datasets.")
    limits = limits[limits["level"] == level].set_index("quantifier").reindex(list(QUANTIFIERS))
    scores = [score for score in _SCORES if (table["score"] == score).any()]
    figure, axes = panels(len(scores), 2, (_width(table), 2.4), share_y=True)
    x = np.arange(len(QUANTIFIERS))
    for index, (panel, score) in enumerate(zip(axes, scores, strict=True)):
        panel.hlines(limits["ceiling"], x - 0.45, x + 0.45, "black", lw=1.4, label="noise ceiling")
        panel.hlines(limits["count_only"], x - 0.45, x + 0.45, GREY, "dashed", lw=1, label="count only")
        _dots(panel, table[table["score"] == score], models, ("spearman", "ci_low", "ci_high"))
        panel.set(title=_SCORES[score], ymargin=0.15, ylabel="" if index % 2 else "Spearman correlation")
    figure.suptitle(f"Correlation with people's {_LEVELS[level]} (bars: 95% intervals)")
    legend_below(figure)
    return figure


def rivals(tables: Tables, models: Sequence[str], name: str, rival: str) -> Figure:
    """On the synthetic scenes, what is left of the true count and of `rival` with the other held fixed."""
    table = tables[name]
    table = table[table["dataset"] == SCENES]
    scores = [s for s in ("logprob_normalised", "rating", "choice_without_base") if s in set(table["score"])]
    if not scores:
        return notice(f"This figure needs answers on {SCENES}: add it to quantifiers.datasets.")
    figure, axes = panels(2 * len(scores), 2, (_width(table), 2.2), share_y=True)
    for index, panel in enumerate(axes):
        score, (own, other) = scores[index // 2], (rival, "count") if index % 2 else ("count", rival)
        part = table[(table["score"] == score) & (table["predictor"] == own)]
        _dots(panel, part, models, ("partial", "partial_low", "partial_high"))
        panel.set(ylim=(-1.3, 1.1), yticks=[-1, -0.5, 0, 0.5, 1])
        panel.set_ylabel("" if index % 2 else f"{_SCORES[score]}\npartial Spearman")
        if index < 2:
            panel.set_title(f"{_PREDICTORS[own].capitalize()}, with {_PREDICTORS[other]} held fixed")
    figure.suptitle("What quantifiers follow on synthetic scenes (bars: 95% intervals)")
    legend_below(figure)
    return figure


def _dots(panel: Axes, table: pd.DataFrame, models: Sequence[str], columns: tuple[str, str, str]) -> None:
    """Models side by side for each quantifier. An undefined value is marked in a strip below the scale."""
    groups = model_series(table, models)
    step = min(0.84 / len(groups), 0.2)
    if "published" in table and table["published"].notna().any():
        panel.plot([], [], marker="o", ms=6, mfc="none", mec=GREY, ls="", label="published")
    strip = []
    for position, (model, (rows, style)) in enumerate(groups.items()):
        rows = rows.set_index("quantifier").reindex(list(QUANTIFIERS))
        x = np.arange(len(QUANTIFIERS)) + step * (position - (len(groups) - 1) / 2)
        value, low, high = (rows[column].to_numpy(float) for column in columns)
        colour, marker = style["color"], style["marker"]
        panel.vlines(x, low, high, colour, lw=1)
        panel.plot(x, value, color=colour, marker=marker, ls="", label=model)
        if "published" in rows:
            panel.plot(x, rows["published"], marker="o", ms=6, mfc="none", mec=colour, ls="")
        strip += [(at, colour) for at in x[np.isnan(value)]]
    for at, colour in strip:
        panel.plot(at, 0.04, "x", color=colour, transform=panel.get_xaxis_transform(), scaley=False)
    if strip:
        panel.add_artist(Rectangle((0, 0), 1, 0.08, color="#EEEEEE", transform=panel.transAxes, zorder=1.8))
        panel.plot([], [], "x", color=GREY, label="undefined")
    if len(strip) == len(groups) * len(QUANTIFIERS):
        panel.text(0.5, 0.3, "all undefined", ha="center", color=GREY, transform=panel.transAxes)
    panel.axhline(0, color=GREY, lw=0.6)
    panel.set_xticks(range(len(QUANTIFIERS)), QUANTIFIERS)
    panel.set_xlim(-0.5, len(QUANTIFIERS) - 0.5)
    panel.grid(False, axis="x")
    for boundary in range(1, len(QUANTIFIERS)):
        panel.axvline(boundary - 0.5, color="#E8E8E8", lw=0.8, zorder=0)


def _width(table: pd.DataFrame) -> float:
    return max(3.6, 1 + 0.4 * int(table["model"].nunique()))


def _name(quantifier: str) -> str:
    return "bare statement" if quantifier == BASE else quantifier


FIGURES: dict[str, Callable[[Tables, Sequence[str]], Figure]] = {
    "quantifier_curves_vaquum": partial(appropriateness, dataset=VAQUUM),
    "quantifier_curves_scenes": partial(appropriateness, dataset=SCENES),
    "quantifier_curves_photos": partial(appropriateness, dataset=None),
    "quantifier_alignment_images": partial(alignment, level="image"),
    "quantifier_alignment_ratings": partial(alignment, level="rating"),
    "quantifier_number_or_area": partial(rivals, name="quantifier_number_or_area", rival="area"),
    "quantifier_true_or_own_count": partial(rivals, name="quantifier_true_or_own_count", rival="estimate"),
}


def draw(name: str, tables: Tables, models: Sequence[str]) -> Figure:
    return FIGURES[name](tables, models)
