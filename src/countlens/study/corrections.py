"""Stored results that a later release found to be wrong. They are named, and redone only on request."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from countlens.core.stamps import peek
from countlens.study.outline import Outline


class Fault(NamedTuple):
    file: str
    version: int  # The first that is right
    why: str

    def message(self) -> str:
        return f"{self.file} is from an earlier release, and {self.why}. To redo it, add `--forcerun {self.file}`."


def faults(outline: Outline) -> Iterator[Fault]:
    for correction in (c for analysis in outline.analyses for one in analysis.versions for c in one.corrections):
        for path in sorted(Path("results").glob(correction.files)):
            old = path.parent.name in outline.models and peek(path)["version"] < correction.version
            if why := old and correction.why(peek(path)):
                yield Fault(str(path), correction.version, why)
