"""Finds, for each question of a dataset, the row of a log that answers it.

A row names its question by an id, a file name or a row number. Some of these could fit by accident: a bare number, or
a file name in another folder than the dataset's. Such a match counts as loose, and only true counts can confirm it.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from countlens.datasets.cells import label_key
from countlens.datasets.tables import PHOTO_NAME


class Row(NamedTuple):
    """One row of a log."""

    place: str
    id: str
    raw: str
    label: str = ""  # Or the whole question. Empty where the log has no such column.
    truth: int | None = None


class Question(NamedTuple):
    """One row of a dataset."""

    id: str
    file: str
    label: str
    truth: int
    text: str = ""  # Its own question, if it has one
    split: str = ""


@dataclass
class Matching:
    answers: dict[str, Row] = field(default_factory=dict)  # By the question's id
    missing: list[Question] = field(default_factory=list)  # Of those that must be answered
    extra: list[Row] = field(default_factory=list)  # Those that answer no question of the dataset
    ambiguous: list[tuple[Row, list[Question]]] = field(default_factory=list)
    repeated: list[tuple[Row, Row]] = field(default_factory=list)  # Two different answers to one question
    other_truth: list[tuple[Row, Question]] = field(default_factory=list)
    unconfirmed: list[tuple[Row, Question]] = field(default_factory=list)  # Loose matches without a true count

    @property
    def n_faults(self) -> int:
        return len(self.missing) + len(self.ambiguous) + len(self.repeated) + len(self.other_truth)


class _Name(NamedTuple):
    """An id or a file name, cut up so that its spellings can be compared."""

    folders: tuple[str, ...]  # The innermost first
    stem: str  # A number is without its leading zeros.
    whole: str  # As written, without the folders

    @classmethod
    def of(cls, written: str) -> "_Name":
        *folders, whole = re.split(r"[/\\]", written)
        stem = whole.rpartition(".")[0] if PHOTO_NAME.fullmatch(whole) else whole
        if _is_number(stem):
            stem = stem.lstrip("0") or "0"
        return cls(tuple(folder for folder in reversed(folders) if folder not in ("", ".")), stem, whole)


class _Fit(NamedTuple):
    """How well a row's id fits one of a question's names. The greater of two is the better."""

    folders_agree: bool  # Whether one path is the end of the other
    shared_folders: int
    spelt_alike: bool


Naming = Callable[[Question], list[str]]
"""The names by which a log may know a question."""


def match(rows: Sequence[Row], questions: Sequence[Question], required: Collection[str]) -> Matching:
    """`required` has the ids of the questions that must be answered.

    Bare numbers can be ids, file names or row numbers. If the log has true counts, these tell which.
    """
    by_any_name = _match_by(lambda question: [*_ids(question), question.file], rows, questions, required)
    can_tell = all(_is_number(row.id) for row in rows) and any(row.truth is not None for row in rows)
    if not (by_any_name.n_faults and can_tell):
        return by_any_name

    attempts = [
        by_any_name,
        _match_by(_ids, rows, questions, required),
        _match_by(lambda question: [question.file], rows, questions, required),
    ]
    for first_number in (0, 1):
        by_number = _match_by(_row_numbers(questions, required, first_number), rows, questions, required)
        # Row numbers mean nothing unless the log and the dataset have the same rows.
        if not (by_number.missing or by_number.extra):
            attempts.append(by_number)
    return min(attempts, key=lambda attempt: attempt.n_faults)


def _ids(question: Question) -> list[str]:
    """In a benchmark with several splits, an id such as "test-17" holds the row number in its split."""
    number = question.id.removeprefix("test-")
    return [question.id, number] if question.split == "test" and _is_number(number) else [question.id]


def _row_numbers(questions: Sequence[Question], required: Collection[str], first: int) -> Naming:
    ids = [question.id for question in questions if question.id in required]
    numbers = {question_id: [str(number)] for number, question_id in enumerate(ids, first)}
    return lambda question: numbers.get(question.id, [])


def _match_by(
    naming: Naming, rows: Sequence[Row], questions: Sequence[Question], required: Collection[str]
) -> Matching:
    by_stem: dict[str, list[tuple[_Name, Question]]] = defaultdict(list)
    for question in questions:
        for name in map(_Name.of, filter(None, naming(question))):
            by_stem[name.stem].append((name, question))

    matching = Matching()
    claims: dict[Question, list[tuple[_Fit, Row]]] = defaultdict(list)
    for row in rows:
        name = _Name.of(row.id)
        fits = [(_fit(name, other), question) for other, question in by_stem.get(name.stem, [])]
        best = max((fit for fit, _ in fits), default=None)
        candidates = list(dict.fromkeys(question for fit, question in fits if fit == best))
        if row.label:
            candidates = _asked_by(row.label, candidates)
        if best is None or not candidates:
            matching.extra.append(row)
        elif len(candidates) > 1:
            matching.ambiguous.append((row, candidates))
        else:
            claims[candidates[0]].append((best, row))

    for question, claimants in claims.items():
        _settle(question, claimants, matching)
    unanswered = [question for question in questions if question.id not in matching.answers]
    matching.missing = [question for question in unanswered if question.id in required]
    return matching


def _fit(name: _Name, other: _Name) -> _Fit:
    shared = 0
    for folder, other_folder in zip(name.folders, other.folders, strict=False):
        if folder != other_folder:
            break
        shared += 1
    return _Fit(shared == min(len(name.folders), len(other.folders)), shared, name.whole == other.whole)


def _asked_by(text: str, candidates: list[Question]) -> list[Question]:
    """Of the questions about one photo, those that a label or a whole prompt stands for."""
    words = _words(text)
    exact = [question for question in candidates if words in _wordings(question)]
    if exact:
        return exact

    # A prompt holds the question. Without one it holds the label, and "red apples" then beats the "apples" in it.
    held = {question: _words(question.text or question.label) for question in candidates}
    held = {question: wording for question, wording in held.items() if wording in words}
    is_prompt = "?" in text or re.search(r" (how many|count|number of) ", words)
    if not is_prompt:
        return []
    chosen = []
    for question, wording in held.items():
        if not any(wording != other and wording in other for other in held.values()):
            chosen.append(question)
    return chosen


def _wordings(question: Question) -> set[str]:
    """Its label, its own question, and the name of its class in an id such as "a.jpg#RBC"."""
    class_name = question.id.removeprefix(question.file).partition("#")[2]
    return {_words(text) for text in (question.label, question.text, class_name) if text}


def _words(text: str) -> str:
    """In lower case, without punctuation, and between spaces, so that only whole words are found in it."""
    words = re.findall(r"[\w+#&]+", label_key(text))
    return f" {' '.join(words)} "


def _settle(question: Question, claimants: list[tuple[_Fit, Row]], matching: Matching) -> None:
    """A row in another folder yields to one in the question's own. Equal rows count once."""
    own_folder = max((fit.folders_agree, fit.shared_folders) for fit, _ in claimants)
    rivals = []
    for fit, row in claimants:
        if fit.folders_agree or (fit.folders_agree, fit.shared_folders) == own_folder:
            rivals.append(row)
        else:
            matching.extra.append(row)

    first, *others = rivals
    matching.answers[question.id] = first
    matching.repeated += [(first, other) for other in others if other.raw != first.raw]
    matching.other_truth += [(row, question) for row in rivals if row.truth not in (None, question.truth)]
    folders_agree, _ = own_folder
    is_loose = _is_number(first.id) or not folders_agree
    if is_loose and first.truth is None and first.raw:
        matching.unconfirmed.append((first, question))


def _is_number(text: str) -> bool:
    return text.isascii() and text.isdigit()
