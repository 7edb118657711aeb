"""Joining shards, after making sure that they come from one and the same run."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from countlens.core.files import Stamp, require_same
from countlens.core.parquet import read_parquet, write_parquet
from countlens.inference.states import read_states, write_states

_SAME = ("model", "revision", "dtype", "settings", "content", "versions")


def join_tables(shards: Sequence[Path]) -> tuple[pd.DataFrame, Stamp]:
    frames, stamps = zip(*map(read_parquet, shards), strict=True)
    require_same(dict(zip(shards, stamps, strict=True)), *_SAME)
    return pd.concat([frame for frame in frames if len(frame)] or frames, ignore_index=True), stamps[0]


def gather_tables(shards: Sequence[Path], output: Path) -> None:
    write_parquet(output, *join_tables(shards))


def gather_states(shards: Sequence[Path], output: Path) -> None:
    ids, stamps = [], {}
    for shard in shards:
        with read_states(shard) as states:
            ids += states.ids
            stamps[shard] = states.stamp
    require_same(stamps, *_SAME)
    with write_states(output, ids, stamps[shards[0]]) as writer:
        start = 0
        for shard in shards:
            with read_states(shard) as states:
                writer.put(start, states.layers, states.answer())
                start += len(states.ids)
