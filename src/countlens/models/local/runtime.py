"""Where a model runs and in which precision."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout

from countlens.core.errors import InputError

_claims: list[object] = []


@dataclass(frozen=True)
class Runtime:
    """`spread` lets a model take up every visible GPU."""

    device: torch.device
    dtype: torch.dtype
    spread: bool = False

    @property
    def dtype_name(self) -> str:
        return str(self.dtype).removeprefix("torch.")

    @property
    def tolerance(self) -> float:
        """How far two routes to one final state may differ by rounding, relative to its norm."""
        return 1e-3 if self.dtype == torch.float32 else 0.1

    def place(self, value: Any) -> Any:
        """An input as the model takes it. Inputs of a spread model go to its first GPU."""
        if not isinstance(value, torch.Tensor):
            return value
        return value.to(self.device, self.dtype if value.is_floating_point() else None)


def choose_runtime(device: str = "auto", dtype: str = "auto") -> Runtime:
    """`auto` takes CUDA, then MPS, then the CPU; and bfloat16 where the hardware has instructions for it."""
    spread = device == "spread"
    if device == "claim":
        device = f"cuda:{claim_gpu(max(torch.cuda.device_count(), 1))}"
    if device in ("auto", "spread"):
        device = "cuda" if torch.cuda.is_available() else "mps" if torch.mps.is_available() else "cpu"
    chosen = torch.device(device)
    if chosen.type != "cpu" and (chosen.index or 0) >= torch.get_device_module(chosen).device_count():
        raise InputError(f"inference.device is {device}, which PyTorch doesn't find here. Set it to auto or cpu.")
    if dtype == "auto":
        dtype = "bfloat16" if _fast_bfloat16(chosen) else "float32"
    return Runtime(chosen, getattr(torch, dtype), spread)


def claim_gpu(n_gpus: int, locks: Path = Path(".snakemake/gpus")) -> int:
    """Wait for a GPU that no other job of this study holds. The claim ends with the process, however that ends."""
    for index in itertools.cycle(range(n_gpus)):
        with suppress(Timeout):
            _claims.append(FileLock(locks / str(index), thread_local=False).acquire(timeout=0.1))
            break
    return index


def _fast_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def leave_cores_to_the_model() -> None:
    """For a background thread. With a second team of threads on the same cores, a model on the CPU runs far slower."""
    if not torch.accelerator.is_available():
        torch.get_num_threads()  # A thread's first call sets its limit, and would undo ours.
        torch.set_num_threads(1)


@contextmanager
def memory_errors() -> Iterator[None]:
    """Raise a device's lack of memory as MemoryError, so that callers needn't know the device."""
    try:
        yield
    except RuntimeError as error:
        if isinstance(error, torch.OutOfMemoryError) or "out of memory" in str(error):
            raise MemoryError(str(error)) from None
        raise
