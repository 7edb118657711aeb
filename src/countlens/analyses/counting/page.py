"""The report's first table, and its gallery of errors."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from countlens.analyses.analysis import Inputs
from countlens.datasets.file import read_rows, read_samples
from countlens.datasets.images import decode_image
from countlens.plots.style import model_styles
from countlens.plots.templates import embed, render_template
from countlens.scoring.answers import load_datasets, load_scored
from countlens.scoring.certainty import is_clear
from countlens.scoring.words import Tables, main_runs

_ERRORS_PER_MODEL = 4


def blocks(inputs: Inputs, tables: Tables, models: Sequence[str]) -> tuple[str, str]:
    datasets = {path.stem: path for path in inputs["datasets"]}
    by_model = ([path for path in inputs["answers"] if path.parent.name == model] for model in models)
    gallery = [error for files in by_model for error in _worst_errors(files, datasets)]
    return (
        render_template("analyses/counting/top.html.j2", runs=_overview(tables, models), styles=model_styles(models)),
        render_template("analyses/counting/bottom.html.j2", gallery=gallery),
    )


def _overview(tables: Tables, models: Sequence[str]) -> list[dict[str, Any]]:
    """In the config's order. A model's rank is one more than the number of models that are clearly better."""
    clear = [pair for pair in tables["model_comparisons"].to_dict("records") if is_clear(pair)]
    beaten = Counter(
        (one["other" if one["difference"] > 0 else "model"], one["dataset"], one["prompt"]) for one in clear
    )
    ranked = {(dataset, prompt) for _, dataset, prompt in beaten}
    runs = [run for model in models for run in main_runs(model, tables).to_dict("records")]
    return [
        run
        | {
            "rank": 1 + beaten[run["model"], run["dataset"], run["prompt"]]
            if (run["dataset"], run["prompt"]) in ranked
            else ""
        }
        for run in sorted(runs, key=lambda run: (run["dataset"], run["prompt"]))
    ]


def _worst_errors(files: Sequence[Path], datasets: Mapping[str, Path]) -> Iterator[dict[str, Any]]:
    """A model's largest misses, at most one for each dataset. An answer with no number counts as the worst."""
    worst = []
    for path in files:
        wrong = load_scored([path], load_datasets([datasets[path.stem]])).query("not correct and truth == truth")
        wrong = wrong.assign(miss=(wrong["predicted"] - wrong["truth"]).abs().fillna(float("inf")))
        worst += wrong.nlargest(1, "miss").to_dict("records")
    for error in sorted(worst, key=lambda row: -row["miss"])[:_ERRORS_PER_MODEL]:
        dataset = datasets[error["dataset"]]
        row = next(read_rows(dataset, [list(read_samples(dataset)[0]["id"]).index(error["id"])]))
        yield error | {"source": embed(decode_image(row["image"]["bytes"]), (360, 720))}
