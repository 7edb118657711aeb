"""A row for each model and question about a photograph, and the scores split by each of its columns."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from countlens.analyses.counting.errors import band, errors_by
from countlens.core.parquet import read_parquet
from countlens.core.stamps import peek, require_same
from countlens.datasets.cells import numbers
from countlens.datasets.file import read_files, read_samples

_SHOWN = (
    "model dataset prompt id file label split question truth raw predicted error correct runaway cut_off object_size"
)
_MOST_VALUES = 20


def photo_answers(answers: pd.DataFrame, datasets: Sequence[Path], details: Sequence[Path]) -> pd.DataFrame:
    """`answers` to photographs, with each one's `file`, `boxes`, `object_size` and the user's columns as `own/...`."""
    known, frames = {path.stem: path for path in details}, []
    for dataset in (path for path in datasets if peek(path).get("photos")):
        about = read_samples(dataset)[0][["id"]].assign(file=read_files(dataset), dataset=dataset.stem)
        if path := known.get(dataset.stem):
            require_same({dataset: peek(dataset), path: peek(path)}, "content")
            about = about.merge(read_parquet(path)[0], on="id", validate="one_to_one")
        frames.append(answers.merge(about, on=["dataset", "id"]))
    joined = pd.concat(frames, ignore_index=True)
    return joined.reindex(columns=list(dict.fromkeys([*joined, "boxes", "object_size", "cut_off"])))


def questions_table(answers: pd.DataFrame) -> pd.DataFrame:
    table = answers[[*_SHOWN.split(), *_own(answers)]].rename(columns=_own(answers))
    for name in ("truth", "predicted", "error"):  # A runaway answer may not fit in 64 bits.
        table[name] = pd.Series([None if pd.isna(value) else int(value) for value in table[name]], dtype=object)
    return table


def split_table(answers: pd.DataFrame) -> pd.DataFrame:
    def parts() -> Iterator[pd.DataFrame]:
        for _, one in answers.groupby("dataset"):
            sizes = pd.Categorical(one["object_size"], ["small", "medium", "large"], ordered=True)
            ways = {"label": one["label"], "count": band(one["truth"]), "object_size": sizes, "split": one["split"]}
            ways |= {name: _levels(one[column]) for column, name in _own(answers).items() if one[column].count()}
            for name, values in ways.items():
                yield errors_by(one.assign(column=name, value=values), ["column", "value"])

    return pd.concat([part for part in parts() if len(part)], ignore_index=True)


def _own(answers: pd.DataFrame) -> dict[str, str]:
    """The user's columns go by their own names, unless one of ours has that name."""
    names = {column: column.removeprefix("own/") for column in answers if column.startswith("own/")}
    return {column: f"own_{name}" if name in _SHOWN.split() else name for column, name in names.items()}


def _levels(values: pd.Series) -> pd.Series:
    """Many numbers are cut into quarters, and of many words the rarer ones are pooled."""
    if values.nunique() <= _MOST_VALUES:
        return values.fillna("(empty)")
    if parsed := numbers(values):
        quarters = pd.qcut(pd.Series(parsed, values.index), 4, duplicates="drop")
        if len(quarters.cat.categories):
            return quarters.cat.rename_categories(str).cat.add_categories("(empty)").fillna("(empty)")
    common = values.value_counts().sort_index().nlargest(_MOST_VALUES).index
    return values.where(values.isin(common) | values.isna(), "(other)").fillna("(empty)")
