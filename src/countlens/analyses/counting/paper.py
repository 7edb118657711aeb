"""The counting paper's own tables, I-V, S1 and S3-S5. They cover only its sets of scenes, asked in its closed way."""

import pandas as pd

from countlens.analyses.counting.comparisons import closed_answers, same_scenes
from countlens.datasets.roles import BASELINE, CLUSTERED, DISTRACTORS, RECOGNITION, SCATTERED
from countlens.scoring.answers import Datasets
from countlens.scoring.metrics import accuracy_table, with_average

_SPLITS = ("train", "validation", "test")


def paper_tables(scored: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """A table has no rows if the study lacks its scenes."""
    baseline = closed_answers(scored, BASELINE)
    overall = accuracy_table(baseline)
    by_shape = _accuracy_by(baseline, "shape")
    by_color = _accuracy_by(baseline, "color")
    spread = pd.DataFrame({"shape_std": by_shape.std(axis=1, ddof=1), "color_std": by_color.std(axis=1, ddof=1)})
    arranged = pd.concat([closed_answers(scored, CLUSTERED), closed_answers(scored, SCATTERED)])
    recognition = scored[scored["dataset"] == RECOGNITION]
    return {
        "baseline": overall[["model", "accuracy", "ci_low", "ci_high"]].join(spread, on="model"),
        "baseline_errors": overall[["model", "accuracy", "mae", "rmse"]],
        "baseline_by_target": _by_target(baseline),
        "baseline_by_shape": by_shape.reset_index(),
        "baseline_by_color": by_color.reset_index(),
        "distractors": _distractors(scored),
        "clustered_scattered": _accuracy_by(arranged, "dataset").reset_index(),
        "recognition": _accuracy_by(recognition, "prompt").reset_index(),
    }


def dataset_sizes(datasets: Datasets) -> pd.DataFrame:
    """The number of samples and of distinct targets in each split. A dataset without splits is all test."""
    rows = []
    for name, dataset in datasets.items():
        samples = dataset.samples
        if "split" not in samples:
            samples = samples.assign(split="test")
        labels = {split: samples.loc[samples["split"] == split, "label"] for split in _SPLITS}
        n_samples = {f"{split}_samples": len(labels[split]) for split in _SPLITS}
        n_targets = {f"{split}_targets": labels[split].nunique() for split in _SPLITS}
        rows.append({"dataset": name, **n_samples, **n_targets})
    return pd.DataFrame(rows)


def _accuracy_by(scored: pd.DataFrame, factor: str) -> pd.DataFrame:
    """A row for each model, and a column for each value of `factor`."""
    return 100 * scored.groupby(["model", factor])["correct"].mean().astype(float).unstack()


def _by_target(baseline: pd.DataFrame) -> pd.DataFrame:
    """The mean of the models' accuracies, with a row for each colour and a column for each shape."""
    of_each_model = 100 * baseline.groupby(["color", "shape", "model"])["correct"].mean()
    return of_each_model.groupby(["color", "shape"]).mean().unstack().reset_index()


def _distractors(scored: pd.DataFrame) -> pd.DataFrame:
    """The accuracy for each type and number of distractors.

    Each `_delta` is the change from the same scenes without distractors.
    """
    rows = []
    for model, answers in scored.groupby("model"):
        baseline = closed_answers(answers, BASELINE)
        cells = {}
        for name, part in _distractor_conditions(closed_answers(answers, DISTRACTORS)).items():
            with_distractors, without = same_scenes(part, baseline)
            cells[name] = 100 * part["correct"].mean()
            cells[f"{name}_delta"] = 100 * (with_distractors["correct"].mean() - without["correct"].mean())
        if cells:
            rows.append({"model": model, **cells})
    if not rows:
        return pd.DataFrame(columns=["model"])
    return with_average(pd.DataFrame(rows))


def _distractor_conditions(answers: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The answers for each type and each number of distractors, by the name of its column.

    As in the paper, "small red star" becomes SRS, unless two types would get the same initials.
    """
    conditions = dict(list(answers.groupby("distractor_type", sort=False)))
    by_initials = {_initials(name): part for name, part in conditions.items()}
    if len(by_initials) == len(conditions):
        conditions = by_initials
    for number, part in answers.groupby("distractor_count"):
        conditions[f"{number:g}"] = part
    return conditions


def _initials(words: str) -> str:
    return "".join(word[0] for word in words.split()).upper()
