"""What is known of each question beyond its count: its boxes, and the user's own columns.

No model sees these, so they have a file of their own, and a change to them redoes no inference.
"""

import json
from pathlib import Path
from statistics import median
from typing import Any

import pandas as pd
from PIL import ExifTags, Image

from countlens.core.parquet import write_parquet
from countlens.core.stamps import peek
from countlens.datasets.file import Row, read_files, read_samples
from countlens.datasets.photos.asked import aside_notes, questions_about
from countlens.datasets.photos.ids import key
from countlens.datasets.photos.settings import PhotoSettings

# COCO's bounds of 32 and 96 pixels a side, as shares of its usual 640 x 480.
_SIZES = {"small": 32**2 / 307200, "medium": 96**2 / 307200, "large": float("inf")}


def describe_photos(dataset: Path, settings: dict[str, Any], output: Path) -> None:
    """`boxes` are JSON, as shares of the upright photo's sides."""
    photos, samples = PhotoSettings(**settings), read_samples(dataset)[0].assign(name=read_files(dataset))
    asked = questions_about(photos)
    known = {key(row["name"], row["label"], row["question"]): row for row in asked.rows if not row["faults"]}
    rows = []
    for sample in samples.astype(object).where(samples.notna(), None).to_dict("records"):
        row = known.get(key(sample["name"], sample["label"], sample.get("question")), {})
        boxes = _shares(row, photos.folder) if row.get("boxes") else []
        area = median(abs((right - left) * (bottom - top)) for left, top, right, bottom in boxes) if boxes else None
        own = {f"own/{name}": value for name, value in row.get("own", {}).items()}
        if "boxes" in row and row["split"]:
            own["own/given_split"] = row["split"]
        size = None if area is None else next((name for name, bound in _SIZES.items() if area < bound), None)
        rows.append({"id": sample["id"], "boxes": json.dumps(boxes), "object_size": size, **own})
    table = pd.DataFrame(rows)
    if "own/given_split" in table and table["own/given_split"].equals(samples["split"]):
        del table["own/given_split"]
    write_parquet(output, table, {"content": peek(dataset)["content"], "notes": asked.notes + aside_notes(asked.aside)})


def current_notes(dataset: Path) -> list[str]:
    """What is set aside can change while the dataset stays as it is, so the labels' notes come from the details."""
    stamp, details = peek(dataset), dataset.parent.with_name("photos") / dataset.name
    if "label_notes" not in stamp or not details.is_file():
        return list(stamp.get("notes", []))
    return [*peek(details)["notes"], *stamp["notes"][stamp["label_notes"] :]]


def _shares(row: Row, folder: Path) -> list[list[float]]:
    """Labels whose frame has the shape of the stored pixels were drawn without regard to EXIF's rotation."""
    boxes, (width, height), turn = row["boxes"], row["frame"] or (0, 0), 1
    if (width, height) != (1, 1):
        with Image.open(folder / row["file_name"]) as image:
            (across, down), turn = image.size, image.getexif().get(ExifTags.Base.Orientation, 1)
        if not width * height:
            width, height = (down, across) if turn >= 5 else (across, down)
        turn = turn if turn >= 5 and across != down and (width > height) == (across > down) else 1
    shares = [[left / width, top / height, right / width, bottom / height] for left, top, right, bottom in boxes]
    if turn >= 5:
        shares = [[top, left, bottom, right] for left, top, right, bottom in shares]
    if turn in (6, 7):
        shares = [[1 - right, top, 1 - left, bottom] for left, top, right, bottom in shares]
    if turn in (7, 8):
        shares = [[left, 1 - bottom, right, 1 - top] for left, top, right, bottom in shares]
    return [[round(value, 4) for value in box] for box in shares]
