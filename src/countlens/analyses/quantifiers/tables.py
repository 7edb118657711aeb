"""The quantifier study's tables. All are always there; one that doesn't apply has no rows."""

from collections.abc import Iterable, Iterator, Mapping

import pandas as pd

from countlens.analyses.analysis import Inputs
from countlens.analyses.quantifiers.alignment import agreement_rows, alignment_rows, choice_rows
from countlens.analyses.quantifiers.ceiling import ceiling_rows
from countlens.analyses.quantifiers.dependence import dependence_rows
from countlens.analyses.quantifiers.drivers import counting_row, curve_rows, rival_rows
from countlens.analyses.quantifiers.scores import Responses, answer_rows, read_responses
from countlens.analyses.quantifiers.vocabulary import VAQUUM
from countlens.core.parquet import read_parquet
from countlens.scoring.answers import load_datasets, read_answers
from countlens.scoring.metrics import Row

PEOPLE = "people"
"""The `model` and the `score` of rows that describe the human ratings."""

_RIVALS = (
    "model dataset score quantifier predictor n spearman ci_low ci_high partial partial_low partial_high "
    "lead lead_low lead_high note"
)
_COLUMNS = {
    "answers": "model dataset method n unparsed commonest commonest_share cut_off",
    "ceiling": "level quantifier n agreement ceiling ci_low ci_high count_only count_only_low count_only_high note",
    "alignment": "model dataset score level quantifier n spearman ci_low ci_high ceiling count_only "
    "over_count over_count_low over_count_high published note",
    "choices": "model dataset score n human_rating ci_low ci_high top_match top_match_low top_match_high "
    "base_share chance_rating chance_top_match fixed_option fixed_rating fixed_top_match best_rating note",
    "agreement": "model dataset first second quantifier n spearman ci_low ci_high note",
    "dependence": "model dataset score quantifier predictor n slope ci_low ci_high interaction "
    "interaction_low interaction_high note",
    "curves": "model dataset score quantifier count count_min count_max n mean ci_low ci_high",
    "number_or_area": _RIVALS,
    "true_or_own_count": _RIVALS,
    "counting": "model dataset n unparsed accuracy accuracy_low accuracy_high mae mae_low mae_high bias "
    "spearman ci_low ci_high note",
}

_Parts = Iterator[tuple[str, Iterable[Row]]]


def make(inputs: Inputs, published: Mapping[str, str]) -> dict[str, pd.DataFrame]:
    datasets = load_datasets(inputs["datasets"])
    read = list(read_answers(inputs["answers"], datasets))
    answers = {(path.parent.name, path.stem): frame for path, frame, _ in read}
    aside = {(path.parent.name, path.stem): list(stamp.get("set_aside", {})) for path, _, stamp in read}
    ratings = read_parquet(inputs["ratings"][0])[0] if inputs["ratings"] else None
    return quantifier_tables(answers, {name: frame for name, (frame, _) in datasets.items()}, ratings, published, aside)


def quantifier_tables(
    answers: Mapping[tuple[str, str], pd.DataFrame],
    samples: Mapping[str, pd.DataFrame],
    ratings: pd.DataFrame | None,
    published: Mapping[str, str],
    set_aside: Mapping[tuple[str, str], list[str]] | None = None,
) -> dict[str, pd.DataFrame]:
    """`answers` is keyed by (model, dataset); `published` gives the paper's name for a model that it has."""
    rows: dict[str, list[Row]] = {name: [] for name in _COLUMNS}

    def add(parts: _Parts, model: str, dataset: str) -> None:
        for table, found in parts:
            rows[table] += [{"model": model, "dataset": dataset, **row} for row in found]

    if ratings is not None:
        if VAQUUM in samples:  # Where images are missing, people are judged on those that the models saw.
            ratings = ratings[ratings["img_name"].isin(samples[VAQUUM]["id"])]
        rows["ceiling"] += ceiling_rows(ratings)
        long = ratings.assign(id=ratings["img_name"], group=ratings["img_name"], area=ratings["segmentation"])
        add(_score_parts(long.reset_index(drop=True), PEOPLE), PEOPLE, VAQUUM)
    for (model, dataset), frame in answers.items():
        shown = samples[dataset][~samples[dataset]["id"].isin((set_aside or {}).get((model, dataset), []))]
        responses = read_responses(frame, shown, f"{model} on {dataset}")
        add(_model_parts(responses), model, dataset)
        if ratings is not None and dataset == VAQUUM:
            add(_human_parts(responses, ratings, published.get(model)), model, dataset)
    ceilings = {(row["level"], row["quantifier"]): row["ceiling"] for row in rows["ceiling"]}
    for row in rows["alignment"]:
        row["ceiling"] = ceilings.get((row["level"], row["quantifier"]))
    return {f"quantifier_{name}": pd.DataFrame(rows[name], columns=_COLUMNS[name].split()) for name in rows}


def _model_parts(responses: Responses) -> _Parts:
    samples = responses.samples
    yield "answers", answer_rows(responses)
    yield "agreement", agreement_rows(responses)
    yield "number_or_area", rival_rows(responses, samples["area"])
    if responses.estimates is not None:
        yield "counting", [counting_row(samples, responses.estimates)]
        yield "true_or_own_count", rival_rows(responses, responses.estimates.rename("estimate"))
    factors = samples.filter(["group", "count", "area", "size_norm"])
    for score, table in responses.image_scores().items():
        long = table.reset_index().melt("id", var_name="quantifier").join(factors, on="id")
        yield from _score_parts(long, score)


def _human_parts(responses: Responses, ratings: pd.DataFrame, paper_name: str | None) -> _Parts:
    yield "alignment", alignment_rows(responses, ratings, paper_name)
    yield "choices", choice_rows(responses, ratings)


def _score_parts(long: pd.DataFrame, score: str) -> _Parts:
    yield "dependence", [{"score": score, **row} for row in dependence_rows(long)]
    yield "curves", [{"score": score, **row} for row in curve_rows(long, score)]
