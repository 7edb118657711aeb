"""Scores one file of answers: ours, a results.json of the counting paper's authors, or any tool's log."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from countlens.core.errors import InputError, require_known
from countlens.core.parquet import read_frame, read_parquet
from countlens.core.stamps import Stamp, read_stamp
from countlens.datasets.file import read_samples
from countlens.scoring import intervals
from countlens.scoring.answers import first_numbers, for_reading, read_counts, score, with_thought
from countlens.scoring.learned import learned_copies
from countlens.scoring.logs import LeftOut, Scoring, read_log, values
from countlens.scoring.logs.fields import normal_name
from countlens.scoring.metrics import summarise
from countlens.scoring.parsing import NUMBER_DIGITS, NUMBER_WORDS
from countlens.scoring.reading.markup import marked_answer, reply

_NUMBER = re.compile(rf"\b(?:{NUMBER_DIGITS}|{NUMBER_WORDS})")
_MOST_VALUES = 200
_EMPTY = "(empty)"


class Metrics(NamedTuple):
    """What `countlens score` prints.

    `mae` and `rmse` are None where no answer gives a count. The 95% intervals are None where the data give none, and
    with `groups` where it is unknown which answers are independent.
    """

    n: int
    accuracy: float
    mae: float | None
    rmse: float | None
    unparsed: float
    groups: int | None = None
    ci_low: float | None = None  # Of the accuracy
    ci_high: float | None = None
    mae_low: float | None = None
    mae_high: float | None = None
    rmse_low: float | None = None
    rmse_high: float | None = None


class Part(NamedTuple):
    """The answers with one value in the column that the scores are split by."""

    value: str
    prompt: str  # Empty unless the file has several ways of asking
    metrics: Metrics


class ScoredFile(NamedTuple):
    metrics: Metrics
    by_prompt: dict[str, Metrics]
    """Empty unless the file has several ways of asking."""
    parts: list[Part]
    n_trained: int = 0
    """How many answers were left out, because the model's repair was trained or chosen on their images."""


class UnreadAnswer(NamedTuple):
    place: str
    raw: str


class ScoredLog(NamedTuple):
    metrics: Metrics
    parts: list[Part]
    grouped_by: str | None
    """The column that says which rows are about one image, if the log has one."""
    disagreements: int
    """How many answers the paper's first-number rule reads differently."""
    unread: list[UnreadAnswer]
    left_out: list[LeftOut]
    n_unlabelled: int
    """How many answers have several numbers, and no label or question to choose among them."""


class _PromptStamp(Stamp):
    """All that scoring needs of a file's stamp."""

    rendered_prompt: str = ""
    trained_on: tuple[str, ...] = ()


def score_file(path: Path, by: str | None = None) -> ScoredFile:
    """Scores one of our answers files, or the authors' results.json by their own rule. `by` names a column."""
    is_authors = path.suffix.lower() == ".json"
    try:
        answers = _read_authors_results(path) if is_authors else _read_own_answers(path)
    except (OSError, ValueError, pa.ArrowException) as error:
        raise InputError(
            f"{path} can't be read ({error}). Give an answers .parquet or a results.json in UTF-8."
        ) from None
    if answers.empty or not {"truth", "raw", "prompt"} <= set(answers):
        raise InputError(f"{path} holds no answers. Give a file from results/answers/, or the authors' results.json.")

    n_answers = len(answers)
    if not is_authors:
        answers = _without_trained_rows(answers, path)
    scored = score(answers, first_numbers if is_authors else read_counts)
    by_prompt = {}
    if scored["prompt"].nunique() > 1:
        by_prompt = {prompt: _metrics(part) for prompt, part in scored.groupby("prompt")}
    parts = _parts(scored.assign(by=_column(scored, by, path)), by) if by else []
    return ScoredFile(_metrics(scored), by_prompt, parts, n_trained=n_answers - len(answers))


def score_log(path: Path, scoring: Scoring) -> ScoredLog:
    """Scores another tool's log."""
    log, left_out, grouped_by = read_log(path, scoring)
    scored = score(log)
    parts = _parts(scored.assign(prompt=""), scoring.by) if scoring.by else []
    differs = scored["predicted"].fillna(-1) != first_numbers(log).fillna(-1)
    unread = [UnreadAnswer(row.place, row.raw) for row in log[~scored["parsed"]].itertuples()]
    unlabelled = log.loc[scored["parsed"] & (log["label"] == ""), "raw"].map(_has_several_numbers)
    return ScoredLog(_metrics(scored), parts, grouped_by, int(differs.sum()), unread, left_out, sum(unlabelled))


def _column(scored: pd.DataFrame, name: str, path: Path) -> pd.Series:
    """As text, a column of the answers, of their dataset, or of the user's own in the labels of their photos."""
    table = scored
    if dataset := _dataset_of(path):
        described = [read_samples(dataset)[0]]
        details = dataset.parent.with_name("photos") / dataset.name
        if details.is_file():
            described.append(read_frame(details).rename(columns=lambda column: column.removeprefix("own/")))
        for samples in described:
            samples = samples.loc[:, ~samples.columns.duplicated()].set_index("id")
            table = table.join(samples[samples.columns.difference(table.columns)], on="id")
    known = {normal_name(column): column for column in table}
    require_known("--by", [normal_name(name)], known, "column")
    cells = table[known[normal_name(name)]]
    return cells.map(lambda cell: str(cell.tolist()) if isinstance(cell, np.ndarray) else values.name(cell))


def _parts(scored: pd.DataFrame, column: str) -> list[Part]:
    """For each way of asking and each value of `by`. Ways are kept apart, since their answers measure other things."""
    n_values = scored["by"].nunique()
    if n_values > _MOST_VALUES:
        raise InputError(f"--by: {column} has {n_values:,} values, over the limit of {_MOST_VALUES}. Name another.")
    has_ways = scored["prompt"].nunique() > 1
    parts = []
    for (prompt, value), answers in scored.groupby(["prompt", "by"]):
        parts.append(Part(value or _EMPTY, prompt if has_ways else "", _metrics(answers)))
    return sorted(parts, key=_order)


def _order(part: Part) -> tuple[str, float, str]:
    """Numbers come first, by their size."""
    is_number = re.fullmatch(r"-?\d+(\.\d+)?", part.value)
    return part.prompt, float(part.value) if is_number else np.inf, part.value


def _has_several_numbers(raw: str) -> bool:
    answer = marked_answer(reply(raw)).text
    return len(set(_NUMBER.findall(answer))) > 1


def _metrics(scored: pd.DataFrame) -> Metrics:
    has_groups = "group" in scored and scored["group"].notna().all()
    summary = summarise(scored if has_groups else scored.assign(group=0))
    metrics = Metrics(summary.n, summary.accuracy, _known(summary.mae), _known(summary.rmse), summary.unparsed)
    if not has_groups:
        return metrics

    read = scored.dropna(subset=["predicted", "truth"])
    errors = read["predicted"] - read["truth"]
    absolute = intervals.mean(errors.abs(), read["group"])
    squared = intervals.mean(errors**2, read["group"])
    return metrics._replace(
        groups=summary.groups,
        ci_low=_known(summary.ci_low),
        ci_high=_known(summary.ci_high),
        mae_low=_known(np.maximum(absolute.ci_low, 0)),
        mae_high=_known(absolute.ci_high),
        rmse_low=_known(np.sqrt(np.maximum(squared.ci_low, 0))),
        rmse_high=_known(np.sqrt(squared.ci_high)),
    )


def _known(value: float) -> float | None:
    return None if pd.isna(value) else float(value)


def _read_own_answers(path: Path) -> pd.DataFrame:
    """A file that still lies in its study gets its dataset's labels, so that it is read as it is for the tables."""
    read_stamp(path, _PromptStamp)  # Another tool's file, which may be huge, is refused before its rows are read.
    answers, stamp = read_parquet(path, _PromptStamp)
    answers = with_thought(answers, stamp)
    dataset = _dataset_of(path)
    if dataset is None or "id" not in answers:
        return answers
    samples, _ = read_samples(dataset)
    return answers.merge(for_reading(samples, ["label", "split", "group"]), on="id", how="left")


def _without_trained_rows(answers: pd.DataFrame, path: Path) -> pd.DataFrame:
    """Of a dataset that a repaired model learned from, only the test split, and no copy of a photo that it learned."""
    trained_on = read_stamp(path, _PromptStamp).trained_on
    if not trained_on:
        return answers
    dataset = _dataset_of(path)
    if dataset is None:
        raise InputError(
            f"{path} holds the answers of a model that was trained on {', '.join(trained_on)}, and only its study "
            "knows which rows it saw. Score the file where it lies in the study, under results/answers/."
        )
    if dataset.stem in trained_on:
        if "split" not in answers or not answers["split"].eq("test").any():
            raise InputError(f"{path} holds no answer about a test image, and the model was trained on {dataset.stem}.")
        answers = answers[answers["split"] == "test"]
    if copies := learned_copies(dataset, trained_on):
        answers = answers[~answers["id"].isin(copies)]
        if answers.empty:
            raise InputError(f"{path} holds only answers about copies of the photos that the model was trained on.")
    return answers


def _dataset_of(answers: Path) -> Path | None:
    """For results/answers/MODEL/NAME.parquet, or a link to it, results/datasets/NAME.parquet.

    Links are followed one at a time, because the documented path is itself a link into the store.
    """
    model_folder = answers.parent.resolve()
    dataset = model_folder.parent.parent / "datasets" / answers.name
    if dataset.is_file():
        return dataset
    if answers.is_symlink():
        return _dataset_of(model_folder / answers.readlink())
    return None


def _read_authors_results(path: Path) -> pd.DataFrame:
    document = json.loads(path.read_text(encoding="utf-8-sig"))
    rows = []
    for keys, record in _authors_records(document, keys=()):
        truth = str(record.get("target")).strip().removesuffix(".0")
        has_answer = "original_pred" in record or "pred" in record
        if not (truth.isascii() and truth.isdigit() and has_answer):
            raise InputError(
                f"{path}, record {'/'.join(keys)}: it needs a whole number as `target`, and `pred` or `original_pred`."
            )
        prompt = keys[2] if len(keys) > 2 else ""  # The nested form is keyed by image, target and prompt.
        image = keys[0] if keys else ""
        rows.append((prompt, int(truth), _authors_answer(record), image))
    return pd.DataFrame(rows, columns=["prompt", "truth", "raw", "group"])


def _authors_answer(record: dict[str, object]) -> str:
    """The model's own text where the authors kept it, and otherwise the number that they parsed."""
    if "original_pred" in record:
        text = record["original_pred"]
        return "" if text is None else str(text)
    number = record["pred"]
    unparsed = number is None or str(number).strip().startswith("-")  # They store -1 for it.
    return "" if unparsed else str(number)


def _authors_records(node: object, keys: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], dict[str, object]]]:
    """Each record with the keys that lead to it. Both forms are dictionaries, flat or nested, that end in records."""
    if not isinstance(node, dict):
        yield keys, {}
    elif node.keys() & {"target", "pred", "original_pred"}:
        yield keys, node
    else:
        for key, child in node.items():
            yield from _authors_records(child, (*keys, key))
