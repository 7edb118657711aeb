"""The rows of a table as a benchmark ships it, where one row may hold lists of questions and of their answers."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from countlens.core.errors import InputError
from countlens.datasets.photos.embedded import holds_bytes
from countlens.datasets.tables import MAX_ROWS, Record, column_name, limit_rows, read_table, read_text


def read_nested(path: Path, likely: Sequence[str]) -> list[Record]:
    """Every row, without its images. A field `answer` inside a column `qa` becomes the column `qa.answer`.

    A CSV file's header is known by the `likely` columns, all of which it must have.
    """
    suffix = path.suffix.lower()
    if suffix == ".parquet":
        records = limit_rows(_parquet_rows(path), path)
    elif suffix == ".json":
        records = limit_rows(_json_rows(path), path)
    else:
        records = read_table(path, () if suffix == ".jsonl" else likely)
    return [record._replace(cells=_flattened(record.cells)) for record in records]


def read_json(path: Path) -> object:
    try:
        return json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON ({error}). In a git clone, run `git lfs pull`.") from None


def _parquet_rows(path: Path) -> Iterator[Record]:
    try:
        with pq.ParquetFile(path) as file:
            if file.metadata.num_rows > MAX_ROWS:
                raise InputError(f"{path} has more than the limit of {MAX_ROWS:,} rows. Use a sample of them.")
            columns = [field.name for field in file.schema_arrow if not holds_bytes(field.type)]
            number = 0
            for batch in file.iter_batches(1024, columns=columns):
                for row in batch.to_pylist():
                    number += 1
                    yield Record(f"{path}, row {number}", row)
    except (pa.ArrowException, OSError) as error:
        raise InputError(
            f"{path} is not a readable Parquet file ({error}). Replace it; in a git clone, run `git lfs pull`."
        ) from None


def _json_rows(path: Path) -> Iterator[Record]:
    """From a list of objects, or from an object that has one under each photo's name."""
    content = read_json(path)
    if isinstance(content, list) and all(isinstance(row, dict) for row in content):
        for number, row in enumerate(content, 1):
            yield Record(f"{path}, entry {number}", row)
    elif isinstance(content, dict) and all(isinstance(row, dict) for row in content.values()):
        for name, row in content.items():
            yield Record(f"{path}, entry {name}", {"file_name": name} | row)
    else:
        raise InputError(f"{path} is no table. It must be a list of objects, or have one under each photo's name.")


def _flattened(cells: Mapping[str, object]) -> dict[str, object]:
    flat: dict[str, object] = {}
    for written, value in cells.items():
        name = column_name(written)
        flat[name] = value
        for field, inner in _fields_of(value).items():
            flat[f"{name}.{column_name(field)}"] = inner
    return flat


def _fields_of(value: object) -> dict[str, object]:
    """Of an object, or of a list of objects, where each field gets a list."""
    if (fields := _as_object(value)) is not None:
        return fields
    if not isinstance(value, list):
        return {}
    objects = [_as_object(item) or {} for item in value]
    names = dict.fromkeys(name for one in objects for name in one)
    return {name: [one.get(name) for one in objects] for name in names}


def _as_object(value: object) -> dict[str, object] | None:
    """The reader of JSON Lines gives an object as a tuple of pairs."""
    return dict(value) if isinstance(value, dict | tuple) else None
