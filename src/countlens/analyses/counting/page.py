"""The counting analysis's blocks in the report: the opening picture, the table of all models, and the gallery."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import pandas as pd

from countlens.analyses.analysis import Analysis, Blocks
from countlens.analyses.counting.gallery import Gallery
from countlens.analyses.counting.wording import Comparison, Run
from countlens.analyses.losses import losses_of
from countlens.plots.templates import render_template
from countlens.scoring.image_wording import Dependence
from countlens.scoring.metrics import RUN
from countlens.scoring.words import Tables, main_runs

_GALLERY = "The largest misses"

_Defeats = Counter[tuple[str, str, str]]
"""For each (model, dataset, prompt), how many other models are clearly better."""


class RankedRun(Run):
    """A row of the overview. A rank is None where no model is clearly better than another on those questions."""

    capped_error: float
    rank: int | None = None
    error_rank: int | None = None


def blocks(analysis: Analysis, tables: Tables, models: Sequence[str]) -> Blocks:
    gallery = Gallery(analysis.input_paths(), models)
    counters = [model for model in models if analysis.plan.kind(model).has_counter]
    sections = {next(iter(analysis.sections)): _overview(tables, models)}
    if shelves := gallery.shelves():
        sections[_GALLERY] = render_template("analyses/counting/gallery.html.j2", shelves=shelves)
    return Blocks(render_template("analyses/counting/opening.html.j2", opening=gallery.opening(counters)), sections)


def _overview(tables: Tables, models: Sequence[str]) -> str:
    pairs = Comparison.from_table(tables.get("model_comparisons", pd.DataFrame()))
    photo_sets = set(tables["errors_by"]["dataset"]) if "errors_by" in tables else set()
    runs = _ranked(_overview_runs(tables, models, photo_sets), pairs)
    by_questions = defaultdict(list)
    for run in runs:
        by_questions[run.dataset, run.prompt, run.n, run.groups].append(run)
    dependence = Dependence.from_table(tables["image_dependence"])
    return render_template(
        "analyses/counting/overview.html.j2",
        tables=list(by_questions.values()),
        ignoring={(run.model, run.dataset, run.prompt) for run in dependence if run.ignores_image},
        losses={run.dataset: losses_of([run.dataset]) for run in runs},
        is_ranked=any(run.rank or run.error_rank for run in runs),
    )


def _overview_runs(tables: Tables, models: Sequence[str], photo_sets: set[str]) -> list[RankedRun]:
    """Each model's runs on its main dataset and on photographs, by dataset and prompt, then in the config's order."""
    on_photos = tables["accuracy"][tables["accuracy"]["dataset"].isin(photo_sets)]
    parts = []
    for model in models:
        parts.append(main_runs(model, tables))
        parts.append(on_photos[on_photos["model"] == model])
    table = pd.concat(parts).drop_duplicates().merge(tables["errors"][[*RUN, "capped_error"]])
    return sorted(RankedRun.from_table(table), key=lambda run: (run.dataset, run.prompt))


def _ranked(runs: list[RankedRun], pairs: list[Comparison]) -> list[RankedRun]:
    by_accuracy = Counter((pair.less_accurate, pair.dataset, pair.prompt) for pair in pairs if pair.less_accurate)
    by_error = Counter((pair.further_off, pair.dataset, pair.prompt) for pair in pairs if pair.further_off)
    return [
        run.model_copy(update={"rank": _rank(run, by_accuracy), "error_rank": _rank(run, by_error)}) for run in runs
    ]


def _rank(run: Run, defeats: _Defeats) -> int | None:
    """One more than the number of models that are clearly better."""
    has_clear_difference = any((dataset, prompt) == (run.dataset, run.prompt) for _, dataset, prompt in defeats)
    if not has_clear_difference:
        return None
    return 1 + defeats[run.model, run.dataset, run.prompt]
