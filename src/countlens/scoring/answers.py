"""From stored raw answers to scored ones."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import pandas as pd

from countlens.core.parquet import read_parquet
from countlens.core.stamps import Stamp, require_same
from countlens.datasets.file import read_samples
from countlens.scoring.parsing import parse_count, parse_option

Datasets = Mapping[str, tuple[pd.DataFrame, Stamp]]

FACTORS = ["label", "group", "split", "shape", "color", "distractor_type", "distractor_count", "eccentricity"]


def parse_counts(raw: pd.Series) -> pd.Series:
    """NaN where an answer names no number."""
    return raw.map({text: parse_count(text) for text in raw.unique()}).astype(float)


def score(answers: pd.DataFrame) -> pd.DataFrame:
    """Add `parsed`, `correct` and, for counts, `predicted`. A shape or colour leaves `truth` and `predicted` NaN."""
    if pd.api.types.is_numeric_dtype(answers["truth"]):
        predicted = parse_counts(answers["raw"])
        return answers.assign(predicted=predicted, parsed=predicted.notna(), correct=predicted == answers["truth"])
    options = {prompt: list(truths) for prompt, truths in answers.groupby("prompt")["truth"].unique().items()}
    named = pd.Series(
        [parse_option(raw, options[prompt]) for raw, prompt in zip(answers["raw"], answers["prompt"], strict=True)],
        answers.index,
    )
    return answers.assign(
        predicted=float("nan"), parsed=named.notna(), correct=named == answers["truth"], truth=float("nan")
    )


def load_datasets(paths: Iterable[Path]) -> Datasets:
    return {path.stem: read_samples(path) for path in paths}


def read_answers(paths: Iterable[Path], datasets: Datasets) -> Iterator[tuple[Path, pd.DataFrame, Stamp]]:
    first: dict[str, dict[Path, Stamp]] = {}
    for path in paths:
        answers, stamp = read_parquet(path)
        require_same({path: stamp, Path("results/datasets", path.name): datasets[path.stem][1]}, "content")
        require_same(first.setdefault(path.parent.name, {path: stamp}) | {path: stamp}, "revision")
        yield path, answers, stamp


def load_scored(paths: Iterable[Path], datasets: Datasets) -> pd.DataFrame:
    """All the answer files as one table, with each sample's factors."""
    frames = []
    for path, answers, _ in read_answers(paths, datasets):
        samples, dataset_stamp = datasets[path.stem]
        factors = samples.reindex(columns=["id", *FACTORS]).astype({"group": str})
        frame = score(answers).merge(factors, on="id", validate="many_to_one")
        if split := dataset_stamp.get("scored_split"):
            frame = frame[frame["split"] == split]
        frames.append(frame.assign(model=path.parent.name, dataset=path.stem))
    return pd.concat(frames, ignore_index=True)
