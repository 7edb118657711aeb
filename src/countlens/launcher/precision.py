"""`dtype: auto` goes on in the precision that a study began in, on whichever machine.

Rounding changes some answers. Shards of two precisions can't be joined, and between two datasets, or between a model
and its repair, the difference would pass for an effect.
"""

from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel

from countlens.core.errors import InputError
from countlens.core.stamps import read_stamp, stamp_fields
from countlens.inference.specs import RunStamp
from countlens.models.record import ModelRecord
from countlens.study.store import STORE, Key

_REPLIES = (
    "answers/{model}/[!.]*.parquet",
    "other_tasks/{model}.parquet",
    "quantifiers/{model}/[!.]*.parquet",
    "shards/*/{model}/*/[!.]*.parquet",
)
"""Where a model's replies lie in a key's folder."""


class _Settings(BaseModel):
    dtype: str  # As the config gave it


class _RepliesStamp(RunStamp):
    settings: _Settings


def continued_dtype(wanted: str, key: Key, record: ModelRecord) -> str:
    """The dtype for the job with this key. It is still `auto` if the study has no replies of the model yet."""
    if wanted != "auto":
        return wanted
    return _of_same_work(key) or _of_same_model(record) or wanted


def _of_same_work(key: Key) -> str | None:
    """That of the other shards, or of the answers that a further way of asking joins."""
    if not key.share:
        return None
    folders = [folder for folder in STORE.glob(f"{key.family}*") if Key.parse(folder.name).stem == key.stem]
    finished = [file for folder in folders for file in folder.rglob("[!.]*.parquet")]
    for file in sorted(finished):
        if not stamp_fields(file).get("skipped"):
            return read_stamp(file, RunStamp).dtype
    return None


def _of_same_model(record: ModelRecord) -> str | None:
    """That of the first replies under `auto` of these weights, with or without a repair."""
    base = record.name.partition("+")[0]
    files: list[Path] = []
    for pattern in _REPLIES:
        for model in (base, f"{base}+*"):
            files += STORE.glob(f"*/{pattern.format(model=model)}")

    written: list[tuple[float, str]] = []
    for file in files:
        with suppress(FileNotFoundError, InputError):  # A shard may just have been gathered, or hold no replies.
            stamp = read_stamp(file, _RepliesStamp)
            if stamp.settings.dtype == "auto" and stamp.revision.partition("+")[0] == record.revision:
                written.append((file.stat().st_mtime, stamp.dtype))
    if not written:
        return None
    _, dtype = min(written)
    return dtype
