"""From stored raw answers to scored ones."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from countlens.core.files import Stamp, require_same
from countlens.core.parquet import read_parquet
from countlens.datasets.file import read_samples
from countlens.scoring.parsing import parse_count, parse_option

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


def load_datasets(paths: Iterable[str | Path]) -> dict[str, tuple[pd.DataFrame, Stamp]]:
    return {Path(path).stem: read_samples(Path(path)) for path in paths}


def load_scored(paths: Iterable[str | Path], datasets: dict[str, tuple[pd.DataFrame, Stamp]]) -> pd.DataFrame:
    """All the answer files as one table, with each sample's factors."""
    frames = []
    by_model: dict[str, dict[Path, Stamp]] = {}
    for path in map(Path, paths):
        answers, stamp = read_parquet(path)
        samples, dataset_stamp = datasets[path.stem]
        require_same({path: stamp, Path(f"results/datasets/{path.name}"): dataset_stamp}, "content")
        by_model.setdefault(path.parent.name, {})[path] = stamp
        factors = samples.reindex(columns=["id", *FACTORS]).astype({"group": str})
        frame = score(answers).merge(factors, on="id", validate="many_to_one")
        if split := dataset_stamp.get("scored_split"):
            frame = frame[frame["split"] == split]
        frames.append(frame.assign(model=path.parent.name, dataset=path.stem))
    for stamps in by_model.values():
        require_same(stamps, "revision")
    return pd.concat(frames, ignore_index=True)
