"""The dataset file: a Parquet row for each image and what is counted in it, the same for scenes and photographs."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from countlens.core.files import atomic
from countlens.core.parquet import read_stamp
from countlens.core.stamps import STAMP_KEY, Stamp, encode_stamp, reading

Row = dict[str, Any]

IMAGE = pa.struct([("bytes", pa.binary()), ("path", pa.string())])

# Readers hold one row group at a time, so these bound their memory.
_GROUP_ROWS = 256
_GROUP_BYTES = 16 * 2**20


def write_dataset(
    path: Path, samples: pd.DataFrame, images: Iterable[tuple[str, bytes]], stamp: Mapping[str, Any]
) -> None:
    """Write `samples` (`id`, `label`, `count`, `group`, factors) with one (name, bytes) image for each row.

    `images` is consumed as it is written. The stamp gains `content`, a hash of all rows, which every
    file derived from this one repeats.
    """
    table = pa.Table.from_pandas(samples, preserve_index=False)
    hub_features = {"info": {"features": {"image": {"_type": "Image"}}}}
    schema = table.schema.insert(1, pa.field("image", IMAGE))
    schema = schema.with_metadata({"huggingface": json.dumps(hub_features)})
    content = _hash_samples(samples)
    # With a dictionary of this size, a photo's bytes are stored once for all its questions in a row group.
    options = {"write_page_checksum": True, "dictionary_pagesize_limit": 2 * _GROUP_BYTES}
    with atomic(path) as scratch, pq.ParquetWriter(scratch, schema, **options) as writer:
        start = 0
        for group in _row_groups(images):
            for image in group:
                content.update(image["bytes"])
            rows = table.slice(start, len(group)).add_column(1, "image", pa.array(group, IMAGE))
            writer.write_table(rows.replace_schema_metadata(schema.metadata))
            start += len(group)
        if start != len(samples):
            raise ValueError(f"{start} images for {len(samples)} samples")
        writer.add_key_value_metadata({STAMP_KEY: encode_stamp({**stamp, "content": content.hexdigest()})})


def dataset_content(samples: pd.DataFrame, images: Iterable[tuple[str, bytes]]) -> str:
    """The `content` that `write_dataset` would stamp."""
    content = _hash_samples(samples)
    for _, data in images:
        content.update(data)
    return content.hexdigest()


def _hash_samples(samples: pd.DataFrame) -> "hashlib._Hash":
    return hashlib.sha256(samples.to_json(orient="split", index=False).encode())


def _row_groups(images: Iterable[tuple[str, bytes]]) -> Iterator[list[Row]]:
    group: list[Row] = []
    size = 0
    for name, data in images:
        group.append({"bytes": data, "path": name})
        size += len(data)
        if len(group) == _GROUP_ROWS or size >= _GROUP_BYTES:
            yield group
            group, size = [], 0
    if group:
        yield group


def read_samples(path: Path) -> tuple[pd.DataFrame, Stamp]:
    """Every column but the images."""
    with reading(path):
        columns = [name for name in pq.read_schema(path).names if name != "image"]
        return pd.read_parquet(path, columns=columns, page_checksum_verification=True), read_stamp(path)


def read_files(path: Path) -> list[str]:
    """The name of each row's image."""
    with reading(path):
        return [image["path"] for image in pq.ParquetFile(path).read(["image.path"])["image"].to_pylist()]


def read_photos(path: Path, positions: Sequence[int], most: int | None = None) -> Iterator[Row]:
    """Each distinct image of those rows, as its first row with the `asked` rows, in which there is no image.

    An image with more than `most` of them comes several times.
    """
    same: dict[bytes, list[tuple[int, Row]]] = {}
    for position, row in zip(positions, read_rows(path, positions), strict=True):
        same.setdefault(hashlib.sha256(row.pop("image")["bytes"]).digest(), []).append((position, row))
    runs = (rows[i : i + (most or len(rows))] for rows in same.values() for i in range(0, len(rows), most or len(rows)))
    asked = {run[0][0]: [row for _, row in run] for run in runs}
    for position, row in zip(sorted(asked), read_rows(path, sorted(asked)), strict=True):
        yield row | {"asked": asked[position], "position": position}


def read_rows(path: Path, positions: Sequence[int]) -> Iterator[Row]:
    """Stream the rows at `positions`, which ascend, with their images."""
    wanted = set(positions)
    with reading(path), pq.ParquetFile(path, page_checksum_verification=True) as file:
        start = 0
        for index in range(file.num_row_groups):
            size = file.metadata.row_group(index).num_rows
            offsets = [offset for offset in range(size) if start + offset in wanted]
            if offsets:
                yield from file.read_row_group(index, use_threads=False).take(offsets).to_pylist()
            start += size
