"""The figure of the errors on one set of photographs, by label, true count and size of the objects."""

from collections.abc import Mapping, Sequence

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from countlens.inference.specs import CLOSED, OPEN
from countlens.plots.style import GREY, Series, dot_heights, dot_plot, legend_below, model_series, panels
from countlens.scoring.certainty import MIN_GROUPS

_TITLES = {"label": "By label", "count": "By true count", "object_size": "By an object's share of the photo"}
_SIZES = {"small": "under 0.3%", "medium": "0.3% to 3%", "large": "over 3%"}
_MEASURES = {"error": "Mean absolute error", "bias": "Bias (answer \N{MINUS SIGN} true count)"}
_MOST_LABELS = 20
_LONGEST_NAME = 30


def errors_by(table: pd.DataFrame, dataset: str, models: Sequence[str]) -> Figure:
    """From errors_by.csv. Each way to split the questions gets two panels: the absolute error and the bias."""
    table = table[(table["dataset"] == dataset) & table["column"].isin(list(_TITLES))]
    table = table[table["prompt"] == table.groupby("model")["prompt"].transform(_shown_way)]
    n_labels = table.loc[table["column"] == "label", "value"].nunique()
    table = _with_sizes(_of_commonest_labels(table))
    parts = {column: table[table["column"] == column] for column in _TITLES if column in set(table["column"])}

    inches_per_dot = 0.115 if (table["note"] != "").any() else 0.07
    row_height = 0.13 + inches_per_dot * table["model"].nunique()
    heights = [0.9 + part["value"].nunique() * row_height for part in parts.values()]
    figure, axes = panels(2 * len(parts), columns=2, size=(4.4, heights))
    for index, (column, part) in enumerate(parts.items()):
        is_cut = column == "label" and n_labels > _MOST_LABELS
        title = f"The {_MOST_LABELS} commonest of {n_labels} labels" if is_cut else _TITLES[column]
        for panel, (measure, label) in zip(axes[2 * index :], _MEASURES.items(), strict=False):
            _draw_measure(panel, part, measure, models)
            panel.set(title=title, xlabel=label)
    figure.suptitle(f"{dataset}: {_ways_in_words(table)}")
    legend_below(figure)
    return figure


def _shown_way(prompts: pd.Series) -> str:
    """Each model is shown with one way of asking: the open one, or else the closed one, or else the first by name."""
    names: list[str] = sorted(prompts.unique())
    for preferred in (OPEN, CLOSED):
        if preferred in names:
            return preferred
    return names[0]


def _ways_in_words(table: pd.DataFrame) -> str:
    """As "open questions, but closed for clip"."""
    ways = table.groupby("model", sort=False)["prompt"].first()
    usual = ways.mode().iloc[-1]
    exceptions = [f"{way} for {model}" for model, way in ways.items() if way != usual]
    return f"{usual} questions, but {', '.join(exceptions)}" if exceptions else f"{usual} questions"


def _of_commonest_labels(table: pd.DataFrame) -> pd.DataFrame:
    """The rows of the commonest labels, in that order, and all rows that are not about a label."""
    by_label = table[table["column"] == "label"]
    commonest = by_label.groupby("value", sort=False)["n"].max().nlargest(_MOST_LABELS).index
    kept = [by_label[by_label["value"] == label] for label in commonest]
    return pd.concat([*kept, table[table["column"] != "label"]])


def _with_sizes(table: pd.DataFrame) -> pd.DataFrame:
    """Adds how many questions each row has, a note for each mean of fewer answers, and whether it rests on few."""
    questions = table.groupby(["column", "value"])["n"].transform("max")
    averaged = table["n"] - table["unread"] - table["runaway"]
    return table.assign(
        questions=questions,
        note=("n = " + averaged.astype(str)).where(averaged < questions, ""),
        is_few=(table["groups"] < MIN_GROUPS) | (averaged < MIN_GROUPS),
    )


def _draw_measure(panel: Axes, part: pd.DataFrame, measure: str, models: Sequence[str]) -> None:
    """Draws a line for each value of one way to split the questions."""
    dots = part.assign(row=part["value"], value=part[measure], low=part[f"{measure}_low"], high=part[f"{measure}_high"])
    lines = dots.drop_duplicates("row")
    rows = list(lines["row"])
    series = model_series(dots, models)
    dot_plot(panel, rows, series)
    names = [_row_name(line.column, line.row, line.questions) for line in lines.itertuples()]
    panel.set_yticks(range(len(rows)), names)
    panel.axvline(0, color=GREY, linewidth=0.8)

    # The interval of two photos can be a hundred times the others. It runs off the panel, and doesn't set the scale.
    settled = dots[~dots["is_few"]]
    shown = pd.concat([dots["value"], settled["low"], settled["high"], pd.Series([0.0, 1.0])])
    margin = 0.08 * (shown.max() - shown.min())
    panel.set_xlim(shown.min() - margin, shown.max() + margin)
    panel.locator_params(axis="x", nbins=4)
    _mark_uncertain(panel, rows, series)


def _row_name(column: str, value: str, questions: int) -> str:
    name = _SIZES[value] if column == "object_size" else str(value)
    if len(name) > _LONGEST_NAME:
        name = name[: _LONGEST_NAME - 1] + "\N{HORIZONTAL ELLIPSIS}"
    size = f"(n = {questions:,})".replace(" ", "\N{NO-BREAK SPACE}")
    return f"{name} {size}"


def _mark_uncertain(panel: Axes, rows: Sequence[str], series: Mapping[str, Series]) -> None:
    """Marks the intervals that leave the panel, and the means of too few photos to have an interval."""
    left, right = panel.get_xlim()
    cut_off = unknown = False
    for index, (dots, style) in enumerate(series.values()):
        heights = dot_heights(dots, rows, index, len(series))
        for edge, leaves, arrow in ((left, dots["low"] < left, "<"), (right, dots["high"] > right, ">")):
            if leaves.any():
                panel.plot([edge] * leaves.sum(), heights[leaves], arrow, color=style["color"], mfc="w", clip_on=False)
                cut_off = True
        lacks_interval = dots["value"].notna() & dots["low"].isna() & dots["is_few"]
        if lacks_interval.any():
            panel.hlines(heights[lacks_interval], left, right, style["color"], "dotted", linewidth=1)
            unknown = True
    if cut_off:
        panel.plot([], [], ">", color=GREY, mfc="w", label="the interval goes on")
    if unknown:
        panel.plot([], [], ":", color=GREY, linewidth=1, label="too few for an interval")
