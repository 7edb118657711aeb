"""A user's folder of photos, checked and written as a dataset file."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from countlens.core.errors import InputError
from countlens.core.files import atomic
from countlens.core.stamps import read_stamp
from countlens.datasets.cells import refuse_faults
from countlens.datasets.file import DatasetStamp, ImageFile, dataset_content, write_dataset
from countlens.datasets.locations import describe, is_url
from countlens.datasets.photos.asked import questions_about
from countlens.datasets.photos.details import note_misplaced, questions_by_id, upright_boxes
from countlens.datasets.photos.embedded import PhotoPlace, PhotoReader
from countlens.datasets.photos.files import PhotoFiles, check_files, identify_rest
from countlens.datasets.photos.ids import Ids, assign_ids, known_ids, remember_ids
from countlens.datasets.photos.metadata import MEASURES
from countlens.datasets.photos.question import Question, QuestionSet
from countlens.datasets.photos.repeats import compare_twins, drop_copies, drop_repeated_rows, note_contradictions
from countlens.datasets.photos.splits import (
    has_given_test,
    lasting_test_split,
    link_groups,
    listing,
    settle_splits,
    sizes,
)
from countlens.datasets.photos.summary import FolderSummary
from countlens.datasets.photos.unlisted import unlisted_photos
from countlens.datasets.specs import PhotoFolder

_COLUMNS = ("id", "label", "count", "group", "split")
_OPTIONAL_COLUMNS = ("question", "options", *MEASURES)

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Dataset:
    """A dataset that is checked and ready to be written."""

    samples: pd.DataFrame
    photos: list[tuple[str, PhotoPlace]]
    """The name and the path of each sample's photo."""
    ids: Ids
    notes: list[str]
    is_test_given: bool

    def images(self) -> Iterator[ImageFile]:
        reader = PhotoReader()
        for name, place in self.photos:
            yield name, reader.read(place)


def build_folder(folder: PhotoFolder, output: Path, expected_content: str | None = None) -> None:
    """Write the dataset that `output` names, and remember its ids in the study in the working directory."""
    name = output.stem
    asked = questions_about(folder)
    label_notes = asked.report()
    dataset = _prepare(asked, folder, known_ids(name))
    notes = (*label_notes, *dataset.notes)
    for note in notes:
        logger.warning(note)
    source = describe(folder.path if is_url(folder.path) else str(folder.folder))
    stamp = DatasetStamp(source=source, seed=folder.seed, photos=True, notes=notes, label_notes=len(label_notes))
    with atomic(output) as scratch:
        write_dataset(scratch, dataset.samples, dataset.images(), stamp)
        if expected_content and read_stamp(scratch, DatasetStamp).content != expected_content:
            raise InputError(f"The photos or labels in {folder.path} changed during the run. Run again.")
        remember_ids(name, dataset.ids)


def summarise_folder(name: str, folder: PhotoFolder) -> FolderSummary:
    """What `build_folder` would write, after the same checks. Nothing is written."""
    asked = questions_about(folder)
    dataset = _prepare(asked, folder, known_ids(name))
    sample_ids = dataset.samples["id"]
    questions = questions_by_id(asked, dataset.samples, [photo for photo, _ in dataset.photos])
    boxes = {own_id: upright_boxes(question, folder.folder) for own_id, question in questions.items()}
    given_splits = [questions[own_id].split if own_id in questions else None for own_id in sample_ids]
    return FolderSummary(
        content=dataset_content(dataset.samples, dataset.images()),
        n_questions=len(sample_ids),
        n_photos=len({photo for photo, _ in dataset.photos}),
        notes=(*asked.notes, *asked.set_aside.notes(), *note_misplaced(boxes), *dataset.notes),
        given_splits=tuple(dict.fromkeys(given_splits)),
        used_splits=tuple(dataset.samples["split"].unique()),
    )


def has_test_split(name: str, folder: PhotoFolder, fewest_groups: int) -> bool:
    """Whether its labels give a test split, or one of so many groups can be drawn. Nothing is written."""
    folder = folder.model_copy(update={"evaluation": "test"})
    dataset = _prepare(questions_about(folder), folder, known_ids(name))
    test_groups = dataset.samples.loc[dataset.samples["split"] == "test", "group"].nunique()
    return dataset.is_test_given or bool(test_groups >= fewest_groups)


def _prepare(asked: QuestionSet, spec: PhotoFolder, ids: Ids) -> _Dataset:
    """A sample is taken last, so that each of its photos has the split and the group that it has in the whole."""
    questions, files = check_files(asked.questions, spec.folder)
    if asked.sampled_from:
        _refuse_faults(questions, asked)
        questions = asked.sampled_from
        files = identify_rest(questions, files, spec.folder)
    if asked.from_detection_labels:
        _refuse_faults(questions, asked)
        questions, notes = _check_detection_labels(questions, files)
    elif asked.as_shipped:
        refuse_faults(questions)
        notes = note_contradictions(questions, files)
        questions, ids = assign_ids(questions, ids)
    else:
        questions, notes = _check_table(questions, files, spec)
        questions, ids = assign_ids(questions, ids)
    table = tabulate(questions, files)
    is_test_given = has_given_test(table)
    table, split_notes = _split(table, questions, spec)
    if asked.sampled_from:
        table = _keep_sample(table, asked, spec)
        split_notes.append(f"The splits are those of the whole folder. The sample has {sizes(table)} questions.")
    filled_columns = [column for column in _OPTIONAL_COLUMNS if table[column].notna().any()]
    samples = table[[*_COLUMNS, *filled_columns]]
    photos = list(zip(table["photo"], table["path"], strict=True))
    return _Dataset(samples, photos, ids, notes + split_notes, is_test_given)


def _split(table: pd.DataFrame, questions: list[Question], spec: PhotoFolder) -> tuple[pd.DataFrame, list[str]]:
    if spec.evaluation == "cross-validation":
        return table.assign(split="train"), ["No photo is held out as a test (`evaluation: cross-validation`)."]
    if spec.evaluation == "test" and not has_given_test(table):
        corrected = table.loc[[question.is_correction for question in questions], "group"]
        table = table.assign(split=lasting_test_split(table, spec.seed, set(corrected)))
        return table, [f"Split by group with seed {spec.seed}: {sizes(table)}."]
    return settle_splits(table, spec.seed)


def _refuse_faults(questions: list[Question], asked: QuestionSet) -> None:
    """A table's faults are named for each row, and those of detection labels once for each photo."""
    if asked.from_detection_labels:
        questions = list({question.photo: question for question in questions}.values())
    refuse_faults(questions)


def _keep_sample(table: pd.DataFrame, asked: QuestionSet, spec: PhotoFolder) -> pd.DataFrame:
    sampled = table[table["photo"].isin({question.photo for question in asked.questions})]
    if sampled.empty:
        raise InputError(f"{spec.folder}: the sample holds only copies of other photos. Take a larger one.")
    return sampled.reset_index(drop=True)


def _check_table(questions: list[Question], files: PhotoFiles, spec: PhotoFolder) -> tuple[list[Question], list[str]]:
    questions, repeats = drop_repeated_rows(questions)
    questions, twins = compare_twins(questions, files)
    refuse_faults(questions)
    notes = []
    if repeats:
        notes.append(f"Rows that repeat an earlier one count once: {listing(repeats)}.")
    if twins:
        notes.append(
            f"Rows repeat an earlier photo and label under another name or spelling, and each counts: {listing(twins)}."
        )
    uses_every_row = not spec.sample and not spec.labels
    if uses_every_row:
        unlisted = unlisted_photos(spec.folder, [file.path for file in files.values() if isinstance(file.path, Path)])
        if unlisted:
            notes.append(f"The metadata leaves out {len(unlisted):,} of the folder's photos: {listing(unlisted)}.")
    return questions, notes


def _check_detection_labels(questions: list[Question], files: PhotoFiles) -> tuple[list[Question], list[str]]:
    questions, set_aside = drop_copies(questions, files)
    questions, split_notes = _settle_given_splits(questions)
    return questions, set_aside.report() + split_notes


def _settle_given_splits(questions: list[Question]) -> tuple[list[Question], list[str]]:
    """Forget splits that divide nothing. Detection labels seldom have a test split, and then validation serves."""
    given = {question.split for question in questions}
    if None in given or len(given) == 1:
        notes = ["The labels don't put each photo in one split."] if len(given) > 1 else []
        return [replace(question, split=None) for question in questions], notes
    if given == {"train", "validation"}:
        renamed = {"train": "train", "validation": "test"}
        questions = [replace(question, split=renamed[str(question.split)]) for question in questions]
        return questions, ["The labels have no test split, so their validation split serves as one."]
    return questions, []


def tabulate(questions: list[Question], files: PhotoFiles) -> pd.DataFrame:
    """A row for each question. There is a `split` column only if the labels give splits."""
    photos = [question.photo for question in questions]
    hashes = [files[question.file_name].sha256 for question in questions]
    table = pd.DataFrame(
        {
            "id": [question.id for question in questions],
            "label": [question.label for question in questions],
            "count": [question.count for question in questions],
            "group": link_groups(photos, hashes, [question.group for question in questions]),
            "question": [question.text for question in questions],
            "options": [question.options for question in questions],
            "photo": photos,
            "path": [files[question.file_name].path for question in questions],
            "image_sha256": hashes,
        }
    )
    for measure in MEASURES:
        table[measure] = [question.measures.get(measure) for question in questions]
    if any(question.split for question in questions):
        table["split"] = [question.split for question in questions]
    return table
