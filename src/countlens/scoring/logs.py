"""Reading the answers and true counts out of another tool's evaluation log."""

import ast
import csv
import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from countlens.core.errors import InputError
from countlens.datasets import cells
from countlens.datasets.tables import MAX_MEGABYTES, Record, limit_rows, read_table, read_text
from countlens.scoring.parsing import NUMBER_WORDS, number_value
from countlens.scoring.reading.markup import marked_answer

_ABSENT = object()
_SPACE = re.compile(r"\s*")


def read_log(path: Path, answer: str, truth: str, label: str | None) -> pd.DataFrame:
    """The columns `place`, `raw`, `truth` and `label`, from the log's columns of these names."""
    if _key(answer) == _key(truth):
        raise InputError(f"--answer and --truth both name {answer!r}. Name the model's answers and the true counts.")
    names = [answer, truth, *([label] if label else [])]
    records = _records(path, names)
    for name in names:
        if all(_field(record.cells, name) is _ABSENT for record in records) and any(r.cells for r in records):
            raise _no_column(path, name, list(_names(next(record.cells for record in records if record.cells))))
    picked = (record._replace(cells={name: _field(record.cells, name) for name in names}) for record in records)
    rows = cells.parse_rows(picked, ({label: _text} if label else {}) | {answer: _text, truth: _truth})
    cells.refuse_faults(rows)
    *others, last = rows
    headed = any(str(cell).strip(" :").lower() in ("total", "totals", "sum") for cell in records[-1].cells.values())
    if headed and others and last[truth] == sum(row[truth] for row in others):
        raise InputError(f"{last['place']}: this is the total of the rows above, not an answer. Remove it.")
    table = [(row["place"], row[answer], row[truth], row[label] if label else "") for row in rows]
    return pd.DataFrame(table, columns=["place", "raw", "truth", "label"])


def _records(path: Path, names: Sequence[str]) -> list[Record]:
    match Path(path.name.lower().removesuffix(".gz")).suffix:
        case ".json" | ".jsonl" | ".ndjson":
            return limit_rows(_json(path, names), path)
        case ".parquet":
            return limit_rows(_parquet(path, names), path)
        case ".xlsx" | ".xls":
            raise InputError(f'{path} is a spreadsheet. Save it as "CSV UTF-8".')
    csv.field_size_limit(MAX_MEGABYTES * 10**6)  # A model's thoughts can pass the default of 128 kB.
    return read_table(path, [_key(name) for name in names])


def _parquet(path: Path, names: Sequence[str]) -> Iterator[Record]:
    """Unlike `read_table`, with the nested columns, but only those asked for: the others may hold images."""
    try:
        with pq.ParquetFile(path) as file:
            there = file.schema_arrow.names
            columns = set()
            for name in names:
                if not (found := [c for c in there if f"{_key(name)}.".startswith(f"{_key(c)}.")]):
                    raise _no_column(path, name, there)
                columns.update(found)
            for number, row in enumerate(file.read(sorted(columns)).to_pylist(), 1):
                yield Record(f"{path}, row {number}", row)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} is not a readable Parquet file ({error}). Check the path and the file.") from None


def _json(path: Path, names: Sequence[str]) -> list[Record]:
    """One document or many, whatever the file is called: tools write JSON Lines into .json files too."""
    text, documents, line = read_text(path), [], 1
    decoder = json.JSONDecoder(object_pairs_hook=_without_repeats)
    start = end = 0
    while (space := _SPACE.match(text, end)) and space.end() < len(text):
        line += text.count("\n", start, space.end())
        start = space.end()
        try:
            document, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path}, from line {line}: not valid JSON ({error}). Mend or remove it.") from None
        documents.append((f"{path}, line {line}", document))
    if len(documents) != 1:
        return [_record(place, document) for place, document in documents]
    tables = dict(_tables(documents[0][1], names, ""))
    if len(tables) > 1:
        raise InputError(f"{path} holds several tables ({', '.join(tables):.200}). Save the one to score by itself.")
    if not tables and documents[0][1]:  # The caller names the column that this record lacks.
        return [_record(str(path), _likely_record(documents[0][1]))]
    return [_record(f"{path}, record {key}", row) for rows in tables.values() for key, row in rows.items()]


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(mapping := dict(pairs)) < len(pairs):
        raise ValueError(f"the key {Counter(key for key, _ in pairs).most_common(1)[0][0]!r} appears twice")
    return mapping


def _record(place: str, row: Any) -> Record:
    return Record(place, row) if isinstance(row, dict) else Record(place, {}, "not a JSON object; write it as {...}")


def _tables(node: Any, names: Sequence[str], place: str) -> Iterator[tuple[str, dict[Any, Any]]]:
    """Each collection of records that has the answers and the truths, with its place."""
    rows = _by_key(node)
    if isinstance(node, dict) and _has(node, names) == 2:
        columns = {name: _by_key(_field(node, name)) for name in names}
        answers, truths = columns[names[0]], columns[names[1]]
        keys = answers | truths if answers and truths else {}
        yield place, {key: {name: column.get(key) for name, column in columns.items()} for key in keys} or {1: node}
    elif any(_is_record(row, names) for row in rows.values()):
        # A dictionary of records may also hold settings and summaries.
        yield place, {key: row for key, row in rows.items() if isinstance(node, list) or _has(row, names)}
    else:
        for key, child in rows.items():
            yield from _tables(child, names, f"{place}.{key}".lstrip("."))


def _by_key(node: Any) -> dict[Any, Any]:
    return dict(enumerate(node, 1)) if isinstance(node, list) else node if isinstance(node, dict) else {}


def _has(row: Any, names: Sequence[str]) -> int:
    return sum(_field(row, name) is not _ABSENT for name in names[:2])


def _is_record(row: Any, names: Sequence[str]) -> bool:
    return _has(row, names) == 2 and len(_by_key(_field(row, names[1]))) <= 1


def _likely_record(node: Any) -> Any:
    """The first of the longest list of records, or of a dictionary of records; or else a dictionary of columns."""
    children = list(_by_key(node).values())
    if lists := [rows for rows in (node, *children) if isinstance(rows, list) and rows and isinstance(rows[0], dict)]:
        return max(lists, key=len)[0]
    of_records = children and all(isinstance(child, dict) and "0" not in child for child in children)
    return children[0] if of_records else node


def _key(name: str) -> str:
    """As `read_table` spells a column."""
    return re.sub(r"[\s_-]+", "_", name.strip().lower())


def _field(row: Any, name: str) -> Any:
    """By its exact name, in another letter case, or by a dotted path."""
    if not isinstance(row, dict):
        return _ABSENT
    if name in row:
        return row[name]
    if len(alike := [key for key in row if _key(key) == _key(name)]) == 1:
        return row[alike[0]]
    head, dot, rest = name.partition(".")
    return _field(_only(_field(row, head)), rest) if dot else _ABSENT


def _names(row: dict[str, Any]) -> Iterator[str]:
    for name, value in row.items():
        nested = isinstance(value, dict) and value and "0" not in value  # pandas numbers a column's cells.
        yield from (f"{name}.{inner}" for inner in _names(value)) if nested else [name]


def _no_column(path: Path, name: str, there: list[str]) -> InputError:
    return InputError(f"{path} has no column named {name} (found: {', '.join(there):.500}). Name one of those.")


def _only(value: Any) -> Any:
    """The element of a one-element list, as lmms-eval writes answers, and as pandas then saves them to CSV."""
    if isinstance(value, str) and value.startswith(("['", '["', "[['", '[["')):
        with suppress(ValueError, SyntaxError, TypeError):
            value = ast.literal_eval(value)
    while isinstance(value, list) and len(value) == 1:
        value = value[0]
    return value


def _text(value: Any) -> str:
    value = _only(value)
    if isinstance(value, list) and any(isinstance(item, str) for item in value):
        raise InputError(f"holds {len(value)} values; keep one in each row")
    if value is _ABSENT or value is None or value != value or value == []:
        return ""
    return json.dumps(value, default=str) if isinstance(value, dict | list) else str(value)


def _truth(value: Any) -> int:
    """Stricter than an answer: a truth that needs interpreting is probably the wrong column."""
    written = marked_answer(_text(value).lower())[0].strip().removesuffix(".")
    # "None" is how Python writes a missing value.
    if re.fullmatch(NUMBER_WORDS, written) and written != "none":
        return cells.count(number_value(written))
    return cells.count(written)
