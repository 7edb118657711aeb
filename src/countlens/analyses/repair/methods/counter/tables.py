"""The counter's own tables."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from math import nan
from pathlib import Path

import numpy as np
import pandas as pd

from countlens.analyses.analysis import Inputs
from countlens.analyses.paths import RANDOM
from countlens.analyses.repair.methods.counter.scores import ALL_SHAPES, score_table
from countlens.analyses.repair.methods.counter.stamps import ALL_NEAR_MISSES, PLAIN, CounterStamp, HeldOutCount
from countlens.core.parquet import read_frame
from countlens.core.stamps import read_stamp
from countlens.datasets.boxes import true_boxes
from countlens.inference.specs import OPEN
from countlens.scoring import intervals
from countlens.scoring.answers import load_datasets, load_scored
from countlens.scoring.metrics import typed_table_by


def make(weights: Sequence[Path], inputs: Inputs) -> dict[str, pd.DataFrame]:
    stamps = [read_stamp(path, CounterStamp) for path in weights]
    datasets = load_datasets(inputs["datasets"])
    details = {path.stem: path for path in inputs["details"]}
    boxes = {name: true_boxes(dataset.samples, dataset.stamp, details.get(name)) for name, dataset in datasets.items()}
    scored = load_scored(inputs["answers"], datasets)
    tables = {
        "counter": score_table(stamps, scored, datasets, boxes),
        "counter_training": training_table(stamps, scored),
    }
    if inputs["counter_gate"]:
        tables["counter_gate"] = pd.concat(map(gate_table, inputs["counter_gate"]), ignore_index=True)
    if inputs["counter_depth"]:
        tables["counter_depth"] = depth_table({path.stem: read_frame(path) for path in inputs["counter_depth"]})
    return tables


# counter_training.csv


@dataclass(frozen=True)
class CrossValidation:
    """A class's mean absolute errors on the training photos, each counted by a head that hadn't learned from it."""

    n: int = 0
    groups: int = 0
    mae: float = nan
    close: float = nan  # How many counts are within 1 or 10% of the truth, in percent
    mae_constant: float = nan
    lead: float = nan  # `mae_constant` minus `mae`
    lead_low: float = nan
    lead_high: float = nan
    lead_p_value: float = nan
    mae_with_half: float = nan  # Of heads that learned from half as many photos
    fall: float = nan  # `mae_with_half` minus `mae`
    fall_low: float = nan
    fall_high: float = nan
    fall_p_value: float = nan


def training_table(stamps: Sequence[CounterStamp], scored: pd.DataFrame) -> pd.DataFrame:
    """`mae_before` is the base model's error on those `n_before` of the same photos for which it gave a count."""
    table = pd.DataFrame([row for stamp in stamps for row in _training_rows(stamp)])
    is_learned = scored.reindex(columns=["split"])["split"].isin(["train", "validation"])
    open_first = scored[is_learned].sort_values("prompt", key=lambda ways: ways != OPEN, kind="stable")
    answers = open_first.drop_duplicates(["model", "dataset", "id"]).dropna(subset="predicted")
    errors = []
    for row in table.itertuples():
        is_alike = (answers["model"] == row.model) & (answers["label"] == row.label)
        own = answers[is_alike & answers["dataset"].isin(row.train.split("+"))]
        errors.append((own["predicted"] - own["truth"]).abs())
    return table.assign(mae_before=[own.mean() for own in errors], n_before=list(map(len, errors)))


def _training_rows(stamp: CounterStamp) -> Iterator[dict[str, object]]:
    for finder, training in zip(stamp.counter.finders, stamp.trainings, strict=True):
        for one in finder.classes:
            label = one.photo_class.label if one.photo_class else ALL_SHAPES
            held_out = [row for row in training.held_out if row.label == label]
            yield {
                "model": stamp.model,
                "seed": stamp.seed,
                "train": finder.name,
                "label": label,
                "images": training.images,
                "images_left_out": training.left_out,
                "blocks": " and ".join(map(str, finder.blocks)),
                "scale": finder.scale.describe(),
                "threshold": one.decision.threshold,
                "smallest_count": one.smallest_count,
                "largest_count": one.largest_count,
                **asdict(cross_validation(held_out)),
            }


def cross_validation(held_out: Sequence[HeldOutCount]) -> CrossValidation:
    if not held_out:
        return CrossValidation()
    counts = pd.DataFrame(map(dict, held_out))
    groups = counts["group"]
    errors, with_half, constant = (
        (counts[name] - counts["truth"]).abs() for name in ("count", "with_half", "constant")
    )
    lead = intervals.difference(constant, groups, errors, groups)  # In hundredths
    fall = intervals.difference(with_half, groups, errors, groups)
    return CrossValidation(
        n=len(counts),
        groups=groups.nunique(),
        mae=errors.mean(),
        close=100 * (errors <= np.maximum(1, 0.1 * counts["truth"])).mean(),
        mae_constant=constant.mean(),
        lead=lead.value / 100,
        lead_low=lead.ci_low / 100,
        lead_high=lead.ci_high / 100,
        lead_p_value=lead.p_value,
        mae_with_half=with_half.mean(),
        fall=fall.value / 100,
        fall_low=fall.ci_low / 100,
        fall_high=fall.ci_high / 100,
        fall_p_value=fall.p_value,
    )


# counter_gate.csv


@dataclass(frozen=True)
class GateScore:
    """In percent. Replies are compared only for near misses."""

    n: int
    opens: float
    opens_low: float
    opens_high: float
    unchanged: float = nan
    unchanged_low: float = nan
    unchanged_high: float = nan


def gate_table(path: Path) -> pd.DataFrame:
    prompts = read_frame(path).assign(model=path.stem.partition("+")[0])
    pooled = prompts[prompts["kind"] != PLAIN].assign(kind=ALL_NEAR_MISSES)
    return typed_table_by(pd.concat([prompts, pooled]), ["model", "kind"], GateScore, _gate_score)


def _gate_score(prompts: pd.DataFrame) -> Iterator[GateScore]:
    opens = intervals.accuracy(prompts["opens"], prompts["question"])
    if prompts["raw"].isna().all():
        yield GateScore(len(prompts), *opens)
    else:
        unchanged = intervals.accuracy(prompts["raw"] == prompts["raw_before"], prompts["question"])
        yield GateScore(len(prompts), *opens, *unchanged)


# counter_depth.csv


@dataclass(frozen=True)
class DepthScore:
    """One block's results on the test scenes, in percent but for `mae`."""

    n: int
    groups: int
    accuracy: float
    ci_low: float
    ci_high: float
    mae: float
    f1: float  # Of all points, whatever colour and shape they are given
    best: bool  # Whether the validation scenes, and not these, put it first in its encoder
    gap: float  # Its accuracy minus that of the real encoder's best block
    gap_low: float
    gap_high: float
    gap_p_value: float


def depth_table(results: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """`results` has the rows of each model, and of each model with a random encoder."""
    frames = []
    for name, rows in results.items():
        model = name.removesuffix(RANDOM)
        real = results[model]
        of_best = real[real["block"] == _best_block(real)].set_index("id")
        frames.append(
            rows.assign(
                model=model,
                encoder="random" if name.endswith(RANDOM) else "trained",
                best=rows["block"] == _best_block(rows),
                best_is_right=rows["id"].map(of_best["count"] == of_best["truth"]),
                depth=rows.groupby("block", sort=False).ngroup() + 1,
            )
        )
    return typed_table_by(pd.concat(frames), ["model", "encoder", "depth", "block"], DepthScore, _depth_score)


def _best_block(rows: pd.DataFrame) -> str:
    return str(rows["block"].iloc[rows["validation_f1"].argmax()])


def _depth_score(rows: pd.DataFrame) -> Iterator[DepthScore]:
    is_right, groups = rows["count"] == rows["truth"], rows["group"]
    accuracy = intervals.accuracy(is_right, groups)
    gap = intervals.difference(is_right, groups, rows["best_is_right"], groups)
    mae = (rows["count"] - rows["truth"]).abs().mean()
    f1 = 200 * rows["matched"].sum() / max(rows["found"].sum() + rows["truth"].sum(), 1)
    yield DepthScore(len(rows), groups.nunique(), *accuracy, mae, f1, rows["best"].iloc[0], *gap)
