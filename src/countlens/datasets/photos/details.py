"""What is known of each question beyond its count: its boxes, and the user's own columns.

No model sees these, so they have a file of their own, and a change to them redoes no inference.
"""

import json
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from statistics import median

import pandas as pd
from PIL import ExifTags, Image

from countlens.core.errors import InputError
from countlens.core.parquet import write_parquet
from countlens.core.stamps import Stamp, read_stamp
from countlens.datasets.file import DatasetStamp, read_files, read_samples
from countlens.datasets.photos.asked import questions_about
from countlens.datasets.photos.coverage import choose_split
from countlens.datasets.photos.question import Corners, Frame, Question, QuestionSet
from countlens.datasets.photos.splits import listing
from countlens.datasets.specs import BenchmarkScoring, PhotoFolder, Subsets
from countlens.datasets.tables import column_name

# COCO's bounds of 32 and 96 pixels a side, as shares of the area of its usual 640 x 480.
_SIZE_BOUNDS = {"small": 32**2 / (640 * 480), "medium": 96**2 / (640 * 480), "large": math.inf}
SUBSET = "own/subset"
_GIVEN_SPLIT = "own/given_split"
_MARGIN = 0.02  # By which a click may miss the photo, as a share of its side
_UPRIGHT = 1
"""The EXIF orientation of a photo that needs no turning. Those from 5 to 8 swap its width and height."""


class DetailsStamp(Stamp):
    content: str  # That of the dataset
    notes: tuple[str, ...]  # On the labels as they are now
    coverage: str = ""  # Which splits are scored, in words. Empty if the labels give none and none is chosen


class BenchmarkDetailsStamp(DetailsStamp):
    is_benchmark: bool = False
    official_size: int | None = None  # The number of questions that published figures rest on


def describe_photos(dataset: Path, settings: PhotoFolder | BenchmarkScoring, output: Path) -> None:
    """Write a row for each sample. Its `boxes` are JSON, as shares of the upright photo's sides.

    A point is a box whose corners coincide. `class_names` lists the labels' own names for what the sample counts, and
    `absent_labels` all labels whose count is known to be 0 in its photo, also those without a question. Both are JSON.
    `scored` says whether it is in the split that the study scores.
    """
    if isinstance(settings, BenchmarkScoring):
        _describe_benchmark(dataset, settings, output)
        return
    samples, stamp = read_samples(dataset)
    asked, notes = _questions_now(settings)
    questions = questions_by_id(asked, samples, read_files(dataset))
    absent_from = cache(asked.absent_from)

    rows, given_splits = [], []
    for sample_id in samples["id"]:
        found = questions.get(sample_id)
        rows.append({"id": sample_id, **_details(found, settings.folder, absent_from)})
        given_splits.append(found.split if found else None)
    notes += note_misplaced({row["id"]: map(Corners._make, json.loads(row["boxes"])) for row in rows})
    coverage = choose_split(dataset.stem, settings.split, given_splits, list(samples["split"]))
    table = pd.DataFrame(rows).assign(scored=coverage.scored)
    if _GIVEN_SPLIT in table and table[_GIVEN_SPLIT].equals(samples["split"]):
        del table[_GIVEN_SPLIT]
    write_parquet(output, table, DetailsStamp(content=stamp.content, notes=tuple(notes), coverage=coverage.words))


def _describe_benchmark(dataset: Path, settings: BenchmarkScoring, output: Path) -> None:
    """A benchmark's dataset holds its boxes and its own columns, so its source isn't read again."""
    samples, stamp = read_samples(dataset)
    table = samples[["id"]].assign(
        boxes=samples.get("boxes", "[]"),
        object_size=None,
        class_names="[]",
        absent_labels="[]",
        scored=samples["split"] == "test" if settings.hold_out else True,
    )
    table = table.join(_with_subsets(samples.filter(regex="^own/"), settings.subsets))
    if settings.hold_out:
        coverage = f"only a part held out from its official {settings.split} split"
    elif len(samples) == settings.sample != settings.official_size:
        coverage = f"a sample of its {settings.split} split"
    else:
        coverage = f"{settings.split} split only"
    details = BenchmarkDetailsStamp(
        content=stamp.content, notes=(), coverage=coverage, is_benchmark=True, official_size=settings.official_size
    )
    write_parquet(output, table, details)


def _with_subsets(own_columns: pd.DataFrame, subsets: Subsets | None) -> pd.DataFrame:
    """The column that tells the subsets apart gives way to SUBSET, which has their names."""
    if subsets is None:
        return own_columns
    wanted = set(map(column_name, subsets.columns))
    names = {value.lower(): name for value, name in subsets.names.items()}
    for column in own_columns:
        if column.removeprefix("own/").rpartition(".")[2] in wanted:
            named = own_columns[column].str.lower().map(names).fillna(own_columns[column])
            return own_columns.drop(columns=column).assign(**{SUBSET: named})
    return own_columns


def questions_by_id(asked: QuestionSet, samples: pd.DataFrame, photos: Sequence[str]) -> dict[str, Question]:
    """The question behind each sample that the labels still ask. `photos` has the name of each sample's photo."""
    questions = {}
    for question in asked.questions:
        if not question.faults:
            questions[question.photo, question.label, question.text] = question
    by_id = {}
    for sample, photo in zip(samples.to_dict("records"), photos, strict=True):
        text = None if pd.isna(sample.get("question")) else sample["question"]
        if found := questions.get((photo, sample["label"], text)):
            by_id[sample["id"]] = found
    return by_id


def note_misplaced(boxes_by_id: Mapping[str, Iterable[Corners]]) -> list[str]:
    """Objects beyond the edge show that the places are in other units, or of a photo of another size."""
    misplaced = []
    for sample_id, boxes in boxes_by_id.items():
        for box in boxes:
            if box.right < -_MARGIN or box.bottom < -_MARGIN or box.left > 1 + _MARGIN or box.top > 1 + _MARGIN:
                misplaced.append(sample_id)
                break
    if not misplaced:
        return []
    return [
        f"Some objects lie outside their photo, and still count: {listing(misplaced)}. "
        "Check that x and y aren't swapped, and that the photos weren't resized or cropped after labelling."
    ]


def _questions_now(folder: PhotoFolder) -> tuple[QuestionSet, list[str]]:
    """The questions, and the notes on them. Labels that an earlier release took may be refused now, and give none."""
    try:
        asked = questions_about(folder)
    except InputError as refusal:
        note = f"The labels can't be read any more, so their boxes and columns are left out. {refusal}"
        asked = QuestionSet([], [note], from_detection_labels=False, absent_from=lambda _: [])
    return asked, asked.report()


def current_notes(dataset: Path) -> list[str]:
    """The notes on a dataset, given by its documented path.

    What is set aside can change while the dataset stays as it is, so the notes on the labels come from the details.
    """
    stamp = read_stamp(dataset, DatasetStamp)
    details = dataset.parent.with_name("photos") / dataset.name
    if stamp.label_notes is None or not details.is_file():
        return list(stamp.notes)
    return [*read_stamp(details, DetailsStamp).notes, *stamp.notes[stamp.label_notes :]]


def _details(question: Question | None, folder: Path, absent_from: Callable[[str], list[str]]) -> dict[str, str | None]:
    """One sample's cells by column. `question` is None if the labels no longer ask it."""
    if question is None:
        return {"boxes": "[]", "object_size": None, "class_names": "[]", "absent_labels": "[]"}
    boxes = upright_boxes(question, folder)
    cells = {
        "boxes": json.dumps(boxes),
        "object_size": _object_size(boxes),
        "class_names": json.dumps(question.class_names),
        "absent_labels": json.dumps(absent_from(question.file_name)),
    }
    for column, value in question.own_columns.items():
        cells[f"own/{column}"] = value
    if question.boxes is not None and question.split:
        cells[_GIVEN_SPLIT] = question.split
    return cells


def _object_size(boxes: list[Corners]) -> str | None:
    """COCO's word for the size of the median box. A point has none."""
    boxes = [box for box in boxes if not box.is_point]
    if not boxes:
        return None
    area = median(abs((box.right - box.left) * (box.bottom - box.top)) for box in boxes)
    for size, bound in _SIZE_BOUNDS.items():
        if area < bound:
            return size
    return None


def upright_boxes(question: Question, folder: Path) -> list[Corners]:
    """The question's boxes as shares of the sides of the photo that a model sees."""
    if not question.boxes:
        return []
    photo = question.stored_at if isinstance(question.stored_at, Path) else folder / question.file_name
    frame, orientation = _frame_and_orientation(question.frame, photo)
    boxes = []
    for box in question.boxes:
        shares = Corners(
            box.left / frame.width, box.top / frame.height, box.right / frame.width, box.bottom / frame.height
        )
        upright = _turn(shares, orientation)
        boxes.append(Corners._make(round(share, 4) for share in upright))
    return boxes


def _frame_and_orientation(frame: Frame | None, photo: Path) -> tuple[Frame, int]:
    """The frame of a photo's boxes, and the EXIF orientation that must still be applied to them.

    Boxes are taken to be drawn on the upright photo, unless their frame has the shape of the stored pixels.
    """
    if frame == (1, 1):
        return Frame(1, 1), _UPRIGHT
    with Image.open(photo) as image:
        stored = Frame(*image.size)
        orientation = image.getexif().get(ExifTags.Base.Orientation, _UPRIGHT)
    is_sideways = orientation >= 5
    if frame is None or frame.width * frame.height == 0:
        frame = Frame(stored.height, stored.width) if is_sideways else stored
    is_square = stored.width == stored.height
    has_stored_shape = (frame.width > frame.height) == (stored.width > stored.height)
    if is_sideways and has_stored_shape and not is_square:
        return frame, orientation
    return frame, _UPRIGHT


def _turn(box: Corners, orientation: int) -> Corners:
    """Apply a sideways EXIF orientation to a box in shares: swap the axes, then mirror."""
    if orientation >= 5:
        box = Corners(box.top, box.left, box.bottom, box.right)
    if orientation in (6, 7):
        box = Corners(1 - box.right, box.top, 1 - box.left, box.bottom)
    if orientation in (7, 8):
        box = Corners(box.left, 1 - box.bottom, box.right, 1 - box.top)
    return box
