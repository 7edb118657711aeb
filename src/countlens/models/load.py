"""From a fetched model to its adapter."""

import pkgutil
from pathlib import Path

from countlens.models.families import FAMILIES
from countlens.models.local.runtime import Runtime, choose_runtime
from countlens.models.protocols import Model
from countlens.models.record import ModelRecord


def load_model(fetched: Path, device: str, dtype: str, random_encoder: bool = False) -> Model:
    return adapter_for(ModelRecord.read(fetched), choose_runtime(device, dtype), random_encoder)


def adapter_for(record: ModelRecord, runtime: Runtime, random_encoder: bool = False) -> Model:
    # Imported late: Molmo's environment lacks the others' libraries.
    adapter = pkgutil.resolve_name(f"countlens.models.local.{FAMILIES[record.kind, record.library].adapter}")
    model: Model = adapter(record, runtime, **({"random_encoder": True} if random_encoder else {}))
    record.require_unchanged()  # After loading, so that files replaced meanwhile show too.
    return model
