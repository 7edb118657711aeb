"""Probes that share one Gram matrix, against a linear support vector machine for each fold."""

from collections.abc import Iterator
from functools import partial
from itertools import chain

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.svm import SVC

from benchmarks.states import constructed
from benchmarks.timing import Result, timed
from countlens.analyses.config import narrowed
from countlens.analyses.probing.folds import Fold
from countlens.analyses.probing.probe import Floats, Labels, Probing, gram_matrix, predict_fold
from countlens.analyses.probing.specs import ProbeSettings
from countlens.study.loading import load_config

SETTINGS = load_config({}).probes


def probes(chains: int = 56, width: int = 3584) -> Iterator[Result]:
    samples, states = constructed(2, chains, width)
    probing = Probing.plan(samples, SETTINGS)
    features = states.astype(np.float64)
    gram = gram_matrix(features)

    plain_s: dict[str, float] = {}
    equal: dict[str, list[bool]] = {}
    for split, (labels, folds) in probing.tasks.items():
        theirs, seconds = timed(partial(_plain_fold, features, labels, folds[0]))
        ours, _ = predict_fold(gram, labels, folds[0], SETTINGS.C)
        equal[split] = list(ours == theirs)
        plain_s[split] = len(folds) * seconds

    note = f"{len(samples)} x {width}; the control's time is scaled up from the first fold of each split"
    ours_s = run_seconds(paper_probing(samples), states)
    yield Result("probes", plain_s["paper"], ours_s, 100 * np.mean(equal["paper"]), note)

    ours_s = run_seconds(probing, states)
    agreement = 100 * np.mean(list(chain.from_iterable(equal.values())))
    yield Result("probes-all-splits", sum(plain_s.values()), ours_s, agreement, note)


def paper_probing(samples: pd.DataFrame) -> Probing:
    return Probing.plan(samples, narrowed(ProbeSettings, SETTINGS, splits=["paper"]))


def run_seconds(probing: Probing, states: NDArray[np.float32]) -> float:
    _, seconds = timed(lambda: list(probing.run(states, "none")))
    return seconds


def _plain_fold(features: Floats, labels: Labels, fold: Fold) -> Labels:
    svm = SVC(kernel="linear", C=SETTINGS.C).fit(features[fold.train], labels[fold.train])
    return svm.predict(features[fold.test])
