"""The dataset file: a Parquet row per image, the same for scenes and photographs."""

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
    with atomic(path) as scratch, pq.ParquetWriter(scratch, schema, write_page_checksum=True) as writer:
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
