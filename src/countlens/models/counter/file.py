"""A counter's folder, as far as it can be read without torch."""

from pathlib import Path

from pydantic import ValidationError

from countlens.core.errors import InputError
from countlens.core.stamps import Stamp, read_stamp
from countlens.models.counter.settings import CounterSettings
from countlens.models.specs import ModelSource

COUNTER_FILE = "counter.safetensors"
BASE_FILE = "base_model.json"
"""In an export, the catalog entry of the model that the counter was trained on."""


class _CounterStamp(Stamp):
    counter: CounterSettings


def is_counter(folder: Path) -> bool:
    return (folder / COUNTER_FILE).is_file()


def read_settings(folder: Path) -> CounterSettings:
    return read_stamp(folder / COUNTER_FILE, _CounterStamp).counter


def read_base(folder: Path) -> ModelSource:
    """An export may come from a stranger, so it can neither name a server nor ask for trust in remote code."""
    file = folder / BASE_FILE
    try:
        source = ModelSource.model_validate_json(file.read_bytes())
        if source.model_kind.has_states:
            return source.model_copy(update={"trust_remote_code": False})
    except (FileNotFoundError, ValidationError, KeyError):
        pass
    raise InputError(f"{file} is missing, or names no local model. Restore it, or export the counter again.")
