"""One official split of a public benchmark, with every question as it ships, written as a dataset file."""

import json
import logging
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from countlens.core.errors import InputError, require_known
from countlens.core.prompts import fill
from countlens.datasets.cells import refuse_faults
from countlens.datasets.file import DatasetStamp, write_dataset
from countlens.datasets.locations import describe, is_url
from countlens.datasets.opening import open_repository
from countlens.datasets.photos import fsc147
from countlens.datasets.photos.details import note_misplaced, upright_boxes
from countlens.datasets.photos.embedded import PhotoReader
from countlens.datasets.photos.files import PhotoFiles, check_files
from countlens.datasets.photos.folder import tabulate
from countlens.datasets.photos.linked import LinkedPhotos
from countlens.datasets.photos.question import Question
from countlens.datasets.photos.repeats import note_contradictions
from countlens.datasets.photos.shipped import read_shipped
from countlens.datasets.photos.splits import draw_sample, settle_splits
from countlens.datasets.repository import Repository
from countlens.datasets.specs import Benchmark, Downloads

_LINK_HASH = "image_sha256"

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class SplitQuestions:
    questions: list[Question]
    notes: list[str]
    repository: Repository
    photo_folder: str  # Where in the repository a photo's name starts


def build_official(benchmark: Benchmark, limits: Downloads, cache: Path, output: Path) -> None:
    """The dataset also holds each question's `boxes` and own columns, from which its details are made."""
    name = output.stem
    split = read_split(name, benchmark)
    if any(is_url(question.file_name) for question in split.questions):
        questions, loss_notes = _with_linked_photos(split.questions, LinkedPhotos(name, benchmark, limits, cache))
    else:
        questions, loss_notes = _with_named_photos(split, benchmark, limits), []
    questions, files, fault_notes = _without_lost(questions, split.repository.root, name, benchmark)

    table = tabulate(questions, files)
    notes = [*split.notes, *loss_notes, *fault_notes, *note_contradictions(questions, files)]
    if benchmark.hold_out:
        table, split_notes = settle_splits(table.drop(columns="split"), benchmark.seed)
        notes += split_notes
    samples = table[["id", "label", "count", "group", "split"]]
    if table["question"].notna().any():
        samples = samples.assign(question=table["question"])
    if benchmark.has_places:
        boxes = {str(question.id): upright_boxes(question, split.repository.root) for question in questions}
        notes += note_misplaced(boxes)
        samples = samples.assign(boxes=[json.dumps(own) for own in boxes.values()])
    own_columns = pd.DataFrame([dict(question.own_columns) for question in questions], index=samples.index)
    samples = samples.join(own_columns.drop(columns=_LINK_HASH, errors="ignore").add_prefix("own/"))

    for note in notes:
        logger.warning(note)
    reader = PhotoReader()
    images = ((photo, reader.read(place)) for photo, place in zip(table["photo"], table["path"], strict=True))
    stamp = DatasetStamp(source=describe(benchmark.source), seed=benchmark.seed, photos=True, notes=tuple(notes))
    write_dataset(output, samples, images, stamp)


def read_split(name: str, benchmark: Benchmark) -> SplitQuestions:
    """The questions that are asked, with those about one photo together. Only the files of labels are fetched."""
    repository = open_repository(benchmark.source)
    if benchmark.reader == "fsc147":
        split = SplitQuestions(fsc147.read_fsc147(benchmark, repository), [], repository, fsc147.IMAGES)
    else:
        split = _read_tables(name, benchmark, repository)
    questions = _of_wanted_labels(split.questions, name, benchmark)

    notes = list(split.notes)
    if benchmark.sample and benchmark.sample < len(questions):
        notes.append(f"A sample of {benchmark.sample:,} of the {len(questions):,} questions is used.")
        chosen = draw_sample([str(question.id) for question in questions], benchmark.sample, benchmark.seed)
        questions = [question for question in questions if question.id in chosen]

    by_photo: dict[str, list[Question]] = {}
    for question in questions:
        by_photo.setdefault(question.file_name, []).append(replace(question, split=benchmark.split))
    return replace(split, questions=[question for own in by_photo.values() for question in own], notes=notes)


def _read_tables(name: str, benchmark: Benchmark, repository: Repository) -> SplitQuestions:
    patterns = [fill(pattern, split=benchmark.split) for pattern in benchmark.files]
    files = repository.tables(patterns)
    if not files:
        raise InputError(
            f"{describe(benchmark.source)} has no file like {' or '.join(patterns)}. "
            f"Check `source` and `files` under benchmarks.{name}."
        )
    shipped = read_shipped(files, repository.root, benchmark.columns)
    refuse_faults(shipped.questions)
    questions = [question for question in shipped.questions if question.split in (None, benchmark.split)]
    if not questions:
        raise InputError(f"{files[0]} holds the {shipped.questions[0].split} split, and not the {benchmark.split} one.")
    folder = "/".join(files[0].relative_to(repository.root).parts[:-1])
    return SplitQuestions(questions, shipped.notes + shipped.set_aside.report(), repository, folder)


def _of_wanted_labels(questions: list[Question], name: str, benchmark: Benchmark) -> list[Question]:
    sizes = Counter(question.label for question in questions)
    require_known(f"benchmarks.{name}.labels", benchmark.labels, sizes, f"class of the {benchmark.split} split")
    commonest_first = sorted(sizes, key=lambda label: (-sizes[label], label))
    wanted = set(benchmark.labels or commonest_first[: benchmark.most_labels])
    return [question for question in questions if question.label in wanted]


def _with_linked_photos(questions: list[Question], downloads: LinkedPhotos) -> tuple[list[Question], list[str]]:
    """The questions whose link gave a photo, and a note on the others."""
    rows = []
    for question in questions:
        link = {"image_url": question.file_name, _LINK_HASH: question.own_columns.get(_LINK_HASH) or ""}
        rows.append(
            {"id": question.id, "split": question.split, "label": question.label, "count": question.count} | link
        )
    kept, notes = downloads.fetch(pd.DataFrame(rows))
    paths = dict(zip(kept["id"], kept["path"], strict=True))
    return [replace(one, file_name=str(one.id), stored_at=paths[one.id]) for one in questions if one.id in paths], notes


def _with_named_photos(split: SplitQuestions, benchmark: Benchmark, limits: Downloads) -> list[Question]:
    names = list(dict.fromkeys(question.file_name for question in split.questions if not question.stored_at))
    if not names:
        return split.questions
    repository = open_repository(benchmark.images) if benchmark.images else split.repository
    paths = repository.photos(names, split.photo_folder, limits.workers)
    return [
        replace(question, stored_at=question.stored_at or paths.get(question.file_name)) for question in split.questions
    ]


def _without_lost(
    questions: list[Question], root: Path, name: str, benchmark: Benchmark
) -> tuple[list[Question], PhotoFiles, list[str]]:
    """The questions whose photo is there and sound, their files, and a note on the others."""
    questions, files = check_files(questions, root)
    faults = {question.file_name: question.faults[0] for question in questions if question.faults}
    if not faults:
        return questions, files, []
    total = len(faults) + len(files)
    summary = f"Lost {len(faults):,} of {total:,} images, such as {next(iter(faults.values()))}."
    if not files or len(faults) / total > benchmark.max_loss:
        raise InputError(
            f"{name}: {summary} Put the photos into the folder `source`, or name theirs as benchmarks.{name}.images. "
            f"To go on without some, raise benchmarks.{name}.max_loss ({benchmark.max_loss:g})."
        )
    return [question for question in questions if not question.faults], files, [summary]
