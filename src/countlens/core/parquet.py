"""Stamped Parquet tables that fit in memory."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from countlens.core.files import atomic
from countlens.core.stamps import STAMP_KEY, Stamp, decode_stamp, encode_stamp, reading


def write_parquet(path: Path, frame: pd.DataFrame, stamp: Mapping[str, Any]) -> None:
    table = pa.Table.from_pandas(frame, preserve_index=False)
    with atomic(path) as scratch:
        pq.write_table(
            table.replace_schema_metadata({STAMP_KEY: encode_stamp(stamp)}), scratch, write_page_checksum=True
        )


def read_stamp(path: Path) -> Stamp:
    with reading(path):
        return decode_stamp((pq.read_metadata(path).metadata or {}).get(STAMP_KEY.encode()), path)


def read_parquet(path: Path) -> tuple[pd.DataFrame, Stamp]:
    with reading(path):
        return pd.read_parquet(path, page_checksum_verification=True), read_stamp(path)
