"""Lays out the small chart of a short answer. Places are percentages of its axis."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from countlens.analyses.findings import Chart
from countlens.plots.style import GREY


@dataclass(frozen=True)
class Row:
    label: str
    text: str  # The value
    color: str
    dot: float
    bar: tuple[float, float] | None  # The start and the length of the interval
    tick: float | None


@dataclass(frozen=True)
class Drawing:
    title: str
    rows: list[Row]
    key: str  # What the axis, the bars and the ticks stand for


def lay_out(chart: Chart, colors: Mapping[str, str]) -> Drawing:
    """A mark without a value is left out."""
    marks = [mark for mark in chart.marks if math.isfinite(mark.value)]
    intervals = [mark.interval if mark.interval and mark.interval.exists else None for mark in marks]
    numbers = [0, *(mark.value for mark in marks), *(mark.reference or 0 for mark in marks)]
    numbers += [end for interval in intervals if interval for end in (interval.low, interval.high)]
    finite = list(filter(math.isfinite, numbers))
    start, end = chart.limits or (min(finite), max(finite))

    def place(value: float) -> float:
        return round(min(max(100 * (value - start) / (end - start or 1), 0), 100), 1)

    def written(value: float) -> str:
        return f"{value:z.{chart.digits}f}{chart.unit}"

    rows = []
    for mark, interval in zip(marks, intervals, strict=True):
        bar = (place(interval.low), round(place(interval.high) - place(interval.low), 1)) if interval else None
        tick = place(mark.reference) if mark.reference is not None and math.isfinite(mark.reference) else None
        rows.append(Row(mark.label, written(mark.value), colors.get(mark.model, GREY), place(mark.value), bar, tick))

    key = f"Scale: {written(start)} to {written(end)}."
    if any(intervals):
        key += " Bars: 95% intervals."
    if chart.reference and any(row.tick is not None for row in rows):
        key += f" Ticks: {chart.reference}."
    return Drawing(chart.title, rows, key)
