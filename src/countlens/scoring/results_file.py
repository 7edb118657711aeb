"""Scores one file of answers: ours, a results.json of the counting paper's authors, or any tool's log."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pyarrow as pa

from countlens.core.errors import InputError
from countlens.core.parquet import read_parquet
from countlens.core.stamps import Stamp, read_stamp
from countlens.datasets.file import read_samples
from countlens.scoring.answers import first_numbers, for_reading, read_counts, score, with_thought
from countlens.scoring.learned import learned_copies
from countlens.scoring.logs import LeftOut, read_log
from countlens.scoring.logs.fields import Columns
from countlens.scoring.metrics import summarise
from countlens.scoring.parsing import NUMBER_DIGITS, NUMBER_WORDS
from countlens.scoring.reading.markup import marked_answer, reply

_NUMBER = re.compile(rf"\b(?:{NUMBER_DIGITS}|{NUMBER_WORDS})")


class Metrics(NamedTuple):
    """What `countlens score` prints. `mae` and `rmse` are None where no answer gives a count."""

    n: int
    accuracy: float
    mae: float | None
    rmse: float | None
    unparsed: float


class ScoredFile(NamedTuple):
    metrics: Metrics
    by_prompt: dict[str, Metrics]
    """Empty unless the file has several ways of asking."""
    n_trained: int = 0
    """How many answers were left out, because the model's repair was trained or chosen on their images."""


class UnreadAnswer(NamedTuple):
    place: str
    raw: str


class ScoredLog(NamedTuple):
    metrics: Metrics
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


def score_file(path: Path) -> ScoredFile:
    """Scores one of our answers files, or the authors' results.json by their own rule."""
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
    return ScoredFile(_metrics(scored), by_prompt, n_trained=n_answers - len(answers))


def score_log(path: Path, columns: Columns, only_counts: bool = False) -> ScoredLog:
    """Scores another tool's log. `only_counts` leaves out every row whose truth is no count."""
    log, left_out = read_log(path, columns, only_counts)
    scored = score(log)
    differs = scored["predicted"].fillna(-1) != first_numbers(log).fillna(-1)
    unread = [UnreadAnswer(row.place, row.raw) for row in log[~scored["parsed"]].itertuples()]
    unlabelled = log.loc[scored["parsed"] & (log["label"] == ""), "raw"].map(_has_several_numbers)
    return ScoredLog(_metrics(scored), int(differs.sum()), unread, left_out, sum(unlabelled))


def _has_several_numbers(raw: str) -> bool:
    answer = marked_answer(reply(raw)).text
    return len(set(_NUMBER.findall(answer))) > 1


def _metrics(scored: pd.DataFrame) -> Metrics:
    summary = summarise(scored.assign(group=0))  # No interval is shown, so the groups don't matter.
    mae = None if pd.isna(summary.mae) else summary.mae
    rmse = None if pd.isna(summary.rmse) else summary.rmse
    return Metrics(summary.n, summary.accuracy, mae, rmse, summary.unparsed)


def _read_own_answers(path: Path) -> pd.DataFrame:
    """A file that still lies in its study gets its dataset's labels, so that it is read as it is for the tables."""
    read_stamp(path, _PromptStamp)  # Another tool's file, which may be huge, is refused before its rows are read.
    answers, stamp = read_parquet(path, _PromptStamp)
    answers = with_thought(answers, stamp)
    dataset = _dataset_of(path)
    if dataset is None or "id" not in answers:
        return answers
    samples, _ = read_samples(dataset)
    return answers.merge(for_reading(samples, ["label", "split"]), on="id", how="left")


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
        rows.append((prompt, int(truth), _authors_answer(record)))
    return pd.DataFrame(rows, columns=["prompt", "truth", "raw"])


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
