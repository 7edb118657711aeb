"""The numbers under a figure: its own rows, in words, as tables that are narrow enough for a phone."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from countlens.analyses.analysis import Numbers

_MOST_ROWS = 1000
_MOST_ROWS_UNFOLDED = 40
_MOST_VALUES_IN_A_ROW = 5  # As many as fit a phone
_USERS_TEXT = ("model", "label", "value")
# These columns hold numbers, and yet name a row.
_NUMBERED = ("count", "truth", "predicted", "layer", "block", "step", "seed", "value")
_NEED_THEIR_HEADING = ("train", "test", "seed", "column", "truth", "counts")  # Their cells say little by themselves.


@dataclass(frozen=True)
class Panel:
    """One small table. Its title says what all its rows have in common."""

    title: str
    headings: list[str]
    rows: list[list[str]]


@dataclass(frozen=True)
class NumberTables:
    file: str
    panels: list[Panel]
    has_intervals: bool
    has_more: bool  # Whether rows were left off

    @property
    def folded(self) -> bool:
        return len(self.panels) > 1 and sum(len(panel.rows) for panel in self.panels) > _MOST_ROWS_UNFOLDED


@dataclass(frozen=True)
class _Wording:
    """`words` has a column's heading under its name, and a code's words under "CODE" or "COLUMN: CODE"."""

    words: Mapping[str, str]

    def heading(self, column: str) -> str:
        return self.words.get(column, column.replace("_", " "))

    def name(self, column: str, cell: object) -> str:
        text = _number(cell)
        if f"{column}: {text}" in self.words:
            return self.words[f"{column}: {text}"]
        if column in (*_USERS_TEXT, "dataset", "train", "test", "prompt"):
            return text
        return self.heading(text)

    def in_title(self, column: str, cell: object) -> str:
        name = self.name(column, cell)
        return f"{self.heading(column)} {name}" if name and column in _NEED_THEIR_HEADING + _NUMBERED else name


def number_tables(rows: pd.DataFrame, numbers: Numbers, words: Mapping[str, str]) -> NumberTables:
    """`rows` are the figure's own. The last column that names a row is its label, and the others title it."""
    wording = _Wording(words)
    columns = numbers.columns.split()
    n_names = next((index for index, column in enumerate(columns) if not _names_a_row(rows[column])), len(columns))
    names, values = columns[:n_names], _with_intervals(columns[n_names:])
    names = [name for name in names if name != numbers.across]
    n_labels = _n_labels(names)
    titles, labels = names[: len(names) - n_labels], names[len(names) - n_labels :]

    shown = rows.head(_MOST_ROWS)
    text = pd.DataFrame({value: _cells(shown, value, ends) for value, ends in values.items()}, index=shown.index)
    text = text.rename(columns=wording.heading)
    title = _joined(shown, titles, wording)
    if n_labels == 1:
        label = shown[labels[0]].map(lambda cell: wording.name(labels[0], cell))
    else:
        label = _joined(shown, labels, wording)

    panels = []
    for own_title, cells in text.groupby(title, sort=False):
        if numbers.across:
            curves = shown[numbers.across].map(lambda cell: wording.name(numbers.across, cell))
            panels += _side_by_side(own_title, cells, label[cells.index], curves[cells.index], wording.heading(*labels))
        else:
            is_filled = (cells != "").any()
            cells = cells.loc[:, is_filled] if is_filled.any() else cells.iloc[:, :1].replace("", "undefined")
            heading = wording.heading(labels[0]) if labels else ""
            for part in _narrow_parts(cells):
                panels.append(_panel(own_title, heading, label[cells.index], part))
    has_intervals = any(values.values())
    return NumberTables(f"tables/{numbers.table}.csv", panels, has_intervals, has_more=len(rows) > _MOST_ROWS)


def _names_a_row(column: pd.Series) -> bool:
    return column.name in (*_NUMBERED, "counts") or not pd.api.types.is_numeric_dtype(column)


def _n_labels(names: Sequence[str]) -> int:
    """A seed, a range of counts or an answer labels a row only together with the column before it."""
    return min(len(names), 2 if list(names[-1:]) in (["seed"], ["counts"]) else 1)


def _with_intervals(columns: Sequence[str]) -> dict[str, list[str]]:
    """Each column of values, with the two that follow it as its interval, if they do."""
    values: dict[str, list[str]] = {}
    for column in columns:
        if column.endswith(("_low", "_high")) and values:
            values[next(reversed(values))].append(column)
        else:
            values[column] = []
    return values


def _cells(rows: pd.DataFrame, value: str, ends: Sequence[str]) -> list[str]:
    cells = []
    for number, *interval in rows[[value, *ends]].itertuples(index=False):
        has_interval = len(interval) == 2 and not any(map(pd.isna, interval))
        cells.append(_number(number) + (f" ({' to '.join(map(_number, interval))})" if has_interval else ""))
    return cells


def _joined(rows: pd.DataFrame, columns: Sequence[str], wording: _Wording) -> pd.Series:
    parts = [[wording.in_title(column, cell) for cell in rows[column]] for column in columns]
    texts = [", ".join(filter(None, of_row)) for of_row in zip(*parts, strict=True)]
    return pd.Series(texts or "", rows.index, object)


def _narrow_parts(cells: pd.DataFrame) -> list[pd.DataFrame]:
    n_parts = math.ceil(cells.shape[1] / _MOST_VALUES_IN_A_ROW)
    width = math.ceil(cells.shape[1] / n_parts)
    return [cells.iloc[:, start : start + width] for start in range(0, cells.shape[1], width)]


def _side_by_side(title: str, cells: pd.DataFrame, label: pd.Series, curves: pd.Series, heading: str) -> list[Panel]:
    """A column for each curve. What has only one row, and so is no curve, gets a table of its own."""
    is_curve = curves.duplicated(keep=False)
    panels = []
    if is_curve.any():
        value = cells.columns[0]
        long = pd.DataFrame({"label": label, "curve": curves, "cell": cells[value]})[is_curve]
        wide = long.pivot_table("cell", "label", "curve", aggfunc="first", fill_value="", sort=False)
        for part in _narrow_parts(wide):
            panels.append(_panel(", ".join(filter(None, [title, value])), heading, wide.index, part))
    if not is_curve.all():
        single = curves[~is_curve]
        if label[~is_curve].nunique() > 1 or label[~is_curve].iloc[0] != "0":
            single = single + f", {heading} " + label[~is_curve]
        panels.append(_panel(title, "", single, cells[~is_curve]))
    return panels


def _panel(title: str, heading: str, labels: Sequence[str], cells: pd.DataFrame) -> Panel:
    rows = [[label, *row] for label, row in zip(labels, cells.itertuples(index=False), strict=True)]
    return Panel(title, [heading, *cells.columns], rows)


def _number(value: object) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if not isinstance(value, float):
        return str(value)
    if value.is_integer() or abs(value) >= 1000:
        return f"{value:z.0f}"
    if abs(value) < 0.01:
        return f"{value:.1g}"
    return f"{value:.1f}" if abs(value) >= 10 else f"{value:.2f}"
