"""The tables about photographs: each question with its answer, and the scores split by each of their columns."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from countlens.analyses.counting.errors import band, errors_by
from countlens.core.parquet import read_parquet
from countlens.core.stamps import read_stamp, require_same
from countlens.datasets.cells import numbers
from countlens.datasets.file import DatasetStamp, read_files, read_samples

_QUESTION_COLUMNS = [
    "model", "dataset", "prompt", "id", "file", "label", "split", "question",
    "truth", "raw", "predicted", "error", "correct", "runaway", "cut_off", "object_size",
]  # fmt: skip
_USER_PREFIX = "own/"
_MOST_VALUES = 20
_MOST_LABELS = 1500  # LVIS has 1,203 classes. Labels that are taken from questions can be ten times as many.
_EMPTY = "(empty)"


def photo_answers(answers: pd.DataFrame, datasets: Sequence[Path], details: Sequence[Path]) -> pd.DataFrame:
    """The `answers` about photographs, each with its `file`, `boxes`, `object_size` and the user's own columns.

    A user's photos have a file of `details`, and so does a benchmark with metrics of its own.
    """
    details_of = {path.stem: path for path in details}
    frames = []
    for dataset in datasets:
        if read_stamp(dataset, DatasetStamp).photos:
            described = _describe_questions(dataset, details_of.get(dataset.stem))
            frames.append(answers.merge(described, on=["dataset", "id"]))

    joined = pd.concat(frames, ignore_index=True)
    missing = [column for column in ("boxes", "object_size", "cut_off") if column not in joined]
    return joined.reindex(columns=[*joined, *missing])


def _describe_questions(dataset: Path, details: Path | None) -> pd.DataFrame:
    samples, dataset_stamp = read_samples(dataset)
    questions = samples[["id"]].assign(file=read_files(dataset), dataset=dataset.stem)
    if details is None:
        return questions
    detail_rows, details_stamp = read_parquet(details, DatasetStamp)
    require_same({dataset: dataset_stamp, details: details_stamp}, "content")
    return questions.merge(detail_rows, on="id", validate="one_to_one")


def questions_table(answers: pd.DataFrame) -> pd.DataFrame:
    """questions.csv, from `photo_answers`."""
    user_columns = _user_columns(answers)
    table = answers[[*_QUESTION_COLUMNS, *user_columns]].rename(columns=user_columns)
    for name in ("truth", "predicted", "error"):  # As Python's integers, since a runaway may not fit in 64 bits.
        table[name] = pd.Series([None if pd.isna(value) else int(value) for value in table[name]], dtype=object)
    return table


def split_table(answers: pd.DataFrame) -> pd.DataFrame:
    """errors_by.csv, from `photo_answers`: the errors for each `value` of each `column` that describes a question."""
    tables = []
    for _, of_dataset in answers.groupby("dataset"):
        for column, values in _factors(of_dataset).items():
            table = errors_by(of_dataset.assign(column=column, value=values), ["column", "value"])
            if len(table):
                tables.append(table)
    return pd.concat(tables, ignore_index=True)


def _factors(answers: pd.DataFrame) -> dict[str, pd.Series]:
    """By name, each way to split the answers: a value for each of them."""
    factors = {
        "label": _pooled(answers["label"], _MOST_LABELS),
        "count": band(answers["truth"]),
        "object_size": pd.Categorical(answers["object_size"], ["small", "medium", "large"], ordered=True),
        "split": answers["split"],
    }
    for column, name in _user_columns(answers).items():
        if answers[column].notna().any():
            factors[name] = _levels(answers[column])
    return factors


def _user_columns(answers: pd.DataFrame) -> dict[str, str]:
    """What each of the user's columns is called in the tables: by its own name, unless one of ours has that name."""
    names = {}
    for column in answers:
        if column.startswith(_USER_PREFIX):
            name = column.removeprefix(_USER_PREFIX)
            names[column] = f"own_{name}" if name in (*_QUESTION_COLUMNS, "count") else name
    return names


def _levels(values: pd.Series) -> pd.Series:
    """Few enough values to list. Many numbers are cut into quarters, and of many words the rarer ones are pooled."""
    if values.nunique() <= _MOST_VALUES:
        return values.fillna(_EMPTY)
    if as_numbers := numbers(values):
        quarters = pd.qcut(pd.Series(as_numbers, values.index), 4, duplicates="drop")
        if len(quarters.cat.categories):
            return quarters.cat.rename_categories(str).cat.add_categories(_EMPTY).fillna(_EMPTY)
    return _pooled(values, _MOST_VALUES).fillna(_EMPTY)


def _pooled(values: pd.Series, most: int) -> pd.Series:
    """All but so many of the commonest values become one."""
    commonest = values.value_counts().sort_index().nlargest(most).index
    is_rare = values.notna() & ~values.isin(commonest)
    return values.mask(is_rare, "(other)")
