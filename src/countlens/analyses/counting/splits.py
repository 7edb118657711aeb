"""Which splits of a set of photos its scores cover."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from countlens.core.stamps import read_stamp
from countlens.datasets.photos.details import DetailsStamp
from countlens.inference.screening import LEARNED
from countlens.inference.specs import RunStamp
from countlens.scoring.answers import Datasets
from countlens.scoring.learned import learned_copies


def with_splits(
    accuracy: pd.DataFrame, datasets: Datasets, details: Sequence[Path], stamps: Mapping[tuple[str, str], RunStamp]
) -> pd.DataFrame:
    """Adds the column `splits`, which says in words what each row covers. `stamps` is keyed by model and dataset."""
    of_folders = {path.stem: read_stamp(path, DetailsStamp).coverage for path in details}
    words = []
    for model, dataset in zip(accuracy["model"], accuracy["dataset"], strict=True):
        words.append(_covered(stamps[model, dataset], dataset, datasets, of_folders.get(dataset, "")))
    return accuracy.assign(splits=words)


def _covered(run: RunStamp, dataset: str, datasets: Datasets, of_folder: str) -> str:
    split = run.split or datasets[dataset].stamp.scored_split
    words = f"{split} split only" if split else of_folder
    if dataset in run.trained_on:
        words = "test split only, since it learned from the others"
    if learned_copies(datasets[dataset].file, run.trained_on):
        untrained = "without copies of its training photos"
    elif LEARNED in run.set_aside.values():
        untrained = "without those that it was trained on"
    else:
        return words
    return f"{words}, {untrained}" if words else untrained
