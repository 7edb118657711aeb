"""Photos that lie inside a Parquet file, as those of datasets on the Hugging Face hub do."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from countlens.core.errors import InputError

_BATCH_ROWS = 8
_BUFFER_BYTES = 2**20  # With a buffer, pyarrow reads a page at a time, and not a row group's whole column.


@dataclass(frozen=True)
class EmbeddedPhoto:
    file: Path
    column: str
    row: int  # From 0


PhotoPlace = Path | EmbeddedPhoto


def holds_bytes(kind: pa.DataType) -> bool:
    """Whether a column has files anywhere in it. Such a column is never read together with the labels."""
    return _is_bytes(kind) or any(holds_bytes(kind.field(index).type) for index in range(kind.num_fields))


def _is_bytes(kind: pa.DataType) -> bool:
    return bool(pa.types.is_binary(kind) or pa.types.is_large_binary(kind) or pa.types.is_binary_view(kind))


def image_columns(path: Path) -> list[str]:
    """The columns of a Parquet file that have one file in each row: as bytes, or as the hub's `bytes` and `path`."""
    columns = []
    with suppress(pa.ArrowException, OSError):
        for field in pq.read_schema(path):
            is_hub_image = pa.types.is_struct(field.type) and "bytes" in field.type.names
            if _is_bytes(field.type) or is_hub_image:
                columns.append(field.name)
    return columns


class PhotoReader:
    """Reads photos one at a time. It is quick where those of a Parquet file are asked for in their order."""

    def __init__(self) -> None:
        self._place: PhotoPlace | None = None
        self._data = b""
        self._following: Iterator[bytes] = iter(())

    def read(self, place: PhotoPlace) -> bytes:
        if place != self._place:
            last, self._place = self._place, None
            self._data = place.read_bytes() if isinstance(place, Path) else self._read_embedded(place, last)
            self._place = place
        return self._data

    def _read_embedded(self, photo: EmbeddedPhoto, last: PhotoPlace | None) -> bytes:
        if isinstance(last, EmbeddedPhoto) and last.file == photo.file and last.row < photo.row:
            for _ in range(photo.row - last.row - 1):
                next(self._following)
        else:
            self._following = _photos_from(photo)
        return next(self._following)


def _photos_from(first: EmbeddedPhoto) -> Iterator[bytes]:
    """The photos from this one to the end of its file. A row without one gives no bytes."""
    try:
        with pq.ParquetFile(first.file, buffer_size=_BUFFER_BYTES, pre_buffer=False) as file:
            to_skip = first.row
            for group in range(file.num_row_groups):
                n_rows = file.metadata.row_group(group).num_rows
                if to_skip >= n_rows:
                    to_skip -= n_rows
                    continue
                for batch in file.iter_batches(_BATCH_ROWS, [group], [first.column], use_threads=False):
                    for image in batch[first.column][to_skip:].to_pylist():
                        yield (image.get("bytes") if isinstance(image, dict) else image) or b""
                    to_skip = max(to_skip - len(batch), 0)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{first.file} is damaged ({error}); download it again") from None
