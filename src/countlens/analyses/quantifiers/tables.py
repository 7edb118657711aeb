"""The quantifier study's tables. All are always there; one that doesn't apply has no rows."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, fields

import pandas as pd

from countlens.analyses.analysis import Inputs
from countlens.analyses.quantifiers.alignment import (
    AgreementRow,
    AlignmentRow,
    ChoiceRow,
    agreement_rows,
    alignment_rows,
    choice_rows,
)
from countlens.analyses.quantifiers.ceiling import CeilingRow, ceiling_rows
from countlens.analyses.quantifiers.curves import CurveRow, curve_rows
from countlens.analyses.quantifiers.dependence import DependenceRow, dependence_rows
from countlens.analyses.quantifiers.drivers import CountingRow, RivalRow, counting_row, rival_rows
from countlens.analyses.quantifiers.overall import OverallRow, rows_against_count, rows_against_people
from countlens.analyses.quantifiers.scores import AnswersRow, Responses, answer_rows, read_responses
from countlens.analyses.quantifiers.specs import VAQUUM
from countlens.analyses.quantifiers.vocabulary import PEOPLE
from countlens.core.parquet import read_frame
from countlens.scoring.answers import load_datasets, read_answers
from countlens.scoring.image_dependence import ImageDependence, dependence_of

_Row = (
    AnswersRow
    | CeilingRow
    | AlignmentRow
    | OverallRow
    | ChoiceRow
    | AgreementRow
    | DependenceRow
    | CurveRow
    | RivalRow
    | CountingRow
    | ImageDependence
)

# A table's columns are the fields of its row type. All but the ceiling have `model` and `dataset` before them, and
# all have `photos` and `missing_photos` after them.
_ROW_TYPES: Mapping[str, type[_Row]] = {
    "quantifier_answers": AnswersRow,
    "quantifier_ceiling": CeilingRow,
    "quantifier_alignment": AlignmentRow,
    "quantifier_overall": OverallRow,
    "quantifier_choices": ChoiceRow,
    "quantifier_agreement": AgreementRow,
    "quantifier_dependence": DependenceRow,
    "quantifier_curves": CurveRow,
    "quantifier_number_or_area": RivalRow,
    "quantifier_true_or_own_count": RivalRow,
    "quantifier_counting": CountingRow,
    "quantifier_image_dependence": ImageDependence,
}


@dataclass(frozen=True)
class _Subject:
    """Whose rows these are, and on which images. Only rows on the rated photos have the two numbers."""

    model: str
    dataset: str
    photos: int | None = None
    missing_photos: int | None = None  # The rated photos that the rows don't cover


def make(inputs: Inputs, published: Mapping[str, str]) -> dict[str, pd.DataFrame]:
    """Read the stored answers, datasets and ratings, and make all the tables."""
    datasets = load_datasets(inputs["datasets"])
    samples = {name: dataset.samples for name, dataset in datasets.items()}
    answers = {}
    set_aside = {}
    for path, frame, stamp in read_answers(inputs["answers"], datasets):
        model, dataset = path.parent.name, path.stem
        answers[model, dataset] = frame
        set_aside[model, dataset] = list(stamp.set_aside)
    ratings = read_frame(inputs["ratings"][0]) if inputs["ratings"] else None
    return quantifier_tables(answers, samples, ratings, published, set_aside)


def quantifier_tables(
    answers: Mapping[tuple[str, str], pd.DataFrame],
    samples: Mapping[str, pd.DataFrame],
    ratings: pd.DataFrame | None,
    published: Mapping[str, str],
    set_aside: Mapping[tuple[str, str], list[str]] | None = None,
) -> dict[str, pd.DataFrame]:
    """Make all the tables, by name.

    `answers` and `set_aside`, the ids of the images that a model could not be shown, are keyed by (model, dataset).
    `samples` is keyed by dataset. `published` gives the VAQUUM paper's name for each model that it tested.
    """
    set_aside = set_aside or {}
    tables = _Tables()
    ceilings: list[CeilingRow] = []
    n_rated = 0
    if ratings is not None:
        n_rated = ratings["img_name"].nunique()
        if VAQUUM in samples:  # Where images are missing, people are judged on those that the models saw.
            ratings = ratings[ratings["img_name"].isin(samples[VAQUUM]["id"])]
        n_photos = ratings["img_name"].nunique()
        people = _Subject(PEOPLE, VAQUUM, n_photos, n_rated - n_photos)
        ceilings = list(ceiling_rows(ratings))
        tables.add("quantifier_ceiling", ceilings, people)
        judgements = _human_judgements(ratings)
        tables.add("quantifier_dependence", dependence_rows(judgements, PEOPLE), people)
        tables.add("quantifier_curves", curve_rows(judgements, PEOPLE), people)

    for (model, dataset), frame in answers.items():
        is_set_aside = samples[dataset]["id"].isin(set_aside.get((model, dataset), []))
        responses = read_responses(frame, samples[dataset][~is_set_aside], f"{model} on {dataset}")
        if ratings is not None and dataset == VAQUUM:
            n_photos = len(responses.samples)
            subject = _Subject(model, dataset, n_photos, n_rated - n_photos)
            tables.add("quantifier_overall", rows_against_people(responses, ratings, ceilings), subject)
            alignment = alignment_rows(responses, ratings, ceilings, published.get(model))
            tables.add("quantifier_alignment", alignment, subject)
            tables.add("quantifier_choices", choice_rows(responses, ratings), subject)
        else:
            subject = _Subject(model, dataset)
            tables.add("quantifier_overall", rows_against_count(responses), subject)
        for name, rows in _model_rows(responses):
            tables.add(name, rows, subject)
    return tables.frames()


class _Tables:
    """Collects the rows of all the tables."""

    def __init__(self) -> None:
        self._records: dict[str, list[dict[str, object]]] = defaultdict(list)

    def add(self, name: str, rows: Iterable[_Row], subject: _Subject) -> None:
        for row in rows:
            self._records[name].append(asdict(subject) | asdict(row))

    def frames(self) -> dict[str, pd.DataFrame]:
        frames = {}
        for name, row_type in _ROW_TYPES.items():
            columns = [field.name for field in fields(row_type)]
            if row_type is not CeilingRow:
                columns = ["model", "dataset", *columns]
            frames[name] = pd.DataFrame(self._records[name], columns=[*columns, "photos", "missing_photos"])
        return frames


def _model_rows(responses: Responses) -> Iterator[tuple[str, Iterable[_Row]]]:
    """The rows that need no human ratings, each batch with the name of its table."""
    yield "quantifier_answers", answer_rows(responses)
    yield "quantifier_agreement", agreement_rows(responses)
    yield "quantifier_number_or_area", rival_rows(responses, responses.samples["area"])
    if responses.estimates is not None:
        yield "quantifier_counting", [counting_row(responses.samples, responses.estimates)]
        yield "quantifier_image_dependence", [_image_dependence(responses.samples, responses.estimates)]
        yield "quantifier_true_or_own_count", rival_rows(responses, responses.estimates.rename("estimate"))
    for score, table in responses.image_scores().items():
        judgements = _model_judgements(table, responses.samples)
        yield "quantifier_dependence", dependence_rows(judgements, score)
        yield "quantifier_curves", curve_rows(judgements, score)


def _image_dependence(samples: pd.DataFrame, estimates: pd.Series) -> ImageDependence:
    """Whether the model's own counts follow the image. The questions about one label are equal."""
    columns = {"question": samples["label"], "group": samples["group"], "truth": samples["count"]}
    return dependence_of(pd.DataFrame(columns).assign(predicted=estimates))


def _model_judgements(scores: pd.DataFrame, samples: pd.DataFrame) -> pd.DataFrame:
    """Turn a table [images, statements] into a row for each image and statement, with what is known of the image."""
    predictors = samples.filter(["group", "count", "area", "size_norm"])
    return scores.reset_index().melt("id", var_name="quantifier").join(predictors, on="id")


def _human_judgements(ratings: pd.DataFrame) -> pd.DataFrame:
    """People's ratings with the columns of a model's judgements. Each image is a group of its own."""
    judgements = ratings.assign(id=ratings["img_name"], group=ratings["img_name"], area=ratings["segmentation"])
    return judgements.reset_index(drop=True)
