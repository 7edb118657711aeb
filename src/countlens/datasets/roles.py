"""What the built-in datasets are for."""

from collections.abc import Iterable

from countlens.core.recipes import Version

DATASETS = Version(1)

SCENES = ("baseline", "training", "distractors", "clustered", "scattered", "recognition", "varied-size")
NOT_TESTS = ("training", "recognition")
"""These don't test counting."""


def known_datasets(photos: Iterable[str]) -> list[str]:
    return [*SCENES, "bpc", "countbenchqa", *photos]


def main_test(train: str) -> str:
    """The test set that a head is judged by. Photographs bring their own test split."""
    return "baseline" if train == "training" else train
