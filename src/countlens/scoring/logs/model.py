"""Turns another tool's log into a model's file of answers, unless any answer could go to the wrong question."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from countlens.core.digests import digest_tree
from countlens.core.errors import InputError
from countlens.core.parquet import write_parquet
from countlens.datasets import cells
from countlens.datasets.file import read_files, read_samples
from countlens.datasets.tables import Record
from countlens.inference.logged import LoggedStamp, LogReading
from countlens.inference.screening import in_split
from countlens.inference.specs import Asking
from countlens.models.logged import Log
from countlens.scoring.logs import is_summary, read_checked, values
from countlens.scoring.logs.fields import ABSENT, Columns, get_field, normal_name
from countlens.scoring.logs.matching import Matching, Question, Row, match

_TRUTH_NAMES = (
    "truth", "ground_truth", "gt", "gt_count", "true_count", "target", "answer", "count", "number",
    "doc.answer", "doc.count", "doc.number",
)  # fmt: skip
_EXAMPLES = 3
_UNKNOWN = "unknown"


def read_rows(log: Log) -> tuple[list[Row], str | None]:
    """The log's rows, and the name of its column of true counts, if it has one."""
    own = log.columns
    named = [normal_name(name) for name in (own.id, own.answer, own.label, own.truth) if name]
    if len(set(named)) < len(named):
        raise InputError(f"{log.place}: `columns` names one column twice. Give each its own.")
    guesses = [name for name in _TRUTH_NAMES if own.truth is None and name not in named]
    others = (own.truth,) if own.truth else ()
    columns = Columns(own.answer, label=own.label, id=own.id, others=others, optional=tuple(guesses))
    records = read_checked(Path(log.file).expanduser(), columns)
    records = [record for record in records if not is_summary(record, own.answer)]
    truth_column = own.truth or next((name for name in guesses if _has_counts(records, name)), None)

    rows, parsers = [], []
    for record in records:
        fields = {name: get_field(record.cells, name) for name in filter(None, [*columns.names, truth_column])}
        parser = cells.RowParser(record._replace(cells=fields))
        row_id = parser.parse(own.id, _filled, "")
        raw = parser.parse(own.answer, values.answer, "")
        label = parser.parse(own.label, _filled, "") if own.label else ""
        truth = None
        if truth_column and values.is_other_question(fields[truth_column]):
            continue
        if truth_column and (raw or fields[truth_column] not in (ABSENT, None, "")):  # A failed call needs none.
            truth = parser.parse(truth_column, values.truth, 0)
        rows.append(Row(record.place, row_id, raw, label, truth))
        parsers.append(parser)
    try:
        cells.refuse_faults(parsers)
    except InputError as error:
        message = f"{log.place}: {error}"
        if not own.truth and f": {truth_column} " in str(error):
            message += f"\nIf {truth_column!r} holds no true counts, write `truth: false` under `columns`."
        raise InputError(message) from None
    if not rows:
        raise InputError(f"{log.place}: no row of {log.file} has a count as its truth. Check `columns.truth`.")
    return rows, truth_column


def _filled(value: object) -> str:
    return cells.text(values.name(value))


def _has_counts(records: Sequence[Record], column: str) -> bool:
    return any(values.is_count(get_field(record.cells, column)) for record in records)


def write_answers(dataset: Path, settings: LogReading, model: str, output: Path) -> None:
    """The job of a logged model. `model` is its name."""
    log = settings.log
    if not Path(log.file).expanduser().is_file():
        raise InputError(f"{log.place}: there is no file {log.file} any more. Put it back, or correct the path.")
    rows, truth_column = read_rows(log)
    if digest_tree(log.file) != settings.content:
        raise InputError(f"{log.file} changed during the run. Run again once it is complete.")

    samples, dataset_stamp = read_samples(dataset)
    questions = _questions(samples, read_files(dataset))
    required = set(in_split(samples, settings.required_split or dataset_stamp.scored_split)["id"])
    matching = match(rows, questions, required)
    _refuse_faults(matching, log, dataset.stem, truth_column)

    shown = set(in_split(samples, settings.split)["id"])
    answers = []
    for question in questions:
        row = matching.answers.get(question.id)
        if question.id in shown and (row or question.id in required):
            # The log's own prompt is not known, so the dataset's question stands for it.
            text = question.text or f"How many {question.label} are there?"
            answers.append((question.id, settings.way.name, text, question.truth, row.raw if row else "", True))

    stamp = LoggedStamp(
        model=model,
        checkpoint=settings.checkpoint,
        revision=_UNKNOWN,
        dtype=_UNKNOWN,
        device="log",
        batch_size=0,
        content=dataset_stamp.content,
        seed=dataset_stamp.seed,
        split=settings.split,
        settings=Asking(dtype="auto", ways=(settings.way,)),
        prompt=settings.way.name,
        log_content=settings.content,
        n_missing=len(matching.missing),
        n_extra=len(matching.extra),
        truth_column=truth_column,
    )
    write_parquet(output, pd.DataFrame(answers, columns=["id", "prompt", "question", "truth", "raw", "logged"]), stamp)


def _questions(samples: pd.DataFrame, files: list[str]) -> list[Question]:
    table = samples.reindex(columns=["id", "label", "count", "question", "split"]).astype(object).fillna("")
    questions = []
    for file, (sample_id, label, count, text, split) in zip(files, table.itertuples(index=False), strict=True):
        questions.append(Question(sample_id, values.name(file), label, int(count), text, split))
    return questions


def _refuse_faults(matching: Matching, log: Log, dataset: str, truth_column: str | None) -> None:
    def refusal(fault: str, examples: list[str], fix: str) -> InputError:
        lines = [f"  {example}" for example in examples[:_EXAMPLES]]
        if len(examples) > _EXAMPLES:
            lines.append(f"  and {len(examples) - _EXAMPLES:,} more")
        return InputError("\n".join([f"{log.place}: {fault}:", *lines, fix]))

    if matching.ambiguous:
        raise refusal(
            f"some rows fit several questions of {dataset}",
            [f"{row.place}: {row.id!r} fits {fits[0].id!r} and {fits[1].id!r}" for row, fits in matching.ambiguous],
            "Name the column of labels or questions as `columns.label`, or write the ids as they stand here.",
        )
    if matching.repeated:
        raise refusal(
            f"some questions of {dataset} have two different answers",
            [f"{first.id!r} in {first.place}, and {second.place}" for first, second in matching.repeated],
            "Keep one run in a file. If the rows count different things, name that column as `columns.label`.",
        )
    if matching.other_truth:
        raise refusal(
            f"the log's column {truth_column!r} disagrees with the true counts of {dataset}",
            [f"{row.place}: {row.truth}, but {one.id!r} has {one.truth}" for row, one in matching.other_truth],
            "Either the ids mean other questions, or the labels differ. If that column holds no true counts, or the "
            "dataset's have been corrected since, write `truth: false` under `columns`.",
        )
    if matching.missing and (log.missing == "refuse" or matching.extra or not matching.answers):
        fix = "Complete the log, or write `missing: wrong` in the entry to count them as wrong answers."
        if matching.extra:
            row = matching.extra[0]
            label = f" with the label {row.label!r:.80}" if row.label else ""
            fix = (
                f"Nor does any question fit {len(matching.extra):,} of its rows, such as {row.id!r}{label} in "
                f"{row.place}. Check `columns`, or remove those rows. Row numbers need a column of true counts."
            )
        missing = [f"{question.id!r} ({question.label})" for question in matching.missing]
        raise refusal(f"{log.file} has no row for {len(missing):,} of the questions of {dataset}", missing, fix)
    if matching.unconfirmed and log.columns.truth is not False:
        raise refusal(
            "a bare number, or a file name in another folder, may fit a question by accident",
            [f"{row.place}: {row.id!r} would be {one.id!r}" for row, one in matching.unconfirmed],
            "Name the log's true counts as `columns.truth`, to confirm that. If you are sure, write `truth: false`.",
        )
