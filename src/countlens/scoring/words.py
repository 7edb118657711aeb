"""What the analyses' sentences share."""

from collections.abc import Mapping

import pandas as pd

from countlens.datasets.roles import NOT_TESTS

Tables = Mapping[str, pd.DataFrame]


def main_runs(model: str, tables: Tables) -> pd.DataFrame:
    """The model's rows of accuracy.csv on the baseline where the study has one; otherwise on its first test set."""
    runs = tables.get("accuracy", pd.DataFrame(columns=["model", "dataset"]))
    runs = runs[(runs["model"] == model) & ~runs["dataset"].isin(NOT_TESTS)]
    return runs[runs["dataset"] == min(runs["dataset"], key=lambda name: name != "baseline", default="")]
