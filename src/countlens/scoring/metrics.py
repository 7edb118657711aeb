"""Accuracy, errors and F1 of scored answers. Rates are percentages."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from countlens.scoring import intervals

Row = dict[str, Any]
RUN = ["model", "dataset", "prompt"]


def summarise(scored: pd.DataFrame) -> Row:
    """An unparsed answer is wrong, and is left out of MAE and RMSE."""
    error = scored["predicted"] - scored["truth"]
    estimate = intervals.accuracy(scored["correct"], scored["group"])
    return {
        "n": len(scored),
        "accuracy": estimate.value,
        "ci_low": estimate.ci_low,
        "ci_high": estimate.ci_high,
        "mae": error.abs().mean(),
        "rmse": np.sqrt((error**2).mean()),
        "unparsed": 100 * (1 - scored["parsed"].mean()),
        "groups": scored["group"].nunique(),
    }


def f1_cases(truth: pd.Series, predicted: pd.Series, groups: pd.Series, count: int) -> tuple[pd.Series, pd.Series]:
    """F1 is the accuracy over the cases where the count is true together with those where it is said."""
    cases = [truth == count, predicted == count]
    return pd.concat([(truth == predicted)[case] for case in cases]), pd.concat([groups[case] for case in cases])


def table_by(
    frame: pd.DataFrame, keys: Sequence[str], columns: str, rows: Callable[[pd.DataFrame], Iterable[Row]]
) -> pd.DataFrame:
    """The `rows` of each part of `frame`, behind its keys. An empty table still has its `columns`."""
    records = [dict(zip(keys, key, strict=True)) | row for key, part in frame.groupby(list(keys)) for row in rows(part)]
    return pd.DataFrame(records, columns=[*keys, *columns.split()])


def accuracy_table(scored: pd.DataFrame, *factors: str) -> pd.DataFrame:
    columns = "n accuracy ci_low ci_high mae rmse unparsed groups"
    return table_by(scored, [*RUN, *factors], columns, lambda part: [summarise(part)])


def by_count_table(scored: pd.DataFrame) -> pd.DataFrame:
    def rows(run: pd.DataFrame) -> Iterable[Row]:
        for count, part in run.groupby("truth"):
            f1 = intervals.accuracy(*f1_cases(run["truth"], run["predicted"], run["group"], count))
            yield {"count": int(count), **summarise(part), "f1": f1.value, "f1_low": f1.ci_low, "f1_high": f1.ci_high}

    return table_by(scored, RUN, "count n accuracy ci_low ci_high mae rmse unparsed f1 f1_low f1_high groups", rows)


def confusion_table(scored: pd.DataFrame) -> pd.DataFrame:
    """`predicted` is empty for unparsed answers."""
    counted = scored.dropna(subset="truth")
    counted = counted.assign(predicted=counted["predicted"].clip(upper=1e18)).astype(
        {"truth": "Int64", "predicted": "Int64"}
    )
    return counted.groupby([*RUN, "truth", "predicted"], dropna=False).size().reset_index(name="n")


def with_average(table: pd.DataFrame) -> pd.DataFrame:
    if len(table) < 2:
        return table
    return pd.concat(
        [table, pd.DataFrame([{**table.iloc[0], **table.mean(numeric_only=True), "model": "Average"}])],
        ignore_index=True,
    )
