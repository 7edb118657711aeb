"""How well a model counts, in words."""

from collections.abc import Iterator

from countlens.analyses.analysis import Inputs
from countlens.scoring.words import Tables, main_runs, span


def describe(model: str, tables: Tables) -> Iterator[str]:
    runs = list(main_runs(model, tables).itertuples())
    for run in runs[:1]:
        aside = "".join(f" (and {other.accuracy:.0f}% of {other.prompt} ones)" for other in runs[1:])
        yield (
            f"The model answers {run.accuracy:.0f}% of its {run.prompt} questions on {run.dataset} correctly "
            f"({span(run.ci_low, run.ci_high)}){aside}."
        )


def skipped(inputs: Inputs) -> list[tuple[str, str, str]]:
    return []
