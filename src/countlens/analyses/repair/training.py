"""Training one head from files."""

from importlib import import_module
from pathlib import Path

import pandas as pd
import torch

from countlens.analyses.repair.examples import Anchors, Examples, Lesson
from countlens.analyses.repair.heads import OriginalHead, TrainedHead, read_tensors
from countlens.analyses.repair.methods import Method, Settings
from countlens.core.errors import InputError
from countlens.core.stamps import require_same
from countlens.models.local.runtime import choose_runtime

MIN_TRAIN, MIN_VALIDATION = 18, 6


def train_head(
    original: Path, states: Path, dataset: Path, anchors: list[Path], method: str, seed: int, settings: Settings,
    device: str, output: Path,
) -> None:  # fmt: skip
    head = OriginalHead.read(original)
    examples, samples, states_stamp = Examples.read(states, dataset)
    require_same({original: head.stamp, states: states_stamp}, "revision")
    stamp = {key: head.stamp[key] for key in ("model", "checkpoint", "revision", "dtype", "base_head")}
    stamp |= {"train": dataset.stem, "content": states_stamp["content"], "prompt": states_stamp["prompt"]}
    stamp |= {"method": method, "seed": seed, "settings": settings}
    if reason := too_small(samples):
        TrainedHead(torch.arange(0), head.weight[:0], head.bias[:0], stamp | {"skipped": reason}).write(output)
        return

    held = None
    for path in anchors:
        tensors, anchors_stamp, _ = read_tensors(path)
        require_same({original: head.stamp, path: anchors_stamp}, "revision")
        held = Anchors(**tensors)
    train, validation = (examples.of(samples["split"] == split) for split in ("train", "validation"))
    trainer: Method = import_module(f"countlens.analyses.repair.methods.{method}")
    fit = trainer.fit(Lesson(head, train, validation, held, choose_runtime(device).device), settings, seed)
    rows = fit.rows.to(head.weight.dtype)
    if not rows.isfinite().all():
        raise InputError(
            f"Training on {dataset.stem} diverged at the rate {fit.learning_rate:g}. Lower `learning_rates`."
        )
    stamp |= {
        "learning_rate": fit.learning_rate,
        "epoch": fit.epoch,
        "validation_accuracy": fit.validation_accuracy,
        "counts": sorted(map(int, samples.loc[samples["split"] == "train", "count"].unique())),
        "multi_token": train.multi_token,
    }
    TrainedHead(fit.tokens, rows, head.bias[fit.tokens], stamp).write(output)


def too_small(samples: pd.DataFrame) -> str | None:
    train, validation = (samples[samples["split"] == split] for split in ("train", "validation"))
    if len(train) >= MIN_TRAIN and len(validation) >= MIN_VALIDATION and train["count"].nunique() > 1:
        return None
    return (
        f"repair needs {MIN_TRAIN} training samples with 2 counts and {MIN_VALIDATION} for validation; there are "
        f"{len(train)} with {train['count'].nunique()}, and {len(validation)}"
    )
