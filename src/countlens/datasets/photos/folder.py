"""A user's folder of photos, checked and written as a dataset file."""

import hashlib
import logging
import unicodedata
from collections import Counter
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import pandas as pd

from countlens.core.errors import InputError
from countlens.core.jobs import progress
from countlens.datasets.cells import label_key, refuse_faults
from countlens.datasets.file import Row, dataset_content, write_dataset
from countlens.datasets.images import decode_image, refuse_shallow
from countlens.datasets.photos.metadata import MEASURES, read_metadata
from countlens.datasets.photos.splits import link_groups, listing, settle_splits
from countlens.datasets.photos.unlisted import unlisted_photos

MAX_FILE_MEGABYTES = 1000

logger = logging.getLogger(__name__)


def build_folder(folder: Path, output: Path, seed: int) -> None:
    samples, images, notes = _read_folder(folder, seed)
    for note in notes:
        logger.warning(note)
    stamp = {"source": folder.resolve().name, "seed": seed, "photos": True, "notes": notes}
    write_dataset(output, samples, images, stamp)


def folder_content(folder: Path, seed: int) -> str:
    """The `content` that `build_folder` would stamp, after the same checks."""
    samples, images, _ = _read_folder(folder, seed)
    return dataset_content(samples, images)


def _read_folder(folder: Path, seed: int) -> tuple[pd.DataFrame, Iterator[tuple[str, bytes]], list[str]]:
    rows, notes = read_metadata(folder)
    _check_photos(rows, folder)
    rows, repeats = _drop_repeats(rows)
    twins = _compare_twins(rows)
    refuse_faults(rows)
    if repeats:
        notes.append(f"Rows that repeat an earlier one count once: {listing(repeats)}.")
    if twins:
        notes.append(
            f"Rows repeat an earlier photo and label under another name or spelling, and each counts: {listing(twins)}."
        )
    if unlisted := unlisted_photos(folder, (row["path"] for row in rows)):
        notes.append(f"The metadata leaves out {len(unlisted):,} of the folder's photos: {listing(unlisted)}.")
    _name_samples(rows)

    samples = pd.DataFrame(rows)
    samples["group"] = link_groups(*([row[key] for row in rows] for key in ("name", "image_sha256", "group")))
    samples, split_notes = settle_splits(samples, seed)
    optional = [key for key in ("question", "options", *MEASURES) if key in samples and samples[key].count()]
    images = ((name, path.read_bytes()) for name, path in zip(samples["name"], samples["path"], strict=True))
    return samples[["id", "label", "count", "group", "split", *optional]], images, notes + split_notes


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
        row["name"] = unicodedata.normalize("NFC", row["file_name"])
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


def _name_samples(rows: list[Row]) -> None:
    """The authors' id or the file's name; then the label and a number, where rows would share it."""
    uses = Counter(row["name"] for row in rows)
    taken: set[str] = set()
    for row in sorted(rows, key=lambda row: [row.get(key) or "" for key in ("name", "question", "split")]):
        base = row.get("id") or (row["name"] if uses[row["name"]] == 1 else f"{row['name']}#{row['label']}")
        row["id"], number = base, 1
        while row["id"] in taken:
            number += 1
            row["id"] = f"{base}#{number}"
        taken.add(row["id"])
