"""The counts of a folder's photos, and their table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pandas as pd

from countlens.models.counts import Count
from countlens.new_photos.listing import Photo
from countlens.new_photos.store import CountStore, PhotoResult
from countlens.scoring.writing import to_csv


@dataclass(frozen=True, slots=True)
class CountedPhoto:
    photo: Photo
    counts: dict[str, Count]  # By label. They lack their points, which a large folder has too many of to hold.
    problem: str = ""  # Why the photo could not be shown to the model
    is_learned: bool = False  # Whether the model was trained on it


def counted_photos(photos: Sequence[Photo], labels: Sequence[str], store: CountStore) -> list[CountedPhoto]:
    counted = []
    for photo in photos:
        result = PhotoResult(problem=photo.problem) if photo.problem else store.read(photo.sha256)
        counts = {label: replace(result.count(label), points=()) for label in labels}
        counted.append(CountedPhoto(photo, counts, result.problem, result.is_learned))
    return counted


def counts_table(counted: Sequence[CountedPhoto]) -> str:
    """As CSV, with a row for each photo and label."""
    rows = []
    for one in counted:
        for label, count in one.counts.items():
            rows.append((one.photo.name, label, count.value, count.low, count.high, count.review))
    return to_csv(pd.DataFrame(rows, columns=["file", "label", "count", "low", "high", "review"], dtype=object))
