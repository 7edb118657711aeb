"""The page on which a user leafs through the marked photos. It works offline, and loads one photo at a time."""

from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from pydantic import BaseModel

from countlens.core.files import write_text
from countlens.models.counts import Count
from countlens.new_photos.drawing import Marker
from countlens.new_photos.marked import COPIES, PLAIN, POINTS, MarkedPhoto
from countlens.plots.templates import render_template

PAGE = "index.html"


class _Shown(BaseModel):
    """A count in words."""

    value: str
    range: str
    review: str


class _Slide(BaseModel):
    """What the page's script knows of a photo. The addresses are empty if it can't be shown."""

    name: str
    counts: list[_Shown]
    note: str = ""
    points: str = ""
    plain: str = ""
    original: str = ""


def most_doubtful_first(marked: Sequence[MarkedPhoto]) -> list[MarkedPhoto]:
    """Those to review, then the others, each by the error to expect. Last come those that can't be shown."""

    def rank(one: MarkedPhoto) -> tuple[bool, bool, float]:
        counts = one.counted.counts.values()
        return not one.copy, not any(count.review for count in counts), -sum(count.doubt for count in counts)

    return sorted(marked, key=rank)


def write_page(
    folder: Path, marked: Sequence[MarkedPhoto], title: str, totals: Sequence[str], has_points: bool
) -> Path:
    """`totals` has a paragraph for each label. `has_points` is off for a model that only gives numbers."""
    markers = {}
    for index, label in enumerate(marked[0].counted.counts):
        marker = Marker.number(index)
        markers[label] = marker.color, " ".join(f"{x:.1f},{y:.1f}" for x, y in marker.outline(10, 11, 5.5))
    slides = [_slide(one).model_dump() for one in most_doubtful_first(marked)]
    text = render_template(
        "new_photos/page.html.j2", title=title, totals=totals, markers=markers, slides=slides, has_points=has_points
    )
    write_text(folder / PAGE, text)
    return folder / PAGE


def _slide(marked: MarkedPhoto) -> _Slide:
    counted = marked.counted
    if not marked.copy:
        blank = [_shown(Count(None))] * len(counted.counts)
        return _Slide(name=counted.photo.name, counts=blank, note=f"Not counted: {counted.problem}.")
    notes = []
    if counted.is_learned:
        notes.append("The model was trained on this photo.")
    if marked.is_edited:
        notes.append("You have edited its labels. This page shows the model's count.")
    return _Slide(
        name=counted.photo.name,
        counts=[_shown(count) for count in counted.counts.values()],
        note=" ".join(notes),
        points=quote(f"{POINTS}/{marked.view}"),
        plain=quote(f"{PLAIN}/{marked.view}"),
        original=quote(f"{COPIES}/{marked.copy}"),
    )


def _shown(count: Count) -> _Shown:
    value = "no count" if count.value is None else f"{count.value:,}"
    has_range = count.low is not None and count.high is not None
    return _Shown(value=value, range=f"{count.low:,} to {count.high:,}" if has_range else "", review=count.review)
