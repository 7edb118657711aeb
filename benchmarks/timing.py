"""What all cases share."""

import time
from collections.abc import Callable
from typing import NamedTuple, TypeVar

T = TypeVar("T")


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


def share_equal(ours: list[object], theirs: list[object]) -> float:
    return 100 * sum(a == b for a, b in zip(ours, theirs, strict=True)) / len(ours)
