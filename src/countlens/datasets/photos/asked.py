"""The questions about a user's folder, from whichever labels it has. No photo is opened."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from countlens.datasets.detection import corrections, formats
from countlens.datasets.detection.folder import Folder
from countlens.datasets.detection.questions import read_questions
from countlens.datasets.photos.columns import TABLE_SUFFIXES
from countlens.datasets.photos.metadata import find_metadata, find_other_tables, read_metadata
from countlens.datasets.photos.question import Question, QuestionSet, SetAside
from countlens.datasets.photos.shipped_folder import embedded_tables, json_tables, read_shipped_folder
from countlens.datasets.photos.size import at_hand
from countlens.datasets.photos.splits import draw_sample
from countlens.datasets.photos.totals import add_up
from countlens.datasets.photos.wording import word_classes
from countlens.datasets.specs import PhotoFolder


def questions_about(spec: PhotoFolder) -> QuestionSet:
    at_hand(spec)
    asked = _read_labels(spec)
    if spec.sample:
        return _sample_photos(asked, spec.sample, spec.seed)
    return asked


def count_questions(folder: PhotoFolder) -> int:
    return len(questions_about(folder).questions)


def _read_labels(spec: PhotoFolder) -> QuestionSet:
    """A table that holds its images is read if the folder has no photos with labels of their own."""
    folder = Folder(spec.folder, spec.columns)
    if spec.folder.is_file():
        return _read_shipped([], spec)
    if spec.table:
        return _read_shipped(folder.ending_in(*TABLE_SUFFIXES, ".json"), spec)
    if spec.format:
        return read_questions(spec)

    embedded = embedded_tables(folder)
    if embedded and not folder.photos:
        return _read_shipped(embedded, spec)
    if not folder.photos and (tables_of_links := folder.ending_in(".parquet")) and not find_metadata(folder):
        return _read_shipped(tables_of_links, spec)
    if tables := _tables_of_counts(folder):
        return _read_tables(tables, folder, spec)
    if embedded and not formats.has_labels(folder):
        return _read_shipped(embedded, spec)
    if in_json := json_tables(folder):
        return _read_shipped(in_json, spec)
    return read_questions(spec)


def _read_shipped(tables: list[str], spec: PhotoFolder) -> QuestionSet:
    shipped = read_shipped_folder(spec, tables)
    asked = _from_rows(shipped.questions, shipped.notes, shipped.set_aside, spec)
    return replace(asked, as_shipped=True)


def _tables_of_counts(folder: Folder) -> list[Path]:
    """Metadata comes before detection labels. A table of another name does so only if `columns` names its counts."""
    if metadata := find_metadata(folder):
        return metadata
    has_counts = any(folder.table(file).lists_counts for file in folder.ending_in(*TABLE_SUFFIXES))
    if has_counts and ("count" in (folder.columns or {}) or not formats.has_labels(folder)):
        return find_other_tables(folder)
    return []


def _read_tables(tables: list[Path], folder: Folder, spec: PhotoFolder) -> QuestionSet:
    asked = _from_rows(*read_metadata(folder, tables), SetAside(), spec)
    if any(entry.is_checked for entry in corrections.find(folder)):
        asked.notes.append(
            "The folder's checked LabelMe files don't join a table of counts. For them, set `format: labelme`."
        )
    return asked


def _from_rows(rows: list[Question], notes: list[str], set_aside: SetAside, spec: PhotoFolder) -> QuestionSet:
    """The rows about the classes that are wanted, in their wording. A row without a label stays, to be refused."""
    classes = sorted({row.class_name for row in rows if row.class_name})
    labels = word_classes(classes, spec.labels, default=str)
    questions = []
    for row in rows:
        if not row.class_name:
            questions.append(row)
        elif row.class_name in labels:
            questions.append(replace(row, label=labels[row.class_name]))
    if spec.labels:
        questions, sums = add_up(questions, set_aside)
        notes += sums
    absent: dict[str, list[str]] = defaultdict(list)
    for question in questions:
        if question.count == 0 and not question.text:
            absent[question.file_name].append(question.label)
    return QuestionSet(
        questions, notes, from_detection_labels=False, absent_from=absent.__getitem__, set_aside=set_aside
    )


def _sample_photos(asked: QuestionSet, size: int, seed: int) -> QuestionSet:
    """Keep the questions about `size` photos."""
    photos = {question.photo for question in asked.questions if question.photo}
    if size >= len(photos):
        return asked
    chosen = draw_sample(photos, size, seed)
    questions = [question for question in asked.questions if question.faults or question.photo in chosen]
    note = f"A sample of {size:,} of the {len(photos):,} photos is used, with seed {seed}."
    return replace(asked, questions=questions, notes=[*asked.notes, note], sampled_from=asked.questions)
