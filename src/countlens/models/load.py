"""From a fetched model to its adapter."""

from pathlib import Path
from typing import Any

from countlens.models.local.runtime import Runtime, choose_runtime
from countlens.models.record import ModelRecord


def load_model(fetched: Path, device: str, dtype: str, random_encoder: bool = False) -> Any:
    return adapter_for(ModelRecord.read(fetched), choose_runtime(device, dtype), random_encoder)


def adapter_for(record: ModelRecord, runtime: Runtime, random_encoder: bool = False) -> Any:
    # Imported late: Molmo's environment lacks the others' libraries, and a rule's fingerprint should
    # cover only the adapter that it uses.
    if record.library == "molmo":
        from countlens.models.local.molmo import Molmo

        return Molmo(record, runtime)
    if record.kind == "dual-encoder":
        from countlens.models.local.dual import OpenClipEncoder, TransformersEncoder

        encoder = OpenClipEncoder if record.library == "open_clip" else TransformersEncoder
        return encoder(record, runtime, random_encoder)
    from countlens.models.local.generative import GenerativeModel

    return GenerativeModel(record, runtime, random_encoder)
