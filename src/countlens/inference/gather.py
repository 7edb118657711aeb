"""Joining shards, after making sure that they come from one and the same run."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

import pandas as pd

from countlens.core.errors import InputError
from countlens.core.parquet import read_parquet, write_parquet
from countlens.core.stamps import Stamp, peek, require_same
from countlens.datasets.file import read_samples
from countlens.inference.screening import shown
from countlens.inference.states import read_states, write_states
from countlens.models.record import ModelRecord

_LIBRARIES = ("torch", "transformers", "open_clip", "PIL")


def gather(shards: list[Path], record: Path, dataset: Path, settings: Stamp, joins: int, answers: Path) -> None:
    samples = read_samples(dataset)[0]
    write_parquet(answers, *join_shards(shards, record, dataset, settings, joins, lambda of: shown(samples, of)["id"]))


def join_shards(
    shards: list[Path], record: Path, dataset: Path, settings: Mapping[str, object], joins: int,
    ids: Callable[[Stamp], Iterable[str]],
) -> tuple[pd.DataFrame, Stamp]:  # fmt: skip
    """Each of `ids` must be in exactly one shard."""
    frame, stamp = join_tables(shards, joins)
    revision = ModelRecord.read(record).stamp()["revision"]
    wanted = {"settings": settings, "content": peek(dataset)["content"], "revision": revision}
    require_same({shards[0]: stamp, Path("results/study.json"): wanted}, *wanted)
    in_each = [set(read_parquet(shard)[0]["id"]) - {""} for shard in shards]
    if sorted(name for names in in_each for name in names) != sorted(ids(stamp)):
        raise InputError(f"The shards in {shards[0].parent} don't add up to {dataset}. Delete them and run again.")
    return frame, stamp


def gather_with_states(
    shards: list[Path],
    state_shards: list[Path],
    record: Path,
    dataset: Path,
    settings: Stamp,
    joins: int,
    answers: Path,
    states: Path,
) -> None:
    gather(shards, record, dataset, settings, joins, answers)
    gather_states(state_shards, states, joins)


def join_tables(shards: Sequence[Path], joins: int = 0) -> tuple[pd.DataFrame, Stamp]:
    frames, stamps = zip(*map(read_parquet, shards), strict=True)
    stamp = _common_stamp(dict(zip(shards, stamps, strict=True)), joins)
    return pd.concat([frame for frame in frames if len(frame)] or frames, ignore_index=True), stamp


def gather_states(shards: Sequence[Path], output: Path, joins: int = 0) -> None:
    ids, stamps = [], {}
    for shard in shards:
        with read_states(shard) as states:
            ids += states.ids
            stamps[shard] = states.stamp
    with write_states(output, ids, _common_stamp(stamps, joins)) as writer:
        start = 0
        for shard in shards:
            with read_states(shard) as states:
                writer.put(start, states.layers, states.answer())
                start += len(states.ids)


def _common_stamp(stamps: Mapping[Path, Stamp], joins: int) -> Stamp:
    """The oldest shard's, so that a correction which concerns any part is known of the whole."""
    oldest = min(stamps.values(), key=lambda stamp: stamp["version"])
    require_same(stamps, "model", "revision", "dtype", "settings", "content")
    require_same(stamps, *([] if 0 < joins <= oldest["version"] else ["version"]))
    require_same({path: stamp["versions"] for path, stamp in stamps.items()}, *_LIBRARIES)
    return oldest | {
        "set_aside": {name: why for one in stamps.values() for name, why in one.get("set_aside", {}).items()}
    }
