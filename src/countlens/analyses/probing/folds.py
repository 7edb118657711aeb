"""What a probe is trained and tested on. Every split tests each sample exactly once."""

import math
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold

from countlens.core.errors import NotApplicableError

_OBJECT_FOLDS = 6
_MOST_LAYOUT_FOLDS = 9


class Fold(NamedTuple):
    train: NDArray[np.intp]
    test: NDArray[np.intp]


def paper_folds(samples: pd.DataFrame, n_folds: int, seed: int) -> list[Fold]:
    """The paper's: each target's chains are shuffled anew, so a tested layout is trained on under other targets."""
    rng = np.random.RandomState(seed)
    assigned = np.empty(len(samples), int)
    offset = 0  # Moves only where chains don't divide evenly, so that no fold collects the remainders.
    for rows in samples.groupby("label", sort=False).indices.values():
        chains, chain_of_row = np.unique(samples["group"].to_numpy()[rows], return_inverse=True)
        place = np.argsort(rng.permutation(len(chains)))
        assigned[rows] = (place * min(n_folds, len(chains)) // len(chains) + offset)[chain_of_row] % n_folds
        offset += len(chains) % n_folds
    return [Fold(np.flatnonzero(assigned != fold), np.flatnonzero(assigned == fold)) for fold in np.unique(assigned)]


def layout_folds(samples: pd.DataFrame, n_folds: int, seed: int) -> list[Fold]:
    """Split so that no layout is both trained and tested on.

    Every target reuses the same layouts, so the paper's folds let a probe recognise the layout instead
    of the count.
    """
    stratified = samples["count"].value_counts().max() >= n_folds
    splitter = (StratifiedGroupKFold if stratified else GroupKFold)(n_folds, shuffle=True, random_state=seed)
    with warnings.catch_warnings(action="ignore"):  # About counts too rare to be in every fold.
        folds = [Fold(*fold) for fold in splitter.split(samples, samples["count"], samples["group"])]
    return [fold for fold in folds if len(fold.test)]


def object_folds(samples: pd.DataFrame, n_folds: int, seed: int) -> list[Fold]:
    """Hold out layouts and objects at once.

    An object is a shape in all its colours where there are several, since a red star gives away a blue
    one. Holding out two things would shrink the training set, so layouts are cut into as many more folds
    as it takes to train on as many samples as the other splits do.
    """
    objects = samples["shape"] if "shape" in samples and samples["shape"].nunique() > 1 else samples["label"]
    n_objects = min(objects.nunique(), _OBJECT_FOLDS)
    if n_objects < 2:
        raise NotApplicableError("the object split needs two kinds of object")
    share = 1 - 1 / n_folds
    spare = 1 - share / (1 - 1 / n_objects)
    wanted = math.ceil(1 / spare - 1e-9) if spare > 1e-9 else _MOST_LAYOUT_FOLDS
    by_layout = layout_folds(samples, min(wanted, _MOST_LAYOUT_FOLDS, samples["group"].nunique()), seed)
    rng = np.random.default_rng(seed)
    folds = []
    for train, test in GroupKFold(n_objects).split(samples, groups=objects):
        for layout in by_layout:
            kept = np.sort(rng.permutation(np.intersect1d(train, layout.train))[: round(share * len(samples))])
            folds.append(Fold(kept, np.intersect1d(test, layout.test)))
    folds = [fold for fold in folds if len(fold.test)]
    if not all(len(fold.train) for fold in folds):
        raise NotApplicableError("the object split leaves nothing to train on")
    return folds
