"""How well a model counts, in words."""

from collections.abc import Iterator

import pandas as pd

from countlens.analyses.analysis import Inputs
from countlens.analyses.counting import wording
from countlens.scoring.certainty import share
from countlens.scoring.metrics import RUN
from countlens.scoring.words import Tables, main_runs


def describe(model: str, tables: Tables) -> Iterator[str]:
    photos = tables.get("errors_by", tables["errors"][:0])["dataset"]
    on_photos = tables["accuracy"][(tables["accuracy"]["model"] == model) & tables["accuracy"]["dataset"].isin(photos)]
    for run in pd.concat([main_runs(model, tables), on_photos]).drop_duplicates().to_dict("records"):
        questions = f"{run['prompt']} questions on {run['dataset']}"
        if run["unparsed"] == 100:
            yield f"None of its answers to {questions} could be read, so nothing is known of how it counts there."
        else:
            right = f"Of {run['n']} {questions} it gets {share(run, 'accuracy')} right."
            if run["dataset"] in set(photos):
                (row,) = tables["errors"].merge(pd.DataFrame([run])[RUN]).to_dict("records")
                yield " ".join([right, *wording.errors(row)])
            else:
                yield f"{right} Chance is {run['chance']:.0f}%."


def skipped(inputs: Inputs) -> list[tuple[str, str, str]]:
    return []
