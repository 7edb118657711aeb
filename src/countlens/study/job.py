"""A planned job, as far as its freshness depends on it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from countlens.analyses.plan import Config, Plan


@dataclass(frozen=True)
class Job:
    rule: str
    inputs: list[Path]
    outputs: list[Path]  # Those that exist
    expensive: bool
    settings: Callable[[Plan], Config]
    upstream: Callable[[Path, Plan], Config]  # The settings of the job that makes an input
    finished: Callable[[Path], float | None]  # When Snakemake saw a file's job end, if it still knows
