"""What the repair gains, in words."""

from collections.abc import Iterator

from countlens.analyses.analysis import Inputs
from countlens.analyses.repair.summary import summary
from countlens.core.stamps import peek
from countlens.scoring.words import Tables


def describe(model: str, tables: Tables) -> Iterator[str]:
    return summary(model, lambda name: tables[name].to_dict("records"))


def skipped(inputs: Inputs) -> list[tuple[str, str, str]]:
    return [(one["model"], one["train"], one["skipped"]) for one in map(peek, inputs["readouts"]) if "skipped" in one]
