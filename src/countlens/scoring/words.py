"""What the analyses' sentences share."""

import math
from collections.abc import Mapping

import pandas as pd

from countlens.datasets.roles import NOT_TESTS

Tables = Mapping[str, pd.DataFrame]

MIN_GROUPS = 6  # With fewer, no paired test can reach 5%.


def main_runs(model: str, tables: Tables) -> pd.DataFrame:
    """The model's rows of accuracy.csv on the baseline where the study has one; otherwise on its first test set."""
    runs = tables.get("accuracy", pd.DataFrame(columns=["model", "dataset"]))
    runs = runs[(runs["model"] == model) & ~runs["dataset"].isin(NOT_TESTS)]
    return runs[runs["dataset"] == min(runs["dataset"], key=lambda name: name != "baseline", default="")]


def span(low: float, high: float, digits: int = 0) -> str:
    return "no interval" if math.isnan(low) else f"95% interval {low:z.{digits}f} to {high:z.{digits}f}"
