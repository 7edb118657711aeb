"""Where a model runs and in which precision."""

import itertools
import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout

from countlens.core.errors import InputError
from countlens.models.record import ModelRecord

_ALLOCATIONS = ("SLURM_JOB_GPUS", "SLURM_STEP_GPUS", "CUDA_VISIBLE_DEVICES")
_NO_GPU = ("", "-1", "NoDevFiles")
_OLDER = (
    "The pinned build needs an NVIDIA driver of the 580 series and a Turing card, or newer ones. docs/clusters.md has "
    "an environment for older ones."
)
_MORE_GPUS = "For several GPUs, set `device: spread` in its entry, and on a cluster their number as `gpus`."

_claims: list[object] = []

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Runtime:
    """`spread` lets a model take up every visible GPU."""

    device: torch.device
    dtype: torch.dtype
    spread: bool = False

    def __str__(self) -> str:
        if self.device.type != "cuda":
            return f"{self.device} in {self.dtype_name}"
        cards = map(
            torch.cuda.get_device_properties, range(torch.cuda.device_count()) if self.spread else [self.device]
        )
        names = "; ".join(f"{card.name}, {card.total_memory / 1e9:.0f} GB" for card in cards)
        return f"{self.device} ({names}) in {self.dtype_name}"

    def require_whole(self, model: torch.nn.Module, name: str) -> None:
        """What doesn't fit, accelerate leaves on the CPU or the disk, and copies in for every token."""
        away = [one for one in model.parameters() if one.is_meta or one.device.type != self.device.type]
        if self.spread and away:
            short = sum(one.numel() * one.itemsize for one in away) / 1e9
            raise InputError(f"catalog.{name} doesn't fit on {self}: {short:.1f} GB are left over. {_MORE_GPUS}")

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


def choose_runtime(device: str = "auto", dtype: str = "auto", given_gpu: bool = False) -> Runtime:
    """`auto` takes CUDA, then MPS, then the CPU, but never the CPU in a job that was given a GPU."""
    spread = device == "spread"
    if device == "claim":
        device = f"cuda:{claim_gpu(max(torch.cuda.device_count(), 1))}"
    if device in ("auto", "spread"):
        expected = given_gpu or any(os.environ.get(name, "") not in _NO_GPU for name in _ALLOCATIONS)
        device = "cuda" if torch.cuda.is_available() or expected else "mps" if torch.mps.is_available() else "cpu"
        if device == "cpu" and torch.cuda.device_count():
            log.warning("PyTorch can't use this machine's GPU, so the CPU does the work. %s", _OLDER)
    chosen = torch.device(device)
    if chosen.type == "cuda":
        _start_cuda(chosen)
    elif chosen.type == "mps" and not torch.mps.is_available():
        raise InputError("inference.device is mps, which PyTorch doesn't find here. Set it to auto or cpu.")
    if dtype == "auto":
        # On every card, also where it is emulated: shards from a mix of cards must agree, and float32 may not fit.
        fast = chosen.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16")
        dtype = "bfloat16" if fast or chosen.type == "cuda" else "float32"
    return Runtime(chosen, getattr(torch, dtype), spread)


def _start_cuda(device: torch.device) -> None:
    """Run one kernel. PyTorch counts GPUs that its driver is too old for, and finds those that it has no code for."""
    if (device.index or 0) >= torch.cuda.device_count():
        raise InputError(
            f"This job is to run on {device}, and PyTorch {torch.__version__} finds {torch.cuda.device_count()} GPUs "
            "here. Check `nvidia-smi` on this node, and `inference.device`: set it to cpu to do without a GPU."
        )
    try:
        torch.cuda.set_device(device.index or 0)
        torch.ones(1, device=device).add(1).item()
    except (RuntimeError, AssertionError) as error:
        busy = "Another process may hold the card." if re.search("out of memory|busy", str(error)) else _OLDER
        said = str(error).strip().splitlines()[0]
        raise InputError(f"This job has a GPU, but PyTorch {torch.__version__} can't use it: {said} {busy}") from None


@contextmanager
def fitting(record: ModelRecord, runtime: Runtime) -> Iterator[None]:
    """For loading. A retry with more of the host's memory would not help, so the message says what would."""
    try:
        with memory_errors():
            yield
    except MemoryError:
        stored = sum(file.stat().st_size for file in record.base_folder().glob("*.safetensors")) / 1e9
        raise InputError(
            f"catalog.{record.name} doesn't fit on {runtime}; its weights take {stored:.1f} GB as they are stored. "
            f"Use a larger GPU or `dtype: bfloat16`. {_MORE_GPUS}"
        ) from None


def claim_gpu(n_gpus: int, locks: Path = Path(".snakemake/gpus")) -> int:
    """Wait for a GPU that no other job of this study holds. The claim ends with the process, however that ends."""
    for index in itertools.cycle(range(n_gpus)):
        with suppress(Timeout):
            _claims.append(FileLock(locks / str(index), thread_local=False).acquire(timeout=0.1))
            break
    return index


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
