"""Find a photo folder's table of counts, in whichever form it has, and turn its rows into questions."""

import posixpath
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from countlens.core.errors import InputError
from countlens.datasets import cells
from countlens.datasets.detection import unread
from countlens.datasets.detection.folder import Folder, split_named
from countlens.datasets.photos import authors
from countlens.datasets.photos.columns import TABLE_SUFFIXES, Table
from countlens.datasets.photos.question import Question
from countlens.datasets.photos.subject import subject_of
from countlens.datasets.tables import Record, limit_rows, read_table

MEASURES = ("area", "size_norm")
METADATA_FILES = ("metadata.csv", "metadata.jsonl", "metadata.parquet")
_REQUIRED = ("file_name", "label", "count")
_OPTIONAL = ("split", "question", "group")


def find_metadata(folder: Folder) -> list[Path]:
    """The files that are named as metadata, unless they list objects."""
    files = _find(folder.root, _metadata_in)
    tables = [Table.at(path, folder.columns) for path in files]
    return [] if all(table.lists_objects for table in tables) else files


def find_other_tables(folder: Folder) -> list[Path]:
    """The tables of counts that have any other name."""
    return _find(folder.root, partial(_tables_in, folder))


def _find(folder: Path, tables_in: Callable[[Path], list[Path]]) -> list[Path]:
    """One file at the top, or one for each split, or none."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give the folder that holds the photos and their labels.")
    subfolders = sorted(path for path in folder.iterdir() if path.is_dir())
    at_top = tables_in(folder)
    in_splits = []
    for subfolder in filter(_is_split, subfolders):
        in_splits += tables_in(subfolder)
    named_splits = {split_named(path.stem) for path in at_top} - {None}
    if len(named_splits) == len(at_top) > 1 and not in_splits:  # As in train.csv and test.csv
        return at_top
    found = at_top + in_splits
    share_a_folder = len({path.parent for path in found}) < len(found)
    if (at_top and in_splits) or share_a_folder:
        raise InputError(
            f"{folder} has rival metadata files: {', '.join(map(str, found))}. "
            "Keep one at the top, or one in each split's subfolder."
        )
    if not in_splits:
        return at_top
    for subfolder in subfolders:
        has_metadata = bool(tables_in(subfolder))
        if _is_split(subfolder) and not has_metadata:
            raise InputError(f"{subfolder} has no metadata file, unlike {in_splits[0].parent}. Add one.")
        if has_metadata and not _is_split(subfolder):
            raise InputError(f"{subfolder} has metadata but is no split. Call it train, validation or test.")
    return in_splits


def read_metadata(folder: Folder, files: list[Path]) -> tuple[list[Question], list[str]]:
    """A question for each row of the files, also for those at fault, and notes for the user."""
    records: list[Record] = []
    questions: list[Question] = []
    for path in files:
        entries = _read_entries(path, folder)
        own_records = [entry.record for entry in entries]
        records = limit_rows(records + own_records, folder.root)
        subfolder = "" if path.parent == folder.root else path.parent.name
        has_splits = any(cells.optional_text(record.cells.get("split")) for record in own_records)
        named_split = split_named(path.stem) if len(files) > 1 else None
        for entry in entries:
            question = _parse(entry, subfolder, has_splits)
            questions.append(replace(question, split=question.split or named_split))
    questions = _split_by_subfolder(questions)
    return _add_own_columns(questions, records)


def _is_split(subfolder: Path) -> bool:
    return subfolder.name.lower() in cells.SPLIT_NAMES


def _metadata_in(folder: Path) -> list[Path]:
    files = sorted(folder.iterdir())
    tables = [path for path in files if path.name.lower() in METADATA_FILES]
    return tables or [path for path in files if path.name.lower() in authors.READERS]


def _tables_in(folder: Folder, subfolder: Path) -> list[Path]:
    """The tables of counts that lie directly in the subfolder. Those with labels come before those with questions."""
    paths = [folder.root / file for file in folder.ending_in(*TABLE_SUFFIXES)]
    tables = [Table.at(path, folder.columns) for path in paths if path.parent == subfolder]
    of_counts = [table for table in tables if table.lists_counts]
    with_labels = [table for table in of_counts if "label" in table.names]
    return [table.path for table in with_labels or of_counts]


def _read_entries(path: Path, folder: Folder) -> list[authors.Entry]:
    if reader := authors.READERS.get(path.name.lower()):
        return reader(path)
    table = Table.at(path, folder.columns)
    if table.written and not table.lists_counts:
        unread.refuse_known_form(folder, [path.relative_to(folder.root).as_posix()])
        read_table(path, ())  # It names a fault of the file itself, such as its encoding.
        raise table.why_unread()
    has_only_questions = table.written and "label" not in table.names
    records = read_table(path, ("file_name", "question", "count") if has_only_questions else _REQUIRED, table.renamed)
    _refuse_rows_of_objects(records, table.place_columns)
    return [authors.Entry(record) for record in records]


def _refuse_rows_of_objects(records: list[Record], place_columns: tuple[str, ...]) -> None:
    """Rows with the count 1 for each of a photo's objects would pass for repeats, and give the count 1."""
    if not place_columns:
        return
    first: dict[tuple[str, ...], Record] = {}
    for record in filter(lambda record: not record.problem, records):
        subject = tuple(str(record.cells.get(column)) for column in ("file_name", "label", "question"))
        earlier = first.setdefault(subject, record)
        if any(record.cells.get(column) != earlier.cells.get(column) for column in place_columns):
            raise InputError(
                f"{record.place} has the photo and label of {earlier.place}, with another place. If each row is one "
                f"object, remove the column of counts. Otherwise remove {', '.join(place_columns)}."
            )


def _parse(entry: authors.Entry, subfolder: str, has_splits: bool) -> Question:
    """`subfolder` is the split's folder that holds the metadata file, or "" for a file at the top."""
    row = cells.RowParser(entry.record)
    file_name = row.parse("file_name", partial(photo_path, subfolder), "")
    own_question = cells.present(entry.record.cells.get("question"))
    if own_question and cells.optional_text(entry.record.cells.get("label")) is None:
        label = subject_of(own_question)
    else:
        label = row.parse("label", cells.label, "")
    count = row.parse("count", cells.count, 0)
    text = row.parse("question", cells.question, None)
    group = row.parse("group", cells.optional_text, None)
    split: str | None = None
    if subfolder:
        split = row.parse("split", partial(_subfolder_split, subfolder), None)
    elif has_splits:
        split = row.parse("split", cells.split, None)
    return Question(
        place=row.place,
        file_name=file_name,
        class_name=label,
        class_names=(label,),
        label=label,
        count=count,
        id=entry.id,
        text=text,
        options=entry.options,
        split=split,
        group=group,
        faults=tuple(row.faults),
    )


def photo_path(subfolder: str, value: object) -> str:
    """The photo's path from the top of the folder, with forward slashes."""
    cells.text(value)  # Only to refuse a blank: the spaces and accents in a file's name must stay as they are.
    written = str(value).strip()
    name = posixpath.normpath(posixpath.join(subfolder, written.replace("\\", "/")))
    is_absolute = re.match(r"[/\\]|[A-Za-z]+:[/\\]", written)
    if is_absolute or name.split("/")[0] == "..":
        raise InputError(f"{written!r} is outside the folder; move the photo in and give its relative path")
    return name


def _subfolder_split(subfolder: str, value: object) -> str:
    split = cells.split(subfolder)
    if cells.optional_text(value) and cells.split(value) != split:
        raise InputError(f"{value!r} contradicts the subfolder {subfolder}; move the row or empty the cell")
    return split


def _split_by_subfolder(questions: list[Question]) -> list[Question]:
    """One metadata file above train/ and test/ needs no `split` column."""
    with_splits = []
    for question in questions:
        subfolder = question.file_name.partition("/")[0].lower()
        if subfolder not in cells.SPLIT_NAMES:
            return questions
        with_splits.append(replace(question, split=question.split or cells.SPLIT_NAMES[subfolder]))
    return with_splits


def _add_own_columns(questions: list[Question], records: list[Record]) -> tuple[list[Question], list[str]]:
    """Attach the cells of all further columns, and name those in a note: a misspelt "group" changes the results."""
    columns: set[str] = set()
    for record in records:
        columns.update(record.cells)
    own_columns = sorted(columns - {"", *_REQUIRED, *_OPTIONAL})

    measures: dict[str, list[float]] = {}
    noted = []
    for column in own_columns:
        if column not in MEASURES:
            noted.append(column)
        elif numbers := cells.numbers(record.cells.get(column) for record in records):
            measures[column] = numbers
        else:
            noted.append(f"{column} (not all plain numbers)")

    completed = []
    for index, (question, record) in enumerate(zip(questions, records, strict=True)):
        own_cells = {column: cells.optional_text(record.cells.get(column)) for column in own_columns}
        own_measures = {column: numbers[index] for column, numbers in measures.items()}
        completed.append(replace(question, own_columns=own_cells, measures=own_measures))
    if not noted:
        return completed, []
    return completed, [f"These metadata columns only split the scores: {', '.join(sorted(noted))}."]
