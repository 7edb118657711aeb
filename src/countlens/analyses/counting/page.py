"""The report's first table, and its gallery."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd

from countlens.analyses.analysis import Inputs
from countlens.analyses.counting import wording
from countlens.analyses.counting.gallery import gallery
from countlens.plots.style import model_styles
from countlens.plots.templates import render_template
from countlens.scoring.certainty import Cells, is_clear
from countlens.scoring.metrics import RUN
from countlens.scoring.words import Tables, main_runs


def blocks(inputs: Inputs, tables: Tables, models: Sequence[str]) -> tuple[str, str]:
    pairs = tables.get("model_comparisons", pd.DataFrame()).to_dict("records")
    photos = set(tables.get("errors_by", {"dataset": []})["dataset"])
    return (
        render_template(
            "analyses/counting/top.html.j2",
            runs=_overview(tables, models, photos, pairs),
            styles=model_styles(models),
            comparisons=[wording.comparison(pair) for pair in pairs if pair["dataset"] in photos],
        ),
        render_template("analyses/counting/bottom.html.j2", gallery=gallery(inputs, models)),
    )


def _overview(tables: Tables, models: Sequence[str], photos: set[str], pairs: list[Cells]) -> list[dict[str, Any]]:
    """In the config's order. A model's rank is one more than the number of models that are clearly better."""
    on_photos = tables["accuracy"][tables["accuracy"]["dataset"].isin(photos)]
    shown = [part for model in models for part in (main_runs(model, tables), on_photos[on_photos["model"] == model])]
    runs = pd.concat(shown).drop_duplicates().merge(tables["errors"][[*RUN, "capped_error"]]).to_dict("records")
    for name, beaten in (("rank", _beaten(pairs)), ("error_rank", _beaten(map(wording.by_error, pairs)))):
        ranked = {(dataset, prompt) for _, dataset, prompt in beaten}
        for run in runs:
            run[name] = 1 + beaten[tuple(run[key] for key in RUN)] if (run["dataset"], run["prompt"]) in ranked else ""
    return sorted(runs, key=lambda run: (run["dataset"], run["prompt"]))


def _beaten(pairs: Iterable[Cells]) -> Counter[tuple[str, ...]]:
    clear = filter(is_clear, pairs)
    return Counter((one["other" if one["difference"] > 0 else "model"], one["dataset"], one["prompt"]) for one in clear)
