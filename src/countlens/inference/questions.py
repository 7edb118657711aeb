"""What is asked about an image."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from countlens.core.prompts import fill
from countlens.datasets.file import Row


@dataclass(frozen=True)
class Questions:
    """The prompts of one dataset. States are recorded for the first of `kinds`.

    `closed`, `open` and `reworded` ask for the count; `shape` and `color` for that factor.
    """

    kinds: list[str]
    wording: Mapping[str, str]
    counts: list[int]

    @classmethod
    def of(cls, samples: pd.DataFrame, kinds: list[str], wording: Mapping[str, str]) -> "Questions":
        """Photographs get a closed question only if they all bring options that are meant to be shown."""
        shown = "options" in samples and samples["options"].notna().all() and "captions" not in samples
        kinds = [kind for kind in kinds if kind != "closed" or shown or "open" not in kinds]
        counts = set(map(int, samples["count"].unique()))
        # For a dual encoder on photographs. The counts that occur would be too few, and give the answer away.
        return cls(kinds, wording, sorted(counts.union(range(1, min(max(*counts, 9), 100) + 1))))

    def truth(self, row: Row, kind: str) -> Any:
        return row[_factor(kind)]

    def options(self, row: Row, kind: str) -> list[Any]:
        options = row.get("options") if kind == "closed" else row[f"{kind}_options"]
        return list(self.counts if options is None or not len(options) else options)

    def text(self, row: Row, kind: str) -> str:
        if kind == "reworded":
            return fill(self.wording[kind], label=row["label"])
        question = row.get("question") or fill(self.wording[_factor(kind)], label=row["label"])
        choices = (
            ""
            if kind == "open"
            else fill(self.wording["choices"], options=", ".join(map(str, self.options(row, kind))))
        )
        return " ".join(part for part in (self.wording["instruction"], question, choices) if part)

    def captions(self, row: Row, kind: str) -> dict[Any, str]:
        """A dual encoder's caption for each option, in ascending order."""
        if row.get("captions"):
            return dict(zip(row["options"], row["captions"], strict=True))
        template = self.wording[_factor(kind)]
        return {option: fill(template, option=option, label=row["label"]) for option in sorted(self.options(row, kind))}


def _factor(kind: str) -> str:
    return "count" if kind in ("closed", "open", "reworded") else kind
