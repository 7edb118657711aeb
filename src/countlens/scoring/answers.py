"""From stored raw answers to scored ones."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path

import pandas as pd

from countlens.core.parquet import read_parquet
from countlens.core.stamps import Stamp, require_same
from countlens.datasets.file import read_samples
from countlens.scoring.parsing import after_thought, opened_thought, parse_count, parse_option
from countlens.scoring.reading import read_answer

Datasets = Mapping[str, tuple[pd.DataFrame, Stamp]]

FACTORS = ["label", "group", "split", "shape", "color", "distractor_type", "distractor_count", "eccentricity"]


def with_thought(answers: pd.DataFrame, stamp: Stamp) -> pd.DataFrame:
    """Where the chat template opens a thought, each answer begins inside it."""
    if not (tag := opened_thought(stamp.get("rendered_prompt", ""))):
        return answers
    return answers.assign(raw=tag + answers["raw"].astype("str"))


def read_counts(answers: pd.DataFrame) -> pd.Series:
    """From `raw`, and `label` and `cut_off` where it has them. NaN where an answer gives no count."""
    columns = answers.reindex(columns=["raw", "label", "cut_off"]).astype(object)
    cases = list(zip(columns["raw"], columns["label"].fillna(""), columns["cut_off"].eq(True), strict=True))
    read = {case: read_answer(*case) for case in set(cases)}
    return pd.Series([read[case] for case in cases], answers.index, float)


def first_numbers(answers: pd.DataFrame) -> pd.Series:
    """The counting paper's rule."""
    return answers["raw"].map({text: parse_count(text) for text in answers["raw"].unique()}).astype(float)


def score(answers: pd.DataFrame, rule: Callable[[pd.DataFrame], pd.Series] = read_counts) -> pd.DataFrame:
    """Add `parsed`, `correct` and, for counts, `predicted`. A shape or colour leaves `truth` and `predicted` NaN."""
    if pd.api.types.is_numeric_dtype(answers["truth"]):
        predicted = rule(answers)
        return answers.assign(predicted=predicted, parsed=predicted.notna(), correct=predicted == answers["truth"])
    options = {prompt: list(truths) for prompt, truths in answers.groupby("prompt")["truth"].unique().items()}
    replies = answers["raw"].map(after_thought) if rule is read_counts else answers["raw"]
    named = pd.Series(list(map(parse_option, replies, answers["prompt"].map(options))), answers.index)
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
        yield path, with_thought(answers, stamp), stamp


def load_scored(
    paths: Iterable[Path], datasets: Datasets, rule: Callable[[pd.DataFrame], pd.Series] = read_counts
) -> pd.DataFrame:
    """All the files as one table, with each sample's factors. No model is scored on what it was trained on."""
    frames = []
    for path, answers, stamp in read_answers(paths, datasets):
        samples, dataset_stamp = datasets[path.stem]
        factors = samples.reindex(columns=["id", *FACTORS]).astype({"group": str})
        frame = score(answers.merge(factors, on="id", validate="many_to_one"), rule)
        if split := "test" if path.stem in stamp.get("trained_on", []) else dataset_stamp.get("scored_split"):
            frame = frame[frame["split"] == split]
        frames.append(frame.assign(model=path.parent.name, dataset=path.stem))
    return pd.concat(frames, ignore_index=True)
