"""Photos that a model's processor refuses are named and set aside, and the others are scored."""

import io
from collections.abc import Callable, Iterable
from pathlib import Path

import pandas as pd
from PIL import Image

from countlens.core.errors import InputError
from countlens.core.stamps import Stamp
from countlens.datasets.file import Row, read_rows
from countlens.datasets.images import image_size

# Trying an image costs as much as preparing it, so only those of an odd shape are tried.
_SMALL, _THIN = 32, 10


def refused(dataset: Path, positions: Iterable[int], prepare: Callable[[list[Row]], object]) -> dict[str, str]:
    """The reason for each, by its id."""
    found = {}
    for row in read_rows(dataset, list(positions)):
        width, height = image_size(row["image"]["bytes"])
        if min(width, height) < max(_SMALL, max(width, height) / _THIN):
            try:
                prepare([row])
            except (InputError, ValueError):
                prepare([row | {"image": {"bytes": _plain()}}])  # If this fails too, the photo is not to blame.
                found[row["id"]] = f"the processor refuses its size, {width} x {height}"
    return found


def _plain() -> bytes:
    Image.new("RGB", (224, 224)).save(data := io.BytesIO(), "PNG")
    return data.getvalue()


def shown(samples: pd.DataFrame, stamp: Stamp) -> pd.DataFrame:
    """The samples that a model's file covers. Their index stays their position in the dataset."""
    return samples[~samples["id"].isin(stamp.get("set_aside", {}))]
