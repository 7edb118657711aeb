"""The paper's linear support vector machine, cross-validated from one Gram matrix."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import sklearn
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from countlens.analyses.probing.folds import Fold, layout_folds, object_folds, paper_folds
from countlens.analyses.probing.plan import Settings
from countlens.core.errors import NotApplicableError

MIN_SAMPLES = 30
# Unscaled states with shuffled labels can keep the solver busy for days; such a probe is marked.
_STEPS_PER_SAMPLE = 2000
_STRIP = 1024
_SPLITS = {"paper": paper_folds, "layout": layout_folds, "object": object_folds, "shuffled": layout_folds}

Floats = NDArray[np.float64]
Labels = NDArray[np.int64]


class Task(NamedTuple):
    labels: Labels
    folds: list[Fold]


@dataclass(frozen=True)
class Probing:
    """The samples, folds and labels that all of a dataset's probes share."""

    used: NDArray[np.bool_]
    tasks: dict[str, Task]
    c: float
    notes: list[str]

    @classmethod
    def plan(cls, samples: pd.DataFrame, settings: Settings) -> "Probing":
        rng = np.random.default_rng(settings["seed"])
        sizes = samples["group"].value_counts().sort_index()
        sizes = sizes.iloc[rng.permutation(len(sizes))]
        used = samples["group"].isin(sizes.index[sizes.cumsum() <= settings["max_samples"]]).to_numpy()
        notes = [] if used.all() else [f"probes.max_samples keeps {used.sum()} of {len(used)} samples"]
        samples = samples[used]
        if (
            len(samples) < MIN_SAMPLES
            or samples["group"].nunique() < settings["folds"]
            or samples["count"].nunique() < 2
        ):
            raise NotApplicableError(
                f"a probe needs {MIN_SAMPLES} samples, {settings['folds']} groups and 2 counts; there are "
                f"{len(samples)}, {samples['group'].nunique()} and {samples['count'].nunique()}"
            )
        counts = samples["count"].to_numpy()
        tasks = {}
        for split in settings["splits"]:
            try:
                folds = _SPLITS[split](samples, settings["folds"], settings["seed"])
            except NotApplicableError as reason:
                notes.append(str(reason))
                continue
            tasks[split] = Task(rng.permutation(counts) if split == "shuffled" else counts, folds)
        return cls(used, tasks, settings["C"], notes)

    def run(self, features: NDArray[Any], scaling: str) -> Iterator[dict[str, Any]]:
        """A row for each split. `correct` has 1 or 0 for each sample of the dataset, and -1 where it wasn't used."""
        x = features[self.used].astype(np.float64)
        gram = gram_matrix(x) if scaling == "none" else None
        for split, (labels, folds) in self.tasks.items():
            predicted = np.empty_like(labels)
            converged = True
            for fold in folds:
                predicted[fold.test], done = predict_fold(
                    _standardised_gram(x, fold) if gram is None else gram, labels, fold, self.c
                )
                converged &= done
            hits = predicted == labels
            correct = np.full(len(self.used), -1, np.int8)
            correct[self.used] = hits
            yield {
                "split": split,
                "scaling": scaling,
                "std": 100 * np.std([hits[fold.test].mean() for fold in folds]),
                "n_train": round(np.mean([len(fold.train) for fold in folds])),
                "converged": converged,
                "correct": correct,
            }


def gram_matrix(x: Floats) -> Floats:
    """x @ x.T in strips: in one piece, OpenBLAS 0.3.31 crashes at the paper's size when it has several threads."""
    gram = np.empty((len(x), len(x)))
    for end in range(_STRIP, len(x) + _STRIP, _STRIP):
        rows = slice(end - _STRIP, end)
        strip = x[rows] @ x[:end].T
        gram[rows, :end], gram[:end, rows] = strip, strip.T
    return gram


def predict_fold(gram: Floats, labels: Labels, fold: Fold, c: float) -> tuple[Labels, bool]:
    """What SVC(kernel="linear") predicts for the fold's test samples, and whether its solver finished."""
    known = labels[fold.train]
    if (known == known[0]).all():
        return np.full(len(fold.test), known[0]), True
    svm = SVC(kernel="precomputed", C=c, max_iter=_STEPS_PER_SAMPLE * len(known))
    with (
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
        sklearn.config_context(assume_finite=True, skip_parameter_validation=True),
    ):
        svm.fit(gram[np.ix_(fold.train, fold.train)], known)
        return svm.predict(gram[np.ix_(fold.test, fold.train)]), svm.fit_status_ == 0


def _standardised_gram(x: Floats, fold: Fold) -> Floats:
    return gram_matrix(StandardScaler().fit(x[fold.train]).transform(x))
