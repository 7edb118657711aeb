"""A user's folder of photos, checked and written as a dataset file."""

import hashlib
import logging
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, lru_cache
from pathlib import Path

import pandas as pd

from countlens.core.errors import InputError
from countlens.core.files import write_json
from countlens.core.jobs import progress
from countlens.datasets.cells import label_key, refuse_faults
from countlens.datasets.file import Row, dataset_content, write_dataset
from countlens.datasets.images import decode_image, refuse_shallow
from countlens.datasets.photos.asked import Asked, aside_notes, questions_about
from countlens.datasets.photos.ids import Ids, known_ids, name_samples
from countlens.datasets.photos.metadata import MEASURES
from countlens.datasets.photos.settings import PhotoSettings
from countlens.datasets.photos.splits import SPLITS, link_groups, listing, settle_splits
from countlens.datasets.photos.unlisted import unlisted_photos
from countlens.datasets.roles import ids_file

MAX_FILE_MEGABYTES = 1000

logger = logging.getLogger(__name__)


def build_folder(settings: PhotoSettings, output: Path) -> None:
    asked = questions_about(settings)
    of_labels = asked.notes + aside_notes(asked.aside)
    samples, images, own = _read_folder(asked, settings, ids := known_ids(output))
    notes = of_labels + own
    for note in notes:
        logger.warning(note)
    stamp = {"source": settings.folder.resolve().name, "seed": settings.seed, "photos": True, "notes": notes}
    write_json(ids_file(output), ids)
    write_dataset(output, samples, images, stamp | {"label_notes": len(of_labels)})


def folder_content(settings: PhotoSettings, dataset: Path) -> str:
    """The `content` that `build_folder` would stamp, after the same checks."""
    samples, images, _ = _read_folder(questions_about(settings), settings, known_ids(dataset))
    return dataset_content(samples, images)


def _read_folder(
    asked: Asked, settings: PhotoSettings, ids: Ids
) -> tuple[pd.DataFrame, Iterator[tuple[str, bytes]], list[str]]:
    rows, notes = asked.rows, list[str]()
    _check_photos(rows, settings.folder)
    if asked.detected:
        refuse_faults({row["name"]: row for row in rows}.values())
        rows = _drop_copies(rows, copies := defaultdict[str, list[str]](list))
        notes += aside_notes(copies) + _settle_given_splits(rows)
    else:
        rows = _check_table(rows, settings, notes)
        name_samples(rows, ids)

    columns = [
        "id",
        "name",
        "path",
        "label",
        "count",
        "group",
        "split",
        "image_sha256",
        "question",
        "options",
        *MEASURES,
    ]
    samples = pd.DataFrame([{key: row[key] for key in columns if key in row} for row in rows])
    samples["group"] = link_groups(*([row[key] for row in rows] for key in ("name", "image_sha256", "group")))
    samples, split_notes = settle_splits(samples, settings.seed)
    optional = [key for key in ("question", "options", *MEASURES) if key in samples and samples[key].count()]
    read = lru_cache(1)(Path.read_bytes)
    images = ((name, read(path)) for name, path in zip(samples["name"], samples["path"], strict=True))
    return samples[["id", "label", "count", "group", "split", *optional]], images, notes + split_notes


def _check_table(rows: list[Row], settings: PhotoSettings, notes: list[str]) -> list[Row]:
    rows, repeats = _drop_repeats(rows)
    twins = _compare_twins(rows)
    refuse_faults(rows)
    if repeats:
        notes.append(f"Rows that repeat an earlier one count once: {listing(repeats)}.")
    if twins:
        notes.append(
            f"Rows repeat an earlier photo and label under another name or spelling, and each counts: {listing(twins)}."
        )
    whole = not (settings.sample or settings.labels)
    if unlisted := whole and unlisted_photos(settings.folder, (row["path"] for row in rows)):
        notes.append(f"The metadata leaves out {len(unlisted):,} of the folder's photos: {listing(unlisted)}.")
    return rows


def _drop_copies(rows: list[Row], aside: dict[str, list[str]]) -> list[Row]:
    """Of the same bytes under several names, those in the latest split stay, if their counts agree."""
    same: dict[tuple[str, str], list[Row]] = defaultdict(list)
    for row in rows:
        same[row["image_sha256"], row["label"]].append(row)
    for copies in (copies for copies in same.values() if len(copies) > 1):
        agree = len({row["count"] for row in copies}) == 1
        copies.sort(key=lambda row: (None, *SPLITS).index(row["split"]))
        for row in copies[: len(copies) - agree]:
            reason = "is in the folder twice" if agree else "has a copy with another count"
            aside[f"Questions whose photo {reason}"].append(row.pop("id"))
    if not (kept := [row for row in rows if "id" in row]):
        raise InputError(f"{rows[0]['path']} and all other photos have copies with other counts. Keep one of each.")
    return kept


def _settle_given_splits(rows: list[Row]) -> list[str]:
    """A detector's labels seldom have a test split: their validation split plays that part."""
    given = {row["split"] for row in rows}
    if None in given or len(given) == 1:
        for row in rows:
            del row["split"]
        return ["The labels don't put each photo in one split."] * (len(given) > 1)
    if given != {"train", "validation"}:
        return []
    for row in rows:
        row["split"] = row["split"].replace("validation", "test")
    return ["The labels have no test split, so their validation split serves as one."]


def _check_photos(rows: list[Row], folder: Path) -> None:
    """Decode every photo now, so that a bad one doesn't stop a model hours later."""

    @cache
    def inspect(file_name: str) -> tuple[Path, str]:
        # macOS and the metadata may spell one accent in two ways.
        spellings = (file_name, *(unicodedata.normalize(form, file_name) for form in ("NFC", "NFD")))
        try:
            path = next((folder / name for name in spellings if (folder / name).is_file()), None)
            if path is None:
                raise InputError("no such file; check its subfolder, letter case and extension")
            if path.stat().st_size > MAX_FILE_MEGABYTES * 10**6:
                raise InputError(f"larger than the limit of {MAX_FILE_MEGABYTES} MB; scale it down")
            data = path.read_bytes()
        except OSError as error:
            raise InputError(f"{error.strerror}; make it readable") from None
        decode_image(data)
        refuse_shallow(data)
        return path, hashlib.sha256(data).hexdigest()

    for row in progress([row for row in rows if "file_name" in row], "Checking photos"):
        try:
            row["path"], row["image_sha256"] = inspect(row["file_name"])
        except InputError as error:
            row["faults"].append(f"{row['file_name']!r:.200}: {error}")


def _drop_repeats(rows: list[Row]) -> tuple[list[Row], list[str]]:
    """A row given twice would weigh double."""
    first: dict[tuple[str, ...], Row] = {}
    kept, repeats = [], []
    for row in rows:
        earlier = row if row["faults"] else first.setdefault((row["name"], row["label"], row["question"]), row)
        if earlier is not row and all(earlier.get(key) == row.get(key) for key in ("count", "split", "group")):
            repeats.append(row["name"])
            continue
        kept.append(row)
    return kept, repeats


def _compare_twins(rows: list[Row]) -> list[str]:
    """Rows that ask the same of the same bytes. With two counts one is wrong; with one, they are named."""
    first: dict[tuple[str, ...], Row] = {}
    twins = []
    for row in (row for row in rows if not row["faults"]):
        earlier = first.setdefault(
            (row["image_sha256"], label_key(row["label"]), label_key(row["question"] or "")), row
        )
        if earlier["count"] != row["count"]:
            row["faults"].append(
                f"its count contradicts {earlier['place']}, for the same photo and label; keep the right one"
            )
        elif earlier is not row and earlier.get("split") == row.get("split"):
            twins.append(row["name"])
    return twins
