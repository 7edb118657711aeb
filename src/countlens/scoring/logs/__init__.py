"""Reads the answers and true counts out of another tool's evaluation log.

`files` and `json_records` find the records, `fields` a named field in a record, and `values` what a field means.
`matching` and `model` turn a log into the answers of a model in a study.
pandas' readers of text are not used, because they pass over faults that change a score: of two records with one key
they keep the last, they read `true` as the count 1, and they take a surplus CSV cell for an index.
"""

import re
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from countlens.core.errors import InputError
from countlens.datasets import cells
from countlens.datasets.tables import Record
from countlens.scoring.logs import values
from countlens.scoring.logs.fields import (
    ABSENT,
    IMAGE_NAMES,
    QUESTION_NAMES,
    Columns,
    field_names,
    get_field,
    no_column,
    normal_name,
    unwrap,
)
from countlens.scoring.logs.files import read_records

_TOTAL_HEADINGS = ("total", "totals", "sum", "grand total")
_ASKS_FOR_COUNT = re.compile(r"\b(?:how many|number of) ", re.IGNORECASE)
_FAILURE_FIELDS = ("error", "exception")
# The names under which tools keep a run's settings and summary beside its records.
_SUMMARY_NAMES = ("args", "config", "info", "meta", "metadata", "metrics", "settings", "stats", "summary")


class LeftOut(NamedTuple):
    """An entry of the log that is no counting question."""

    place: str
    reason: str


class Scoring(NamedTuple):
    """How a log is to be scored. All but `only_counts` name columns."""

    answer: str
    truth: str
    label: str | None = None
    group: str | None = None  # Rows with one value are not independent. By default, a column that names the image.
    by: str | None = None
    only_counts: bool = False


class Log(NamedTuple):
    rows: pd.DataFrame
    """For each question its `place` in the file, `raw` answer, `truth`, `label`, `group`, and its value of `by`.

    A failed call may lack a truth.
    """
    left_out: list[LeftOut]
    grouped_by: str | None
    """The column that gave the groups. Without one, each row is a group."""


def read_log(path: Path, scoring: Scoring) -> Log:
    """A row whose truth is text without a number is left out. With `only_counts`, so is any whose truth is no count."""
    if normal_name(scoring.answer) == normal_name(scoring.truth):
        raise InputError(
            f"--answer and --truth both name {scoring.answer!r}. Name the model's answers and the true counts."
        )
    others = tuple(filter(None, [scoring.group, scoring.by]))
    columns = Columns(scoring.answer, scoring.truth, scoring.label, None, others, (*QUESTION_NAMES, *IMAGE_NAMES))
    records = read_checked(path, columns)

    questions, left_out = [], []
    for record in records:
        reason = _why_no_question(record, scoring)
        if reason:
            left_out.append(LeftOut(record.place, reason))
        else:
            questions.append(record)
    if not questions:
        place, reason = left_out[0]
        raise InputError(f"{place}: {reason}, nor is any other row's. Name the column of true counts with --truth.")

    grouped_by = scoring.group or _image_column(questions)
    rows = _parse_records(questions, scoring._replace(group=grouped_by))
    _refuse_total_row(rows, questions[-1])
    return Log(rows, left_out, grouped_by)


def read_checked(path: Path, columns: Columns) -> list[Record]:
    """The records of a log that has all of `columns.names`."""
    records = read_records(path, columns)
    _require_columns(path, records, columns)
    return records


def is_summary(record: Record, answer_column: str) -> bool:
    """Whether an entry of a JSON dictionary holds the run's settings or totals."""
    key = record.place.rpartition(", record ")[2].strip("_").lower()
    return key in _SUMMARY_NAMES and get_field(record.cells, answer_column) is ABSENT


def _image_column(records: list[Record]) -> str | None:
    """The first usual name under which the rows tell images apart. A placeholder such as "<image>" doesn't."""
    for name in IMAGE_NAMES:
        images = [unwrap(get_field(record.cells, name)) for record in records]
        names = [image for image in images if isinstance(image, str | int) and image != ""]
        if 2 * len(names) > len(images) and len(set(names)) > 1:
            return name
    return None


def _require_columns(path: Path, records: list[Record], columns: Columns) -> None:
    rows = [record.cells for record in records if record.cells]
    if not rows:  # Each record is then reported with its own fault.
        return
    for name in columns.names:
        if all(get_field(row, name) is ABSENT for row in rows):
            raise no_column(path, name, field_names(rows[0]))


def _why_no_question(record: Record, scoring: Scoring) -> str | None:
    """None for a record that is to be scored, or to be refused as faulty."""
    truth = get_field(record.cells, scoring.truth)
    if truth is ABSENT:
        return "it holds settings or a summary" if is_summary(record, scoring.answer) else None
    if values.is_other_question(truth) or (scoring.only_counts and not values.is_count(truth)):
        return f"the truth {truth!r:.60} is no count"
    return None


def _parse_records(records: list[Record], scoring: Scoring) -> pd.DataFrame:
    names = [name for name in (scoring.answer, scoring.truth, scoring.label, scoring.group, scoring.by) if name]
    rows, parsers = [], []
    for record in records:
        fields = {name: get_field(record.cells, name) for name in names}
        parser = cells.RowParser(record._replace(cells=fields))
        raw = parser.parse(scoring.answer, values.answer, "")
        label = parser.parse(scoring.label, values.text, "") if scoring.label else _question(record)
        # No answer is wrong whatever the truth, so a failed call needs none.
        needs_truth = raw or fields[scoring.truth] not in (ABSENT, None, "") or not _reports_failure(record)
        truth = parser.parse(scoring.truth, values.truth, 0) if needs_truth else float("nan")
        group = parser.parse(scoring.group, values.name, "") if scoring.group else ""
        by = parser.parse(scoring.by, values.name, "") if scoring.by else ""
        rows.append((record.place, raw, truth, label, group or record.place, by))
        parsers.append(parser)
    cells.refuse_faults(parsers)
    return pd.DataFrame(rows, columns=["place", "raw", "truth", "label", "group", "by"])


def _question(record: Record) -> str:
    """The counting question that a record holds under a usual name, or empty text."""
    for name in QUESTION_NAMES:
        question = get_field(record.cells, name)
        if isinstance(question, str) and _ASKS_FOR_COUNT.search(question):
            return question
    return ""


def _reports_failure(record: Record) -> bool:
    return any(get_field(record.cells, name) not in (ABSENT, "") for name in _FAILURE_FIELDS)


def _refuse_total_row(rows: pd.DataFrame, last: Record) -> None:
    """Spreadsheets often end in a row of totals, which would be scored as an answer."""
    *other_truths, last_truth = rows["truth"]
    says_total = any(str(cell).strip(" :").lower() in _TOTAL_HEADINGS for cell in last.cells.values())
    if says_total and other_truths and last_truth == sum(other_truths):
        raise InputError(f"{last.place}: this is the total of the rows above, not an answer. Remove it.")
