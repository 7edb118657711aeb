"""What the built-in datasets are for."""

import re
from collections.abc import Iterable
from pathlib import Path

from countlens.core.recipes import Correction, Version
from countlens.core.stamps import Stamp


def _throttled(stamp: Stamp) -> str:
    passing = re.search(r"HTTP (429|5\d\d)|timed out|asks for a pause", " ".join(stamp.get("notes", [])))
    return f"it lacks images that were taken for dead links ({passing[0]}). All results on it follow" if passing else ""


DATASETS = Version(2, corrections=(Correction(2, "datasets/*.parquet", _throttled),))

SCENES = ("baseline", "training", "distractors", "clustered", "scattered", "recognition", "varied-size")
NOT_TESTS = ("training", "recognition")
"""These don't test counting."""


def known_datasets(photos: Iterable[str]) -> list[str]:
    return [*SCENES, "bpc", "countbenchqa", *photos]


def main_test(train: str) -> str:
    """The test set that a head is judged by. Photographs bring their own test split."""
    return "baseline" if train == "training" else train


def ids_file(dataset: Path) -> Path:
    """Where a user's photos have their questions' ids remembered."""
    return dataset.parent.with_name("records") / f"ids/{dataset.stem}.json"
