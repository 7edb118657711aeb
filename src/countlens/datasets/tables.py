"""Read a CSV, JSON Lines or Parquet table as people save it, leaving every cell's meaning to the caller."""

import csv
import gzip
import io
import json
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from countlens.core.errors import InputError

MAX_ROWS = 200_000
MAX_MEGABYTES = 200
PHOTO_NAME = re.compile(r".+\.(jpe?g|jfif|png|webp|tiff?|gif|bmp|hei[cf]|avif)", re.IGNORECASE)
_TITLE_ROWS = 50
_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?")

# A model's answer can be longer than the csv module's own limit for a cell.
csv.field_size_limit(MAX_MEGABYTES * 10**6)


class Record(NamedTuple):
    place: str
    """As a message names it: "data/metadata.csv, line 4"."""
    cells: dict[str, Any]
    problem: str | None = None
    """Why the row could not be cut into cells."""


def read_table(path: Path, required: Sequence[str]) -> list[Record]:
    """The rows that aren't blank, with column names in lower case."""
    reader = {".jsonl": _jsonl, ".parquet": _parquet}.get(path.suffix.lower())
    records = limit_rows(reader(path), path) if reader else _csv(path, required)
    found = {name for record in records for name in record.cells}
    if found and not found.issuperset(required):
        raise _missing_columns(path, required, found)
    return records


def limit_rows(records: Iterable[Record], path: Path) -> list[Record]:
    rows = list(islice(records, MAX_ROWS + 1))
    if len(rows) > MAX_ROWS:
        raise InputError(f"{path} has more than the limit of {MAX_ROWS:,} rows. Use a sample of them.")
    if not rows:
        raise InputError(f"{path} has no rows. Add them below the header.")
    return rows


def read_text(path: Path) -> str:
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            data = file.read(MAX_MEGABYTES * 10**6 + 1)
        if len(data) > MAX_MEGABYTES * 10**6:
            raise InputError(f"{path} is larger than the limit of {MAX_MEGABYTES} MB. Use a sample of it.")
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f'{path} is not UTF-8 text. Save it as UTF-8 (in Excel: "CSV UTF-8").') from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path} can't be read ({error}). Check the path and the file.") from None


def _csv(path: Path, required: Sequence[str]) -> list[Record]:
    text = read_text(path)
    # The separator is the one that makes a header: counting characters is misled by titles and questions.
    line, separator, header = max(
        _first_rows(text), key=lambda row: len(set(required) & set(row[2])), default=(0, ",", [])
    )
    if not set(header).issuperset(required):
        raise _missing_columns(path, required, header)
    _refuse_repeats(header, f"{path}, line {line}")
    lines = list(io.StringIO(text, newline=None))
    records = limit_rows(_csv_rows(path, lines, line, separator, header, required), path)
    if separator == "," and "count" in required and "count" in header[:-1]:
        return _mark_thousands(records, header[header.index("count") + 1])
    return records


def _csv_rows(
    path: Path, lines: list[str], above: int, separator: str, header: list[str], required: Sequence[str]
) -> Iterator[Record]:
    # Strict, because an unclosed quote would otherwise swallow the rows after it without a word.
    rows = csv.reader(lines[above:], delimiter=separator, skipinitialspace=True, strict=True)
    width = max(index for index, name in enumerate(header) if name) + 1
    columns = {name: header.index(name) for name in required}
    start, place = above, f"{path}, line {above + 1}"
    try:
        for row in rows:
            end = above + rows.line_num
            if end - start > 1 and _swallows_rows(lines[start:end], row, separator, columns):
                raise InputError(
                    f'{place}: a " opens a cell that runs on to line {end}, and swallows the rows between. '
                    "If it is a ditto mark, write the value out; otherwise remove it, or close it on its line."
                )
            if any(cell.strip() for cell in row[width:]):
                yield Record(place, {}, f"more cells than the header; quote text that holds {separator!r}")
            elif any(cell.strip() for cell in row):
                yield Record(place, dict(zip(header, row + [""] * width, strict=False)))
            start, place = end, f"{path}, line {end + 1}"
    except csv.Error as error:
        raise InputError(
            f"{place}: a quoted cell doesn't end properly ({error}). Put the separator straight after "
            "the closing quote, and write a quote inside a cell twice."
        ) from None


def _swallows_rows(lines: list[str], row: list[str], separator: str, columns: dict[str, int]) -> bool:
    """Whether the `lines` of one `row` were meant as several. Two stray quotes are valid CSV, so it is a guess."""
    if "file_name" in columns:
        plain = [line.split(separator) for line in lines]
        names = [cells[columns["file_name"]] for cells in plain if len(cells) > max(columns.values())]
        if sum(bool(PHOTO_NAME.fullmatch(name.strip(' "\n'))) for name in names) > 1:
            return True
    # Ditto marks stand alone in one column, so the cell holds the rest of one row and the start of another.
    index = next(index for index, cell in enumerate(row) if "\n" in cell)
    head, *_, tail = row[index].split("\n")
    after, before = head.split(separator), tail.split(separator)
    if after[0].strip() or before[-1].strip() or len(before) != index + 1:
        return False
    if f"{separator} " in tail.rstrip() and f"{separator} " not in lines[0]:  # Prose, unlike the table.
        return False
    first, last = (
        [
            bool(_NUMBER.fullmatch(cell.strip()))
            for at, cell in enumerate(cells)
            if at != index and at in columns.values()
        ]
        for cells in (row[:index] + after, before + row[index + 1 :])
    )
    return bool(first) and first == last


def _mark_thousands(records: list[Record], neighbour: str) -> list[Record]:
    """An unquoted 1,200 is two cells. It shows where the column after the count has no numbers of its own."""
    joined = {
        record.place: f"{record.cells['count']},{record.cells[neighbour]}".strip()
        for record in records
        if _NUMBER.fullmatch(record.cells.get(neighbour, "").strip())
    }
    if 2 * len(joined) > len(records) or not all(re.fullmatch(r"[1-9]\d{0,2},\d{3}", n) for n in joined.values()):
        return records
    advice = f"may be one count; write it without the comma, or else move the column {neighbour!r} away from count"
    return [Record(r.place, {}, f"{joined[r.place]!r} {advice}") if r.place in joined else r for r in records]


def _first_rows(text: str) -> Iterator[tuple[int, str, list[str]]]:
    for number, line in enumerate(islice(io.StringIO(text, newline=None), _TITLE_ROWS), 1):
        for separator in ",;\t|":
            cells = next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True))
            yield number, separator, [_column(cell) for cell in cells]


def _jsonl(path: Path) -> Iterator[Record]:
    for number, line in enumerate(io.StringIO(read_text(path), newline=None), 1):
        if not line.strip():
            continue
        place = f"{path}, line {number}"
        try:
            pairs = json.loads(line, object_pairs_hook=tuple)  # A dict would hide a repeated key.
        except (ValueError, RecursionError):
            pairs = None
        if isinstance(pairs, tuple):
            _refuse_repeats([_column(name) for name, _ in pairs], place)
            yield Record(place, {_column(name): value for name, value in pairs})
        else:
            yield Record(place, {}, "not a JSON object; write one complete {...} on each line")


def _parquet(path: Path) -> Iterator[Record]:
    try:
        with pq.ParquetFile(path) as file:
            fields = file.schema_arrow
            # Nested and binary columns hold boxes, points or whole images, none of which is used.
            names = [f.name for f in fields if not (pa.types.is_nested(f.type) or f.type == pa.binary())]
            _refuse_repeats([_column(name) for name in names], str(path))
            rows = (row for batch in file.iter_batches(4096, columns=names) for row in batch.to_pylist())
            for number, row in enumerate(rows, 1):
                if any(value is not None for value in row.values()):
                    yield Record(f"{path}, row {number}", {_column(k): value for k, value in row.items()})
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} is not a readable Parquet file ({error}). Replace it.") from None


def _column(name: str) -> str:
    name = re.sub(r"[\s_-]+", "_", name.strip().lower())
    return "file_name" if name == "filename" else name


def _refuse_repeats(names: list[str], place: str) -> None:
    if repeated := sorted({name for name in names if name and names.count(name) > 1}):
        raise InputError(f"{place}: the column {repeated[0]!r} appears twice. Remove or rename one.")


def _missing_columns(path: Path, required: Sequence[str], found: Iterable[str]) -> InputError:
    names = sorted(found)
    missing = ", ".join(name for name in required if name not in names)
    return InputError(
        f"{path} has no column named {missing} (found: {str(names)[1:-1][:200] or 'nothing'}). "
        f"Save it as UTF-8, with a header that names {', '.join(required)}."
    )
