"""The user's table of counts by hand, which `--checked` names."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path

from countlens.core.errors import InputError
from countlens.datasets import cells
from countlens.datasets.tables import Record, read_table
from countlens.models.counter.vocabulary import Vocabulary
from countlens.new_photos.labels import matching_label
from countlens.new_photos.listing import Photo
from countlens.scoring.writing import without_added_apostrophe

COLUMNS = ("file", "label", "count")


@dataclass(frozen=True)
class HandCounts:
    counts: dict[tuple[str, str], int] = field(default_factory=dict)  # By the photo's name and the label
    blank: set[tuple[str, str]] = field(default_factory=set)  # The rows that are still to be filled in
    other_labels: list[str] = field(default_factory=list)  # Those of the table that are not being counted


def read_hand_counts(
    file: Path, photos: Sequence[Photo], labels: Sequence[str], vocabulary: Vocabulary | None
) -> HandCounts:
    """A row whose count is blank has not been checked yet. It never stands for 0."""
    records = read_table(file, COLUMNS)
    if any(record.cells.keys() >= {"low", "high", "review"} for record in records):
        raise InputError(
            f"{file} has the columns of the model's own counts, so nothing tells which of its rows were checked. "
            "Give a table with only file, label and count, such as the sample that this command writes."
        )
    rows = cells.parse_rows(records, {"file": _PhotoNames(photos).find, "label": _text, "count": _count})
    label_of = cache(partial(matching_label, labels=labels, vocabulary=vocabulary))

    counts: dict[tuple[str, str], int] = {}
    blank, other_labels = set(), []
    for row in rows:
        if row.faults:
            continue
        name, written, count = (row.values[column] for column in COLUMNS)
        label = label_of(written)
        if label is None:
            other_labels.append(written)
        elif count is None:
            blank.add((name, label))
        elif counts.setdefault((name, label), count) != count:
            row.faults.append(f"an earlier row gives {name} {counts[name, label]} {label}, not {count}; keep one")
    # A blank row may name a photo that has gone since.
    cells.refuse_faults(row for row, record in zip(rows, records, strict=True) if not _is_blank(record))
    return HandCounts(counts, blank, list(dict.fromkeys(other_labels)))


def _is_blank(record: Record) -> bool:
    return not record.problem and cells.present(record.cells.get("count")) is None


def _count(cell: object) -> int | None:
    return None if cells.present(cell) is None else cells.count(cell)


def _text(cell: object) -> str:
    return without_added_apostrophe(cells.text(cell))


class _PhotoNames:
    """Finds a photo by its name in the tables. Its whole path will do, or the end of it if only one photo has that."""

    def __init__(self, photos: Sequence[Photo]) -> None:
        self._names = {photo.name for photo in photos}
        self._by_file_name: dict[str, list[Photo]] = {}
        for photo in photos:
            self._by_file_name.setdefault(_parts(photo.name)[-1], []).append(photo)

    def find(self, cell: object) -> str:
        if (exact := without_added_apostrophe(str(cell))) in self._names:
            return exact
        written = _text(cell)
        parts = _parts(written)
        namesakes = self._by_file_name.get(parts[-1], [])
        found = [photo for photo in namesakes if _parts(photo.name) == parts]
        found = found or [photo for photo in namesakes if _parts(photo.path)[-len(parts) :] == parts]
        if not found:
            raise InputError(f"{written!r:.200} is not among the photos; check its subfolder and extension")
        if len(found) > 1:
            raise InputError(f"{written!r:.200} may be {found[0].name} or {found[1].name}; write which")
        return found[0].name


def _parts(path: str) -> list[str]:
    """Whatever the letter case, the spelling of accents, and the direction of the slashes."""
    plain = (cells.optional_text(path) or "").casefold().replace("\\", "/")
    return plain.removeprefix("./").split("/")
