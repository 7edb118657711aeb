"""Read a CSV, JSON Lines or Parquet table as people save it, leaving every cell's meaning to the caller."""

import csv
import gzip
import io
import json
import re
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from countlens.core.errors import InputError

MAX_ROWS = 200_000
MAX_MEGABYTES = 200
PHOTO_NAME = re.compile(r".+\.(jpe?g|jfif|png|webp|tiff?|gif|bmp|hei[cf]|avif)", re.IGNORECASE)
_SEPARATORS = ",;\t|"
_MAX_TITLE_LINES = 50
_HEAD_BYTES = 2**20
_THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")
_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?")

# A model's answer can be longer than the csv module's own limit for a cell.
csv.field_size_limit(MAX_MEGABYTES * 10**6)


class Record(NamedTuple):
    """One row of a table, with its cells as they are stored."""

    place: str
    """As a message names it: "data/metadata.csv, line 4"."""
    cells: dict[str, Any]
    problem: str | None = None
    """Why the row could not be cut into cells."""


class _Header(NamedTuple):
    """A CSV file's header, on the line with this number."""

    line: int
    separator: str
    names: list[str]


class RowLimit(NamedTuple):
    rows: int
    advice: str = "Use a sample of them."


def read_table(
    path: Path, required: Sequence[str], renamed: Mapping[str, str] | None = None, limit: RowLimit | None = None
) -> list[Record]:
    """The rows that aren't blank, with column names in lower case. The suffix tells the format, and CSV is the rest.

    `renamed` gives columns other names, by which they go in `required` too.
    """
    renamed = renamed or {}
    suffix = path.suffix.lower()
    if suffix == ".jsonl":
        records = limit_rows(_jsonl_rows(path, renamed), path, limit)
    elif suffix == ".parquet":
        records = limit_rows(_parquet_rows(path, renamed), path, limit)
    else:
        records = _read_csv(path, required, renamed, limit)
    found: set[str] = set()
    for record in records:
        found.update(record.cells)
    if found and not found.issuperset(required):
        raise _missing_columns(path, required, found)
    return records


def column_names(path: Path, likely: Collection[str]) -> list[str]:
    """The columns of a file that may be a table. Its header is the line with the most `likely` names.

    It is never refused, so one that `read_table` would refuse for its encoding is still known by its columns.
    """
    if path.suffix.lower() == ".parquet":
        with suppress(pa.ArrowException, OSError):
            return [column_name(field.name) for field in pq.read_schema(path) if _is_plain(field.type)]
        return []
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES).replace(b"\0", b"").decode("utf-8-sig", errors="ignore")
    lines = list(io.StringIO(head, newline=None))
    if path.suffix.lower() != ".jsonl":
        return _find_header(lines, likely, {}).names
    names: dict[str, None] = {}
    for line in lines:
        with suppress(ValueError, RecursionError, AttributeError):
            names.update(dict.fromkeys(map(column_name, json.loads(line).keys())))
    return list(names)


def limit_rows(records: Iterable[Record], path: Path, limit: RowLimit | None = None) -> list[Record]:
    """All the records, unless there are none or too many."""
    limit = limit or RowLimit(MAX_ROWS)
    rows = list(islice(records, limit.rows + 1))
    if len(rows) > limit.rows:
        raise InputError(f"{path} has more than the limit of {limit.rows:,} rows. {limit.advice}")
    if not rows:
        raise InputError(f"{path} has no rows. Add them below the header.")
    return rows


def read_text(path: Path) -> str:
    """The text of a UTF-8 file, which may be gzipped."""
    open_file = gzip.open if path.suffix == ".gz" else open
    try:
        with open_file(path, "rb") as file:
            data = file.read(MAX_MEGABYTES * 10**6 + 1)
        if len(data) > MAX_MEGABYTES * 10**6:
            raise InputError(f"{path} is larger than the limit of {MAX_MEGABYTES} MB. Use a sample of it.")
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f'{path} is not UTF-8 text. Save it as UTF-8 (in Excel: "CSV UTF-8").') from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path} can't be read ({error}). Check the path and the file.") from None


def _read_csv(path: Path, required: Sequence[str], renamed: Mapping[str, str], limit: RowLimit | None) -> list[Record]:
    lines = list(io.StringIO(read_text(path), newline=None))
    header = _find_header(lines, required, renamed)
    if not set(header.names).issuperset(required):
        raise _missing_columns(path, required, header.names)
    _refuse_repeats(header.names, f"{path}, line {header.line}")
    records = limit_rows(_csv_rows(path, lines, header, required), path, limit)
    if header.separator == "," and "count" in required and "count" in header.names[:-1]:
        after_count = header.names[header.names.index("count") + 1]
        return _mark_thousands(records, after_count)
    return records


def _find_header(lines: list[str], required: Collection[str], renamed: Mapping[str, str]) -> _Header:
    """The first line and separator that give the most required columns.

    Counting characters to find the separator would be misled by titles and questions.
    """
    candidates = []
    for number, line in enumerate(lines[:_MAX_TITLE_LINES], 1):
        for separator in _SEPARATORS:
            cells = next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True))
            candidates.append(_Header(number, separator, [_column(cell, renamed) for cell in cells]))
    if not candidates:
        return _Header(0, ",", [])
    return max(candidates, key=lambda header: len(set(required) & set(header.names)))


def _csv_rows(path: Path, lines: list[str], header: _Header, required: Sequence[str]) -> Iterator[Record]:
    # Strict, because an unclosed quote would otherwise swallow the rows after it without a word.
    reader = csv.reader(lines[header.line :], delimiter=header.separator, skipinitialspace=True, strict=True)
    width = max(index for index, name in enumerate(header.names) if name) + 1
    columns = {name: header.names.index(name) for name in required}
    start = header.line  # A row is read from lines[start:end].
    try:
        for row in reader:
            end = header.line + reader.line_num
            place = f"{path}, line {start + 1}"
            if end - start > 1 and _swallows_rows(lines[start:end], row, header.separator, columns):
                raise InputError(
                    f'{place}: a " opens a cell that runs on to line {end}, and swallows the rows between. '
                    "If it is a ditto mark, write the value out; otherwise remove it, or close it on its line."
                )
            if any(cell.strip() for cell in row[width:]):
                yield Record(place, {}, f"more cells than the header; quote text that holds {header.separator!r}")
            elif any(cell.strip() for cell in row):
                padded = row + [""] * width
                yield Record(place, dict(zip(header.names, padded, strict=False)))
            start = end
    except csv.Error as error:
        raise InputError(
            f"{path}, line {start + 1}: a quoted cell doesn't end properly ({error}). Put the separator straight after "
            "the closing quote, and write a quote inside a cell twice."
        ) from None


def _swallows_rows(lines: list[str], row: list[str], separator: str, columns: dict[str, int]) -> bool:
    """Whether the `lines` of one `row` were meant as several rows. Two stray quotes are valid CSV, so it is a guess.

    `columns` has the position of each required column.
    """
    if "file_name" in columns and _count_photo_lines(lines, separator, columns) > 1:
        return True
    return _has_ditto_marks(lines[0], row, separator, columns)


def _count_photo_lines(lines: list[str], separator: str, columns: dict[str, int]) -> int:
    """How many of the lines would be a photo's row if quotes meant nothing."""
    found = 0
    for line in lines:
        cells = line.split(separator)
        if len(cells) > max(columns.values()):
            name = cells[columns["file_name"]].strip(' "\n')
            if PHOTO_NAME.fullmatch(name):
                found += 1
    return found


def _has_ditto_marks(first_line: str, row: list[str], separator: str, columns: dict[str, int]) -> bool:
    """Two ditto marks in one column make a cell that holds the end of one row and the start of another."""
    index = next(index for index, cell in enumerate(row) if "\n" in cell)
    head, *_, tail = row[index].split("\n")
    end_of_first = head.split(separator)
    start_of_last = tail.split(separator)
    marks_stand_alone = not end_of_first[0].strip() and not start_of_last[-1].strip()
    marks_share_a_column = len(start_of_last) == index + 1
    is_prose = f"{separator} " in tail.rstrip() and f"{separator} " not in first_line
    if not marks_stand_alone or not marks_share_a_column or is_prose:
        return False

    # Two rows of one table have their numbers in the same columns.
    compared = set(columns.values()) - {index}
    first_numbers = _which_are_numbers(row[:index] + end_of_first, compared)
    last_numbers = _which_are_numbers(start_of_last + row[index + 1 :], compared)
    return bool(first_numbers) and first_numbers == last_numbers


def _which_are_numbers(cells: list[str], positions: set[int]) -> list[bool]:
    return [_is_number(cell) for position, cell in enumerate(cells) if position in positions]


def _is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell.strip()) is not None


def _mark_thousands(records: list[Record], neighbour: str) -> list[Record]:
    """An unquoted 1,200 is two cells. It shows where the column after the count has no numbers of its own."""
    joined: dict[str, str] = {}
    for record in records:
        if _is_number(record.cells.get(neighbour, "")):
            joined[record.place] = f"{record.cells['count']},{record.cells[neighbour]}".strip()
    mostly_numbers = 2 * len(joined) > len(records)
    if mostly_numbers or not all(_THOUSANDS.fullmatch(number) for number in joined.values()):
        return records
    advice = f"may be one count; write it without the comma, or else move the column {neighbour!r} away from count"
    marked = []
    for record in records:
        if record.place in joined:
            marked.append(Record(record.place, {}, f"{joined[record.place]!r} {advice}"))
        else:
            marked.append(record)
    return marked


def _jsonl_rows(path: Path, renamed: Mapping[str, str]) -> Iterator[Record]:
    for number, line in enumerate(io.StringIO(read_text(path), newline=None), 1):
        if not line.strip():
            continue
        place = f"{path}, line {number}"
        try:
            pairs = json.loads(line, object_pairs_hook=tuple)  # A dict would hide a repeated key.
        except (ValueError, RecursionError):
            pairs = None
        if isinstance(pairs, tuple):
            _refuse_repeats([_column(name, renamed) for name, _ in pairs], place)
            yield Record(place, {_column(name, renamed): value for name, value in pairs})
        else:
            yield Record(place, {}, "not a JSON object; write one complete {...} on each line")


def _parquet_rows(path: Path, renamed: Mapping[str, str]) -> Iterator[Record]:
    try:
        with pq.ParquetFile(path) as file:
            names = [field.name for field in file.schema_arrow if _is_plain(field.type)]
            ours = [_column(name, renamed) for name in names]
            _refuse_repeats(ours, str(path))
            batches = file.iter_batches(4096, columns=names)
            rows = chain.from_iterable(batch.to_pylist() for batch in batches)
            for number, row in enumerate(rows, 1):
                if any(value is not None for value in row.values()):
                    yield Record(f"{path}, row {number}", dict(zip(ours, row.values(), strict=True)))
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} is not a readable Parquet file ({error}). Replace it.") from None


def _is_plain(kind: pa.DataType) -> bool:
    """Nested and binary columns hold boxes, points or whole images, none of which is used."""
    return not pa.types.is_nested(kind) and kind != pa.binary()


def _column(name: str, renamed: Mapping[str, str]) -> str:
    name = column_name(name)
    return renamed.get(name, name)


def column_name(name: str) -> str:
    """A column's name as we spell it: "File Name" and "filename" both become "file_name"."""
    name = re.sub(r"[\s_-]+", "_", name.strip().lower())
    return "file_name" if name == "filename" else name


def _refuse_repeats(names: list[str], place: str) -> None:
    repeated = [name for name in names if name and names.count(name) > 1]
    if repeated:
        raise InputError(f"{place}: the column {min(repeated)!r} appears twice. Remove or rename one.")


def _missing_columns(path: Path, required: Sequence[str], found: Iterable[str]) -> InputError:
    names = sorted(found)
    missing = ", ".join(name for name in required if name not in names)
    listed = ", ".join(repr(name) for name in names)[:200]
    return InputError(
        f"{path} has no column named {missing} (found: {listed or 'nothing'}). "
        f"Save it as UTF-8, with a header that names {', '.join(required)}."
    )
