"""The report's first table, and its gallery of errors."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from countlens.analyses.analysis import Inputs
from countlens.core.parquet import read_parquet
from countlens.datasets.file import read_rows, read_samples
from countlens.datasets.images import decode_image
from countlens.plots.style import model_styles
from countlens.plots.templates import embed, render_template
from countlens.scoring.answers import score
from countlens.scoring.words import Tables

_ERRORS_PER_MODEL = 4


def blocks(inputs: Inputs, tables: Tables, models: Sequence[str]) -> tuple[str, str]:
    datasets = {path.stem: path for path in inputs["datasets"]}
    by_model = ([path for path in inputs["answers"] if path.parent.name == model] for model in models)
    gallery = [error for files in by_model for error in _worst_errors(files, datasets)]
    return (
        render_template("analyses/counting/top.html.j2", ranking=_ranking(tables), styles=model_styles(models)),
        render_template("analyses/counting/bottom.html.j2", gallery=gallery),
    )


def _ranking(tables: Mapping[str, pd.DataFrame]) -> list[dict[str, Any]]:
    """On the dataset of the diagnoses, with one kind of question where all models got it."""
    runs = (
        tables["accuracy"]
        .merge(tables["diagnosis"][["model", "dataset"]])
        .sort_values("prompt")
        .drop_duplicates("model")
    )
    return list(runs.sort_values("accuracy", ascending=False, kind="stable").to_dict("records"))


def _worst_errors(files: Sequence[Path], datasets: Mapping[str, Path]) -> Iterator[dict[str, Any]]:
    """A model's largest misses, at most one for each dataset. An answer with no number counts as the worst."""
    worst = []
    for path in files:
        wrong = score(read_parquet(path)[0]).query("not correct and truth == truth")
        wrong = wrong.assign(miss=(wrong["predicted"] - wrong["truth"]).abs().fillna(float("inf")))
        worst += [
            row | {"model": path.parent.name, "dataset": path.stem}
            for row in wrong.nlargest(1, "miss").to_dict("records")
        ]
    for error in sorted(worst, key=lambda row: -row["miss"])[:_ERRORS_PER_MODEL]:
        dataset = datasets[error["dataset"]]
        row = next(read_rows(dataset, [list(read_samples(dataset)[0]["id"]).index(error["id"])]))
        yield error | {"source": embed(decode_image(row["image"]["bytes"]), (360, 720))}
