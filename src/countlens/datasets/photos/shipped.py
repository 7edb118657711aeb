"""Questions from tables in the forms that benchmarks ship in: Parquet with its images inside, JSON, and others."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from countlens.core.errors import InputError
from countlens.datasets import cells
from countlens.datasets.locations import is_url
from countlens.datasets.photos.columns import Wanted, other_names
from countlens.datasets.photos.embedded import EmbeddedPhoto, image_columns
from countlens.datasets.photos.metadata import photo_path
from countlens.datasets.photos.nested import read_nested
from countlens.datasets.photos.question import Question, SetAside
from countlens.datasets.photos.subject import subject_of
from countlens.datasets.tables import MAX_ROWS, Record, column_name

_YES_OR_NO = ("yes", "no")


@dataclass(frozen=True)
class _Layout:
    """What one table calls our columns. Its photos are `embedded`, or else the column `file_name` names them."""

    embedded: str | None
    names: dict[str, str]  # From our name to the table's
    own: list[str]  # Its other columns

    def lists_of(self, record: Record) -> list[str]:
        """The row's columns that have an entry for each of its questions. Empty if it has just one question."""
        asking = [self.names[ours] for ours in ("question", "label") if ours in self.names]
        lists = [name for name in asking if isinstance(record.cells.get(name), list)]
        if not lists:
            return []
        count = self.names["count"]
        parent, dot, _ = count.rpartition(".")
        siblings = [name for name in record.cells if dot and name.startswith(f"{parent}.")]
        return list(dict.fromkeys([count, *lists, *siblings]))


@dataclass(frozen=True)
class ShippedQuestions:
    questions: list[Question]
    notes: list[str]
    set_aside: SetAside


def read_shipped(files: Sequence[Path], root: Path, columns: Wanted) -> ShippedQuestions:
    """A question for each row of the files, or for each entry of a row's lists. No photo is opened.

    A row is named after its split and its position from 0, such as test-17, however the split is cut into files.
    """
    questions: list[Question] = []
    set_aside = SetAside()
    rows_so_far: Counter[str | None] = Counter()
    lacks_labels = False
    for path in files:
        records = read_nested(path, [column_name((columns or {}).get("count", "count"))])
        layout = _layout(path, records, columns)
        lacks_labels |= "label" not in layout.names
        split = split_of_table(path.relative_to(root))
        for row, record in enumerate(records):
            name = f"{split or 'row'}-{rows_so_far[split] + row}"
            photo = EmbeddedPhoto(path, layout.embedded, row) if layout.embedded else None
            for sample_id, entry in _entries(record, layout, name).items():
                if _text(entry, layout.names["count"]).lower() in _YES_OR_NO:
                    set_aside.add("Questions whose answer is yes or no", sample_id)
                    continue
                question = _parse(entry, layout)
                file_name = name if photo else question.file_name
                question = replace(question, id=sample_id, file_name=file_name, stored_at=photo)
                questions.append(replace(question, split=question.split or split))
        rows_so_far[split] += len(records)
        if len(questions) > MAX_ROWS:
            raise InputError(f"{root} has more than the limit of {MAX_ROWS:,} questions. Choose a part with `table`.")
    if not questions:
        raise InputError(f"{files[0]} has no question whose answer is a count. {' '.join(set_aside.notes())}".strip())

    if not all(question.split for question in questions):
        questions = [replace(question, split=None) for question in questions]
    notes = _note_missing_shards(files)
    if lacks_labels:
        first = questions[0]
        notes.append(f'There is no column of labels, so each is taken from its question, such as "{first.label}".')
    return ShippedQuestions(questions, notes, set_aside)


def split_of_table(path: Path) -> str | None:
    """The split that a file such as data/test-00000-of-00002.parquet or test/0000.parquet holds."""
    first_word = re.split(r"[-_.]", path.name.lower())[0]
    return cells.SPLIT_NAMES.get(first_word) or cells.SPLIT_NAMES.get(path.parent.name.lower())


def _note_missing_shards(files: Sequence[Path]) -> list[str]:
    found: Counter[tuple[Path, str, int]] = Counter()
    for path in files:
        if shard := re.match(r"(.+)-\d{5}-of-(\d{5})", path.name):
            found[path.parent, shard[1], int(shard[2])] += 1
    notes = []
    for (_, name, total), number in found.items():
        if number < total:
            notes.append(f"Of the {total} files of the {name} split, the questions come from only {number}.")
    return notes


def _layout(path: Path, records: Sequence[Record], columns: Wanted) -> _Layout:
    written = list(dict.fromkeys(name for record in records for name in record.cells))
    chosen: dict[str, str] = {ours: column_name(theirs) for ours, theirs in (columns or {}).items()}
    chosen_photo = chosen.pop("image", None) or chosen.pop("file_name", None)
    embedded = _embedded_column(path, chosen_photo)
    if chosen_photo and not embedded:
        chosen["file_name"] = chosen_photo
    found = ", ".join(map(repr, [*image_columns(path), *written]))[:300]

    names = {}
    for ours, theirs in chosen.items():
        if (name := _column_called([theirs], written)) is None:
            raise InputError(f"{path} has no column {theirs!r}, which `columns` names (found: {found}).")
        names[ours] = name
    usual_names = {
        "file_name": [] if embedded else ["file_name", *other_names("file_name"), "image_url", "url"],
        "question": ["question", "questions"],
        "label": ["label"],
        "count": ["count"],
        "group": ["group"],
        "split": ["split"] if _names_splits(records) else [],
    }
    for ours, candidates in usual_names.items():
        free = [name for name in written if name not in names.values()]
        if ours not in names and (name := _column_called(candidates, free)):
            names[ours] = name

    has = {"image": embedded or names.get("file_name"), "count": names.get("count")}
    has["question"] = names.get("question") or names.get("label")
    if missing := [ours for ours, name in has.items() if not name]:
        pairs = ",".join(f"{ours}=NAME" for ours in missing)
        raise InputError(
            f"{path} has no column named {', '.join(missing)} (found: {found}). It needs an image, a count, and a "
            f"question or a label. Say which is which: --columns {pairs} on the command line, or "
            f"columns: {{{missing[0]}: NAME}} in a config."
        )
    return _Layout(embedded, names, [name for name in written if name not in names.values()])


def _embedded_column(path: Path, chosen: str | None) -> str | None:
    by_name = {column_name(name): name for name in image_columns(path)}
    if chosen:
        return by_name.get(chosen)
    if len(by_name) > 1 and "image" not in by_name:
        raise InputError(f"{path} has images in the columns {', '.join(by_name)}. Name one: --columns image=NAME.")
    return by_name.get("image") or next(iter(by_name.values()), None)


def _column_called(candidates: Sequence[str], written: Collection[str]) -> str | None:
    """The first of the names that the table has. "answer" also finds `qa.answer`, if it is the only such field."""
    for candidate in candidates:
        fields = [name for name in written if name.endswith(f".{candidate}")]
        if candidate in written:
            return candidate
        if len(fields) == 1:
            return fields[0]
    return None


def _names_splits(records: Sequence[Record]) -> bool:
    """A column `split` with other values than ours is one of the table's own."""
    return all(_text(record, "split").lower() in cells.SPLIT_NAMES for record in records)


def _text(record: Record, column: str) -> str:
    return cells.optional_text(record.cells.get(column)) or ""


def _entries(record: Record, layout: _Layout, name: str) -> dict[str, Record]:
    """By its id, a row for each of the row's questions."""
    holder, dot, _ = layout.names["count"].rpartition(".")
    if dot and record.cells.get(holder) == []:
        return {}
    lists = layout.lists_of(record)
    if not lists:
        return {name: record}
    values = [record.cells.get(column) for column in lists]
    lengths = {len(value) if isinstance(value, list) else None for value in values}
    if len(lengths) > 1:
        return {name: Record(record.place, {}, f"{' and '.join(lists)} must be lists of one length")}
    entries = {}
    for index, entry in enumerate(zip(*(record.cells[column] for column in lists), strict=True)):
        own_cells = record.cells | dict(zip(lists, entry, strict=True))
        entries[f"{name}-{index}"] = Record(f"{record.place}, question {index + 1}", own_cells)
    return entries


def _parse(record: Record, layout: _Layout) -> Question:
    ours = {ours: record.cells.get(theirs) for ours, theirs in layout.names.items()}
    row = cells.RowParser(record._replace(cells=ours))
    file_name = "" if layout.embedded else row.parse("file_name", _name_or_link, "")
    count = row.parse("count", _count, 0)
    text = row.parse("question", _question, None)
    if text and cells.optional_text(ours.get("label")) is None:
        label = subject_of(text)
    elif "label" in layout.names:
        label = row.parse("label", cells.label, "")
    else:
        label = row.parse("question", cells.text, "")  # The fault is then the missing question's.
    group = row.parse("group", cells.optional_text, None)
    split = row.parse("split", cells.split, None) if "split" in layout.names else None

    own_columns = {}
    for column in layout.own:
        if (cell := _own_cell(record.cells.get(column))) is not None:
            own_columns[column] = cell
    return Question(
        place=row.place,
        file_name=file_name,
        class_name=label,
        class_names=(label,),
        label=label,
        count=count,
        text=text,
        split=split,
        group=group,
        own_columns=own_columns,
        faults=tuple(row.faults),
    )


def _name_or_link(value: object) -> str:
    written = cells.text(value)
    return written if is_url(written) else photo_path("", value)


def _count(value: object) -> int:
    """A list of points or boxes stands for their number."""
    if isinstance(value, list) and all(isinstance(item, list | dict | tuple) for item in value):
        return len(value)
    return cells.count(value)


def _question(value: object) -> str | None:
    """A benchmark's prompt keeps its line breaks."""
    if cells.question(value) is None:
        return None
    if not isinstance(value, str):
        raise InputError(f"{value!r:.60} is not text")
    return value.strip()


def _own_cell(value: object) -> str | None:
    """A list of words is joined. Other nested cells, such as points, can't split the scores."""
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return cells.optional_text(", ".join(value))
    return None if isinstance(value, list | dict | tuple) else cells.optional_text(value)
