"""Joining shards, after making sure that they come from one and the same run."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

import pandas as pd
from pydantic import ConfigDict

from countlens.core.errors import InputError
from countlens.core.parquet import read_frame, read_parquet, write_parquet
from countlens.core.stamps import read_stamp, require_equal, require_same
from countlens.datasets.file import DatasetStamp, read_samples
from countlens.inference.questions import Questions
from countlens.inference.screening import shown
from countlens.inference.specs import AnswersStamp, Asking, RunStamp, WayOfAsking
from countlens.inference.states import read_states, write_states
from countlens.models.record import ModelRecord

_LIBRARIES = ("torch", "transformers", "open_clip", "PIL")


class ShardStamp(RunStamp):
    """Of a shard of any kind. The fields of that kind are handed on to the gathered file."""

    model_config = ConfigDict(extra="allow")


def gather(shards: list[Path], record: Path, dataset: Path, joins: int, output: Path) -> None:
    """Join shards that cover all the samples of a dataset."""
    write_parquet(output, *_join_samples(shards, record, dataset, joins))


def gather_answers(
    shards: list[Path], earlier: list[Path], record: Path, dataset: Path, settings: Asking, joins: int, output: Path
) -> None:
    """The answers in every way of asking: from the shards where these have them, and else from `earlier` files."""
    sources = [read_parquet(path, AnswersStamp) for path in earlier]
    if shards:
        answers, joined = _join_samples(shards, record, dataset, joins)
        sources.insert(0, (answers, AnswersStamp.model_validate(dict(joined))))
    samples, dataset_stamp = read_samples(dataset)
    for path in earlier:
        require_same({path: read_stamp(path, AnswersStamp), dataset: dataset_stamp}, "content")

    tables, stamps = [], {}
    for way in Questions.of(samples, settings.ways).ways:
        answers, stamps[way.name] = _first_with(way, sources)
        tables.append(_with_reading(answers[answers["prompt"] == way.name], way))
    stamp = _stamp_of_ways(stamps, settings)

    # The rows of one sample stand together, in the order of the ways.
    position = {sample_id: index for index, sample_id in enumerate(shown(samples, stamp)["id"])}
    if not position:
        raise InputError(
            f"No photo of {dataset.stem} is left to score {stamp.model} on: {_reasons(stamp)}. Use others."
        )
    table = pd.concat(tables)
    table = table[table["id"].isin(list(position))]
    write_parquet(output, table.sort_values("id", key=lambda ids: ids.map(position), kind="stable"), stamp)


def _with_reading(answers: pd.DataFrame, way: WayOfAsking) -> pd.DataFrame:
    """The column `read_as` marks the rows whose points are counted, so that the file can be read without the config."""
    answers = answers.drop(columns="read_as", errors="ignore")
    return answers.assign(read_as=way.read) if way.read == "points" else answers


def _reasons(stamp: RunStamp) -> str:
    return "; ".join(sorted(set(stamp.set_aside.values())))


def _first_with(
    way: WayOfAsking, sources: Sequence[tuple[pd.DataFrame, AnswersStamp]]
) -> tuple[pd.DataFrame, AnswersStamp]:
    for answers, stamp in sources:
        if way.as_asked in [stored.as_asked for stored in stamp.settings.ways]:
            return answers, stamp
    raise InputError(f"No stored answers were asked in the way '{way.name}'. Run the same command again.")


def _stamp_of_ways(stamps: Mapping[str, AnswersStamp], settings: Asking) -> AnswersStamp:
    """That of the first way of asking, with the oldest version of any, and with all that any has set aside."""
    first_way, first = next(iter(stamps.items()))
    versions = {name: stamp.way_versions.get(name, stamp.versions) for name, stamp in stamps.items()}
    changes = {
        "settings": settings,
        "prompt": first_way,
        "version": min(stamp.version for stamp in stamps.values()),
        "set_aside": _all_set_aside(stamps.values()),
        "way_versions": {name: libraries for name, libraries in versions.items() if libraries != first.versions},
    }
    return first.model_copy(update=changes)


def gather_states(shards: list[Path], joins: int, output: Path) -> None:
    ids = []
    for shard in shards:
        with read_states(shard) as states:
            ids += states.ids
    with write_states(output, ids, _common_stamp(shards, joins)) as writer:
        start = 0
        for shard in shards:
            with read_states(shard) as states:
                writer.put(start, states.layers, states.answer())
                start += len(states.ids)


def _join_samples(shards: list[Path], record: Path, dataset: Path, joins: int) -> tuple[pd.DataFrame, ShardStamp]:
    samples, _ = read_samples(dataset)
    return join_shards(shards, record, dataset, joins, lambda stamp: shown(samples, stamp)["id"])


def join_shards(
    shards: list[Path], record: Path, dataset: Path, joins: int, ids: Callable[[RunStamp], Iterable[str]]
) -> tuple[pd.DataFrame, ShardStamp]:
    """The shards as one table. `ids` gives those that must each be in exactly one shard."""
    table, stamp = join_tables(shards, joins)
    require_same({shards[0]: stamp, dataset: read_stamp(dataset, DatasetStamp)}, "content")
    require_same({shards[0]: stamp, record: ModelRecord.read(record).stamp()}, "revision", "family_options")
    found: list[str] = []
    for shard in shards:
        found += set(read_frame(shard)["id"]) - {""}  # Rows about a blank image have no id.
    if sorted(found) != sorted(ids(stamp)):
        raise InputError(
            f"These shards don't add up to {dataset}. Delete them and run again: {' '.join(map(str, shards))}"
        )
    return table, stamp


def join_tables(shards: Sequence[Path], joins: int = 0) -> tuple[pd.DataFrame, ShardStamp]:
    """Shards of the version `joins` or later may differ in version. With 0, none may."""
    tables = list(map(read_frame, shards))
    filled = [table for table in tables if len(table)]
    return pd.concat(filled or tables, ignore_index=True), _common_stamp(shards, joins)


def _common_stamp(shards: Sequence[Path], joins: int) -> ShardStamp:
    """The oldest shard's, so that a correction which concerns any part is known of the whole."""
    stamps = {shard: read_stamp(shard, ShardStamp) for shard in shards}
    oldest = min(stamps.values(), key=lambda stamp: stamp.version)
    require_same(stamps, "model", "revision", "family_options", "dtype", "content")
    _require_one_wording(stamps)
    if not 0 < joins <= oldest.version:
        require_same(stamps, "version")
    for library in _LIBRARIES:
        require_equal({shard: stamp.versions.get(library) for shard, stamp in stamps.items()}, library)
    return oldest.model_copy(update={"set_aside": _all_set_aside(stamps.values())})


def _require_one_wording(stamps: Mapping[Path, ShardStamp]) -> None:
    earlier = [str(shard) for shard, stamp in stamps.items() if not stamp.as_written]
    if 0 < len(earlier) < len(stamps):
        raise InputError(
            "An earlier release began this work, and put an instruction in front of your own questions, which are now "
            f"asked as written. Its answers can't join the new ones. Delete these and run again: {' '.join(earlier)}"
        )


def _all_set_aside(stamps: Iterable[RunStamp]) -> dict[str, str]:
    reasons: dict[str, str] = {}
    for stamp in stamps:
        reasons |= stamp.set_aside
    return reasons
