"""What all cases share."""

import gc
import time
from collections.abc import Callable
from typing import NamedTuple, TypeVar

import torch

from countlens.models.local.runtime import choose_runtime

T = TypeVar("T")
NONE = float("nan")


class Result(NamedTuple):
    """`agreement` is the percentage of equal answers unless `note` says otherwise."""

    case: str
    baseline_s: float
    ours_s: float
    agreement: float
    note: str = ""


def timed(work: Callable[[], T]) -> tuple[T, float]:
    """`work` must bring its result to the CPU, so that a GPU has finished."""
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def free_memory() -> None:
    """Two models of 7B parameters in float32 leave no room for an earlier one."""
    gc.collect()
    torch.cuda.empty_cache()


def precisions(case: str) -> dict[str, str]:
    """The name of the case in each dtype. Emulated bfloat16 would take long, and is not what `auto` runs."""
    fast = choose_runtime().dtype == torch.bfloat16
    return {"float32": case} | ({"bfloat16": f"{case}-bfloat16"} if fast else {})


def share_equal(ours: list[object], theirs: list[object]) -> float:
    return 100 * sum(a == b for a, b in zip(ours, theirs, strict=True)) / len(ours)
