"""Finds the records of a log in a JSON or JSON Lines file."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from countlens.core.errors import InputError
from countlens.datasets.tables import Record, read_text
from countlens.scoring.logs.fields import ABSENT, RECORD_KEY, Columns, get_field

_NEXT_DOCUMENT = re.compile(r"\S")


class _Document(NamedTuple):
    line: int
    value: object


class _Table(NamedTuple):
    name: str
    """The keys that lead to it, joined by dots."""
    rows: dict[str, object]


def read_json_records(path: Path, columns: Columns) -> list[Record]:
    """Reads one document or many, whatever the file is called, since tools write JSON Lines into .json files too."""
    documents = list(_documents(path))
    if len(documents) != 1:
        return [_record(f"{path}, line {line}", value) for line, value in documents]

    document = documents[0].value
    tables = list(_tables(document, columns, name=""))
    if len(tables) > 1:
        names = ", ".join(table.name for table in tables)
        raise InputError(f"{path} holds several tables ({names:.200}). Save the one to score by itself.")
    if tables:
        records = []
        for key, row in tables[0].rows.items():
            if columns.id == RECORD_KEY and isinstance(row, dict):
                row = row | {RECORD_KEY: key}
            records.append(_record(f"{path}, record {key}", row))
        return records
    # The caller names the column that this record lacks.
    return [_record(str(path), _likely_record(document))] if document else []


def _documents(path: Path) -> Iterator[_Document]:
    text = read_text(path)
    decoder = json.JSONDecoder(object_pairs_hook=_refuse_repeated_keys)
    line, start, end = 1, 0, 0
    while opening := _NEXT_DOCUMENT.search(text, end):
        line += text.count("\n", start, opening.start())
        start = opening.start()
        try:
            value, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path}, from line {line}: not valid JSON ({error}). Mend or remove it.") from None
        yield _Document(line, value)


def _refuse_repeated_keys(pairs: list[tuple[str, object]]) -> dict[str, object]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        [(repeated, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {repeated!r} appears twice")
    return mapping


def _record(place: str, row: object) -> Record:
    if isinstance(row, dict):
        return Record(place, row)
    return Record(place, {}, "not a JSON object; write it as {...}")


def _tables(node: object, columns: Columns, name: str) -> Iterator[_Table]:
    """Each collection of records in `node` that has the answers and the truths."""
    children = _children(node)
    if _has_both(node, columns):
        yield _Table(name, _rows_of_columns(node, columns) or {"1": node})
    elif any(_is_record(child, columns) for child in children.values()):
        yield _Table(name, children if isinstance(node, list) else _without_settings(children, columns))
    else:
        for key, child in children.items():
            yield from _tables(child, columns, f"{name}.{key}".lstrip("."))


def _children(node: object) -> dict[str, object]:
    """A dictionary's values by key, or a list's by position from 1."""
    if isinstance(node, list):
        return {str(position): child for position, child in enumerate(node, 1)}
    return node if isinstance(node, dict) else {}


def _has_both(node: object, columns: Columns) -> bool:
    return get_field(node, columns.answer) is not ABSENT and get_field(node, columns.marker) is not ABSENT


def _is_record(node: object, columns: Columns) -> bool:
    """A record has one truth, whereas a dictionary of columns has many."""
    return _has_both(node, columns) and len(_children(get_field(node, columns.marker))) <= 1


def _rows_of_columns(node: object, columns: Columns) -> dict[str, object]:
    """The rows of {"answer": [...], "truth": [...]}. Empty if `node` is a single record."""
    cells = {name: _children(get_field(node, name)) for name in (*columns.names, *columns.optional)}
    answers, truths = cells[columns.answer], cells[columns.marker]
    if not answers or not truths:
        return {}
    rows: dict[str, object] = {}
    for key in answers | truths:
        rows[key] = {name: column.get(key) for name, column in cells.items()}
    return rows


def _without_settings(entries: dict[str, object], columns: Columns) -> dict[str, object]:
    """A dictionary of records may also hold plain settings, such as "model": "name".

    Every dictionary stays, and so does every entry whose key is built like a record's: it may be a failed call.
    """
    key_forms = {_key_form(key) for key, entry in entries.items() if _is_record(entry, columns)}
    kept: dict[str, object] = {}
    for key, entry in entries.items():
        if isinstance(entry, dict):
            kept[key] = entry
        elif entry is None or _key_form(key) in key_forms:
            kept[key] = {"error": entry}
    return kept


def _key_form(key: str) -> str:
    """The same for "img_7.jpg" and "img_12.jpg"."""
    return re.sub(r"\d+", "0", key)


def _likely_record(document: object) -> object:
    """The first of the longest list of records, or of a dictionary of records; or else the document itself."""
    children = list(_children(document).values())
    lists = [node for node in (document, *children) if isinstance(node, list) and node and isinstance(node[0], dict)]
    if lists:
        return max(lists, key=len)[0]
    # pandas writes a column as a dictionary from row numbers to cells.
    holds_records = children and all(isinstance(child, dict) and "0" not in child for child in children)
    return children[0] if holds_records else document
