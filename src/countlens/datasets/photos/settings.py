"""An entry under `photos` in the config."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal


@dataclass(frozen=True)
class PhotoSettings:
    path: str | Path
    seed: int = 0
    labels: Mapping[str, str | None] | Sequence[str] | None = None
    sample: int | None = None
    absent: float = 0.2
    unlabelled: Literal["skip", "empty"] = "skip"
    format: str | None = None

    @property
    def folder(self) -> Path:
        return Path(self.path).expanduser()
