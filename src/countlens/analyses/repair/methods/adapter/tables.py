"""The adapter's own table."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from countlens.analyses.analysis import Inputs
from countlens.analyses.repair.methods.adapter.stamps import AdapterStamp, Validation
from countlens.core.stamps import read_stamp


def make(weights: Sequence[Path], inputs: Inputs) -> dict[str, pd.DataFrame]:
    """A row for each validation during the training of each adapter."""
    rows = []
    for path in weights:
        stamp = read_stamp(path, AdapterStamp)
        for validation in stamp.history:
            rows.append({"model": stamp.model, "train": stamp.train, "seed": stamp.seed} | dict(validation))
    return {"adapter_training": pd.DataFrame(rows, columns=["model", "train", "seed", *Validation.model_fields])}
