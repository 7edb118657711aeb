"""How well a model counts, in words."""

from collections.abc import Iterator

from countlens.analyses.analysis import Inputs
from countlens.scoring.certainty import share
from countlens.scoring.words import Tables, main_runs


def describe(model: str, tables: Tables) -> Iterator[str]:
    for run in main_runs(model, tables).to_dict("records"):
        questions = f"{run['prompt']} questions on {run['dataset']}"
        if run["unparsed"] == 100:
            yield f"None of its answers to {questions} could be read, so nothing is known of how it counts there."
        else:
            yield f"Of {run['n']} {questions} it gets {share(run, 'accuracy')} right. Chance is {run['chance']:.0f}%."


def skipped(inputs: Inputs) -> list[tuple[str, str, str]]:
    return []
