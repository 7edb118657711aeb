"""Reads the records of a log from a file in any of its formats."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from countlens.core.errors import InputError
from countlens.datasets.tables import MAX_ROWS, Record, limit_rows, read_table
from countlens.scoring.logs.fields import Columns, no_column, normal_name
from countlens.scoring.logs.json_records import read_json_records

_MAX_TITLE_ROWS = 50
_SEPARATORS = "\t,;"


def read_records(path: Path, columns: Columns) -> list[Record]:
    """The suffix tells the format, and CSV or TSV is the rest."""
    match Path(path.name.lower().removesuffix(".gz")).suffix:
        case ".json" | ".jsonl" | ".ndjson":
            return limit_rows(read_json_records(path, columns), path)
        case ".parquet":
            return limit_rows(_parquet_records(path, columns), path)
        case ".xlsx" | ".xlsm":
            return limit_rows(_workbook_records(path, columns), path)
        case ".xls" | ".ods":
            raise InputError(f'{path} is a kind of spreadsheet that is not read. Save it as .xlsx or "CSV UTF-8".')
        case _:
            records = read_table(path, [normal_name(name) for name in columns.names])
            if columns.truth:
                for record in records:
                    _refuse_swallowed_rows(record, normal_name(columns.truth))
            return records


def _refuse_swallowed_rows(record: Record, truth: str) -> None:
    """In a log that was written without quoting, an answer that opens with " takes in the rows up to the next "."""
    cells = list(record.cells.values())
    if not any("\n" in cell for cell in cells):
        return
    truth_position = list(record.cells).index(truth)
    for separator in _SEPARATORS:
        rows = [line.split(separator) for line in separator.join(cells).split("\n") if line]
        full_rows = [row for row in rows if len(row) == len(cells)]
        n_with_truth = sum(row[truth_position].isdigit() for row in full_rows)
        # Prose has commas and semicolons, so there every line must look like a row.
        if n_with_truth > 1 and (separator == "\t" or full_rows == rows):
            raise InputError(
                f'{record.place}: a " opens a cell that swallows the {len(rows) - 1} lines after it, which look like '
                "rows. Write a quote inside a cell twice and put the cell in quotes, or save the log as JSON Lines."
            )


def _parquet_records(path: Path, columns: Columns) -> Iterator[Record]:
    """Reads only the columns that were asked for, since the others may hold images."""
    try:
        with pq.ParquetFile(path) as file:
            n_rows = file.metadata.num_rows
            if n_rows > MAX_ROWS:
                raise InputError(f"{path} has {n_rows:,} rows, over the limit of {MAX_ROWS:,}. Use a sample of them.")
            rows = file.read(_needed_columns(path, file.schema_arrow, columns)).to_pylist()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} is not a readable Parquet file ({error}). Check the path and the file.") from None
    for number, row in enumerate(rows, 1):
        yield Record(f"{path}, row {number}", row)


def _needed_columns(path: Path, schema: pa.Schema, columns: Columns) -> list[str]:
    needed = set()
    for name in columns.names:
        holders = [column for column in schema.names if _holds(column, name)]
        if not holders:
            raise no_column(path, name, schema.names)
        needed.update(holders)
    for field in schema:
        if any(_holds(field.name, name) for name in columns.optional) and not _has_bytes(field.type):
            needed.add(field.name)
    return sorted(needed)


def _has_bytes(kind: pa.DataType) -> bool:
    inner = [kind.field(index).type for index in range(kind.num_fields)]
    return kind in (pa.binary(), pa.large_binary()) or any(map(_has_bytes, inner))


def _holds(column: str, name: str) -> bool:
    """Whether the field `name` is that column or lies in it, as "doc.answer" lies in "doc"."""
    column, name = normal_name(column), normal_name(name)
    return name == column or name.startswith(f"{column}.")


def _workbook_records(path: Path, columns: Columns) -> Iterator[Record]:
    """The rows of the one sheet that has the columns."""
    sheets = _read_sheets(path)
    wanted = {normal_name(name) for name in columns.names}
    header_rows = {}
    for name, rows in sheets.items():
        headers = [index for index, row in enumerate(rows[:_MAX_TITLE_ROWS]) if wanted <= set(_as_header(row))]
        if headers:
            header_rows[name] = headers[0]

    if len(header_rows) > 1:
        raise InputError(f"{path} holds several tables ({', '.join(header_rows):.200}). Save one sheet by itself.")
    if not header_rows:
        found = [name for rows in sheets.values() if rows for name in _as_header(rows[0]) if name]
        raise no_column(path, " or ".join(sorted(wanted - set(found) or wanted)), found)

    [(sheet, header_row)] = header_rows.items()
    header = _as_header(sheets[sheet][header_row])
    for name in sorted(wanted):
        if header.count(name) > 1:
            raise InputError(f"{path}, sheet {sheet}: the column {name!r} appears twice. Remove or rename one.")
    for number, row in enumerate(sheets[sheet][header_row + 1 :], header_row + 2):
        if any(cell != "" for cell in row):
            yield Record(f"{path}, sheet {sheet}, row {number}", dict(zip(header, row, strict=True)))


def _read_sheets(path: Path) -> dict[str, list[list[object]]]:
    """Each sheet's cells as they are stored, with empty text for a blank."""
    try:
        with warnings.catch_warnings(action="ignore"):  # They are about styles, which are not read.
            sheets = pd.read_excel(
                path,
                sheet_name=None,
                header=None,
                dtype=object,
                na_filter=False,
                nrows=MAX_ROWS + 1,
                engine="openpyxl",
            )
    except (OSError, ValueError, KeyError, BadZipFile, ParseError) as error:
        raise InputError(f"{path} is not a readable workbook ({error}). Check the path and the file.") from None
    if any(len(sheet) > MAX_ROWS for sheet in sheets.values()):
        raise InputError(f"{path} has more than the limit of {MAX_ROWS:,} rows. Use a sample of them.")
    return {name: sheet.to_numpy().tolist() for name, sheet in sheets.items()}


def _as_header(row: list[object]) -> list[str]:
    return [normal_name(str(cell)) for cell in row]
