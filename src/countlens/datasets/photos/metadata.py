"""Find a photo folder's metadata, in whichever form it has, and parse its rows."""

import posixpath
import re
from functools import partial
from pathlib import Path
from typing import Any

from countlens.core.errors import InputError
from countlens.datasets import cells
from countlens.datasets.file import Row
from countlens.datasets.photos.authors import read_questions, read_samples_json
from countlens.datasets.tables import Record, limit_rows, read_table

MEASURES = ("area", "size_norm")
_TABLES = ("metadata.csv", "metadata.jsonl", "metadata.parquet")
_AUTHORS = {"questions.json": read_questions, "samples.json": read_samples_json}
_REQUIRED = ("file_name", "label", "count")


def read_metadata(folder: Path, files: list[Path]) -> tuple[list[Row], list[str]]:
    """Rows as `cells.parse_rows` gives them, with `file_name` relative to `folder` and the user's `own`; and notes."""
    records: list[Record] = []
    rows: list[Row] = []
    for path in files:
        reader = _AUTHORS.get(path.name.lower())
        part = reader(path) if reader else read_table(path, _REQUIRED)
        records = limit_rows(records + part, folder)
        parsed = cells.parse_rows(part, _parsers(part, "" if path.parent == folder else path.parent.name))
        for row, record in zip(parsed, part, strict=True) if reader else ():
            row.update(id=record.cells.get("sample_id"), options=record.cells.get("closed_options"))
            record.cells.pop("sample_id", None)
            record.cells.pop("closed_options", None)
        rows += parsed
    _split_by_subfolder(rows)
    unused = {name for record in records for name in record.cells if name}
    unused -= {*_REQUIRED, "split", "question", "group"}
    for row, record in zip(rows, records, strict=True):
        row["own"] = {name: cells.optional_text(record.cells.get(name)) for name in sorted(unused)}
    for name in unused.intersection(MEASURES):
        if values := cells.numbers(record.cells.get(name) for record in records):
            unused.remove(name)
            for row, value in zip(rows, values, strict=True):
                row[name] = value
    # Said aloud, since a misspelt "group" or "split" changes the results.
    unused = {f"{name} (not all plain numbers)" if name in MEASURES else name for name in unused}
    return rows, [f"These metadata columns only split the scores: {', '.join(sorted(unused))}."] if unused else []


def find_metadata(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give the folder that holds the photos and their labels.")
    subfolders = sorted(path for path in folder.iterdir() if path.is_dir())
    top = _metadata_in(folder)
    below = [file for sub in subfolders if sub.name.lower() in cells.SPLIT_NAMES for file in _metadata_in(sub)]
    found = top + below
    if (top and below) or len({path.parent for path in found}) < len(found):
        raise InputError(
            f"{folder} has rival metadata files: {', '.join(map(str, found))}. "
            "Keep one at the top, or one in each split's subfolder."
        )
    for sub in subfolders if below else ():
        if sub.name.lower() in cells.SPLIT_NAMES and not _metadata_in(sub):
            raise InputError(f"{sub} has no metadata file, unlike {below[0].parent}. Add one.")
        if sub.name.lower() not in cells.SPLIT_NAMES and _metadata_in(sub):
            raise InputError(f"{sub} has metadata but is no split. Call it train, validation or test.")
    return found


def _metadata_in(folder: Path) -> list[Path]:
    files = sorted(folder.iterdir())
    tables = [path for path in files if path.name.lower() in _TABLES]
    return tables or [path for path in files if path.name.lower() in _AUTHORS]


def _parsers(records: list[Record], subfolder: str) -> cells.Parsers:
    parsers: cells.Parsers = {
        "file_name": partial(_file_name, subfolder),
        "label": cells.label,
        "count": cells.count,
        "question": cells.question,
        "group": cells.optional_text,
    }
    if subfolder:
        return {**parsers, "split": partial(_subfolder_split, subfolder)}
    if any(cells.optional_text(record.cells.get("split")) for record in records):
        return {**parsers, "split": cells.split}
    return parsers


def _file_name(subfolder: str, value: Any) -> str:
    cells.text(value)
    written = str(value).strip()
    name = posixpath.normpath(posixpath.join(subfolder, written.replace("\\", "/")))
    if re.match(r"[/\\]|[A-Za-z]+:[/\\]", written) or name.split("/")[0] == "..":
        raise InputError(f"{written!r} is outside the folder; move the photo in and give its relative path")
    return name


def _subfolder_split(subfolder: str, value: Any) -> str:
    split = cells.split(subfolder)
    if cells.optional_text(value) and cells.split(value) != split:
        raise InputError(f"{value!r} contradicts the subfolder {subfolder}; move the row or empty the cell")
    return split


def _split_by_subfolder(rows: list[Row]) -> None:
    """One metadata file above train/ and test/ needs no `split` column."""
    folders = [row.get("file_name", "").partition("/")[0].lower() for row in rows]
    if all(name in cells.SPLIT_NAMES for name in folders):
        for row, name in zip(rows, folders, strict=True):
            row.setdefault("split", cells.SPLIT_NAMES[name])
