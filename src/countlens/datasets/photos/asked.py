"""The questions about a user's folder, from whichever labels it has. No photo is opened."""

import hashlib
import logging
import unicodedata
from typing import NamedTuple

from countlens.datasets.detection.questions import read_questions
from countlens.datasets.file import Row
from countlens.datasets.photos.metadata import find_metadata, read_metadata
from countlens.datasets.photos.settings import PhotoSettings
from countlens.datasets.photos.splits import listing
from countlens.datasets.photos.wording import phrases


class Asked(NamedTuple):
    rows: list[Row]
    notes: list[str]
    aside: dict[str, list[str]]  # Names, under their reason
    detected: bool  # Whether the counts are those of boxes


def aside_notes(aside: dict[str, list[str]]) -> list[str]:
    """All the names go to the log."""
    for reason in filter(aside.get, aside):
        logging.getLogger(__name__).info("%s: %s", reason, ", ".join(aside[reason]))
    return [f"Set aside. {reason} ({len(names):,}): {listing(names)}." for reason, names in aside.items() if names]


def questions_about(settings: PhotoSettings) -> Asked:
    if tables := [] if settings.format else find_metadata(settings.folder):
        rows, notes = read_metadata(settings.folder, tables)
        worded = phrases({row["label"] for row in rows if "label" in row}, settings.labels, str)
        rows = [row for row in rows if "label" not in row or row["label"] in worded]
        for row in (row for row in rows if "label" in row):
            row["class"], row["label"] = row["label"], worded[row["label"]]
        asked = Asked(rows, notes, {}, detected=False)
    else:
        asked = Asked(*read_questions(settings.folder, settings), detected=True)
    for row in (row for row in asked.rows if "file_name" in row):
        row["name"] = unicodedata.normalize("NFC", row["file_name"])
    names = {row["name"] for row in asked.rows if "name" in row}
    if settings.sample and settings.sample < len(names):
        # By a hash, so that a larger sample holds a smaller one.
        kept = set(
            sorted(names, key=lambda name: hashlib.sha256(f"{settings.seed} {name}".encode()).digest())[
                : settings.sample
            ]
        )
        asked.notes.append(
            f"A sample of {len(kept):,} of the {len(names):,} photos is used, with seed {settings.seed}."
        )
        asked.rows[:] = [row for row in asked.rows if row["faults"] or row["name"] in kept]
    return asked
