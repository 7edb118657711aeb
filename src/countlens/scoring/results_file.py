"""Scoring one file of answers: ours, a results.json of the counting paper's authors, or any tool's log."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa

from countlens.core.errors import InputError
from countlens.core.parquet import read_parquet
from countlens.datasets.file import read_samples
from countlens.scoring.answers import first_numbers, read_counts, score, with_thought
from countlens.scoring.logs import read_log
from countlens.scoring.metrics import Row, summarise
from countlens.scoring.parsing import parse_count
from countlens.scoring.reading import read_count

_METRICS = ("n", "accuracy", "mae", "rmse", "unparsed")


def score_file(path: Path) -> Row:
    """The metrics over all rows; where the file has several kinds of prompt, also `by_prompt`."""
    authors = path.suffix.lower() == ".json"
    try:
        answers = _read_json(path) if authors else _read_own(path)
    except (OSError, ValueError, pa.ArrowException) as error:
        raise InputError(
            f"{path} can't be read ({error}). Give an answers .parquet or a results.json in UTF-8."
        ) from None
    if answers.empty or not {"truth", "raw", "prompt"} <= set(answers):
        raise InputError(f"{path} holds no answers. Give a file from results/answers/, or the authors' results.json.")
    scored = score(answers, first_numbers if authors else read_counts).assign(group=0)
    result = _metrics(scored)
    if scored["prompt"].nunique() > 1:
        result["by_prompt"] = {prompt: _metrics(part) for prompt, part in scored.groupby("prompt")}
    return result


class ScoredLog(NamedTuple):
    metrics: Row
    disagreements: int
    """How many answers the paper's first-number rule reads differently."""
    unread: list[tuple[str, str]]
    """The place and text of each answer that gives no count."""


def score_log(path: Path, answer: str, truth: str, label: str | None) -> ScoredLog:
    log = read_log(path, answer, truth, label)
    counts = list(map(read_count, log["raw"], log["label"]))
    predicted = pd.Series(counts, dtype=float)
    scored = log.assign(predicted=predicted, parsed=predicted.notna(), correct=predicted == log["truth"], group=0)
    return ScoredLog(
        _metrics(scored),
        sum(parse_count(raw) != count for raw, count in zip(log["raw"], counts, strict=True)),
        list(log.loc[predicted.isna(), ["place", "raw"]].itertuples(index=False, name=None)),
    )


def _metrics(scored: pd.DataFrame) -> Row:
    summary = summarise(scored)
    return {name: None if pd.isna(summary[name]) else summary[name] for name in _METRICS}


def _read_own(path: Path) -> pd.DataFrame:
    """With its dataset's labels where it still lies in its study, so that it reads as in the tables."""
    answers = with_thought(*read_parquet(path))
    dataset = path.resolve().parent.parent.parent / "datasets" / path.name
    return (
        answers.merge(read_samples(dataset)[0][["id", "label"]], "left")
        if dataset.is_file() and "id" in answers
        else answers
    )


def _read_json(path: Path) -> pd.DataFrame:
    rows = []
    for keys, record in _records(json.loads(path.read_text(encoding="utf-8-sig")), ()):
        truth = str(record.get("target")).strip().removesuffix(".0")
        raw = record.get("original_pred", record.get("pred"))
        if not (truth.isascii() and truth.isdigit()) or not record.keys() & {"original_pred", "pred"}:
            raise InputError(
                f"{path}, record {'/'.join(keys)}: it needs a whole number as `target`, and `pred` or `original_pred`."
            )
        # The authors store -1 for an answer that they couldn't parse.
        text = "" if raw is None or ("original_pred" not in record and str(raw).strip().startswith("-")) else str(raw)
        rows.append((keys[2] if len(keys) > 2 else "", int(truth), text))
    return pd.DataFrame(rows, columns=["prompt", "truth", "raw"])


def _records(node: Any, keys: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], dict[str, Any]]]:
    """Both forms are dictionaries, flat or nested, that end in records."""
    if not isinstance(node, dict):
        yield keys, {}
    elif node.keys() & {"target", "pred", "original_pred"}:
        yield keys, node
    else:
        for key, child in node.items():
            yield from _records(child, (*keys, key))
