"""From a model's record to its backend: the object that wraps the library's model, or the client of its server."""

import logging
import pkgutil
from collections.abc import Callable
from functools import partial
from pathlib import Path

from countlens.models.local.runtime import Runtime, choose_runtime, fitting
from countlens.models.protocols import Model
from countlens.models.record import ModelRecord
from countlens.models.specs import Connection

log = logging.getLogger(__name__)


def load_model(fetched: Path, device: str, dtype: str, random_encoder: bool = False, given_gpu: bool = False) -> Model:
    record = ModelRecord.read(fetched)
    runtime = choose_runtime(device, dtype, given_gpu)
    log.info("%s runs on %s.", record.name, runtime)
    return build_model(record, runtime, random_encoder)


def connect(record: ModelRecord, connection: Connection, journal: Path | None) -> Model:
    log.info("%s runs on the server at %s.", record.name, connection.url)
    return _backend(record)(record, connection, journal)


def build_model(record: ModelRecord, runtime: Runtime, random_encoder: bool = False) -> Model:
    if record.counter_folder():
        return _with_counter(record, runtime)
    backend = _backend(record)
    with fitting(record, runtime):
        model = backend(record, runtime, random_encoder=True) if random_encoder else backend(record, runtime)
    record.require_unchanged()  # After loading, so that files replaced meanwhile show too.
    return model


def _with_counter(record: ModelRecord, runtime: Runtime) -> Model:
    from countlens.models.counter.model import AnswersWithCounter, WithCounter  # Late, as `_backend` is

    base = record.without_counter()
    wrapper = AnswersWithCounter if base.model_kind.writes else WithCounter
    return wrapper(record, runtime, partial(build_model, base, runtime))


def _backend(record: ModelRecord) -> Callable[..., Model]:
    """Imported late, since Molmo's environment lacks the libraries of the others."""
    backend: Callable[..., Model] = pkgutil.resolve_name(f"countlens.models.{record.model_kind.backend}")
    return backend
