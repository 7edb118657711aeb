"""No shard is computed with a model that fails the quick checks."""

from dataclasses import asdict
from pathlib import Path

import torch

from countlens.core.digests import digest
from countlens.core.errors import InputError
from countlens.core.stamps import library_versions
from countlens.inference.conformance import Check, quick_checks
from countlens.models.local.generative import WhiteBox
from countlens.models.protocols import Model


def require_sound(model: Model) -> None:
    """Once for each checkpoint, precision, kind of device and set of libraries."""
    record, runtime = model.record, model.runtime
    case = digest([asdict(record), runtime.dtype_name, runtime.device.type, library_versions()])
    passed = Path(f"results/records/checks/{record.name}/{case}.txt")
    if passed.is_file():
        return
    checks = _checks(model)
    if failed := [f"{check.name} ({check.detail})" for check in checks if not check.passed]:
        raise InputError(
            f"catalog.{record.name} in {runtime.dtype_name} on {runtime.device} fails the check that {failed[0]}, so "
            f"its results would be wrong. Try `dtype: float32` in its entry, and see `countlens check {record.name}`. "
            "`inference: {check: false}` runs it all the same."
        )
    passed.parent.mkdir(parents=True, exist_ok=True)  # Several jobs may get here at once.
    passed.write_text("".join(f"{check.name}: {check.detail}\n" for check in checks))


def _checks(model: Model) -> list[Check]:
    """On a CPU the vision encoder would take most of the time, and its blocks all run the same code.

    So in float32, where rounding doesn't build up with depth, only its first and last block run. Such features are new
    to the decoder, so a model that fails on them is tried again whole.
    """
    is_slow = model.runtime.device.type == "cpu" and model.runtime.dtype == torch.float32
    if is_slow and isinstance(model, WhiteBox):
        with model.anatomy.outer_vision_blocks_only():
            checks = quick_checks(model)
        if all(check.passed for check in checks):
            return checks
    return quick_checks(model)
