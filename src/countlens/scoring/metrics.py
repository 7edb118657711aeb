"""Accuracy, errors and F1 of scored answers. Rates are percentages.

A *run* is one model's answers about one dataset, in one way of asking.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, fields
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import pandas as pd

from countlens.scoring import intervals

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Row = dict[str, Any]
TypedRow = TypeVar("TypedRow", bound="DataclassInstance")

RUN = ["model", "dataset", "prompt"]
"""The columns that identify a run."""

_LARGEST_ERROR = 1e18  # So that a runaway answer's square stays a number
_SMALLEST_CAP = 10


@dataclass(frozen=True)
class Summary:
    """A row of accuracy.csv. An unparsed answer is wrong, and is left out of `mae` and `rmse`."""

    n: int
    accuracy: float
    ci_low: float
    ci_high: float
    mae: float
    rmse: float
    unparsed: float
    groups: int


@dataclass(frozen=True)
class CountSummary:
    """A row of accuracy_by_count.csv, for the questions whose true count is `count`."""

    count: int
    n: int
    accuracy: float
    ci_low: float
    ci_high: float
    mae: float
    rmse: float
    unparsed: float
    f1: float
    f1_low: float
    f1_high: float
    groups: int


def summarise(scored: pd.DataFrame) -> Summary:
    error = scored["predicted"] - scored["truth"]
    accuracy = intervals.accuracy(scored["correct"], scored["group"])
    return Summary(
        n=len(scored),
        accuracy=accuracy.value,
        ci_low=accuracy.ci_low,
        ci_high=accuracy.ci_high,
        mae=error.abs().mean(),
        rmse=np.sqrt((error**2).mean()),
        unparsed=100 * (1 - scored["parsed"].mean()),
        groups=scored["group"].nunique(),
    )


def error_cap(truth: pd.Series) -> float:
    """By how much an unread answer counts as off: the largest true count, and at least 10."""
    return float(max(truth.max(), _SMALLEST_CAP))


def capped_errors(scored: pd.DataFrame, cap: float | pd.Series) -> pd.Series:
    """The absolute errors up to `cap`, so that no runaway answer decides their mean. An unread answer gets the cap."""
    return (scored["predicted"] - scored["truth"]).abs().fillna(cap).clip(upper=cap)


def charged_errors(scored: pd.DataFrame, cap: float | pd.Series) -> pd.Series:
    """The absolute errors, with `cap` for an unread answer. Leaving that out would reward failing on hard images."""
    return (scored["predicted"] - scored["truth"]).abs().fillna(cap).clip(upper=_LARGEST_ERROR)


def f1_cases(truth: pd.Series, predicted: pd.Series, groups: pd.Series, count: int) -> tuple[pd.Series, pd.Series]:
    """The cases whose accuracy is the F1 score of `count`: whether each is correct, and its group.

    They are the answers where `count` is true, followed by those where it is predicted. A hit is thus in both.
    """
    correct = truth == predicted
    is_true = truth == count
    is_predicted = predicted == count
    return pd.concat([correct[is_true], correct[is_predicted]]), pd.concat([groups[is_true], groups[is_predicted]])


def table_by(
    frame: pd.DataFrame, keys: Sequence[str], columns: str, rows: Callable[[pd.DataFrame], Iterable[Row]]
) -> pd.DataFrame:
    """Groups `frame` by `keys`, and makes a table of each part's `rows`, with the keys in front.

    `columns` names the rows' columns, separated by spaces, so that an empty table has them too.
    """
    records = []
    for key_values, part in frame.groupby(list(keys)):
        key_cells = dict(zip(keys, key_values, strict=True))
        for row in rows(part):
            records.append(key_cells | row)
    return pd.DataFrame(records, columns=[*keys, *columns.split()])


def typed_table_by(
    frame: pd.DataFrame,
    keys: Sequence[str],
    row_type: type[TypedRow],
    rows: Callable[[pd.DataFrame], Iterable[TypedRow]],
) -> pd.DataFrame:
    """As `table_by`, for rows that are dataclasses. The fields of `row_type` are the columns."""
    columns = " ".join(field.name for field in fields(row_type))
    return table_by(frame, keys, columns, lambda part: map(asdict, rows(part)))


def accuracy_table(scored: pd.DataFrame, *factors: str) -> pd.DataFrame:
    """A row for each run, and within it for each value of the `factors`."""
    return typed_table_by(scored, [*RUN, *factors], Summary, lambda part: [summarise(part)])


def by_count_table(scored: pd.DataFrame) -> pd.DataFrame:
    """A row for each run and true count."""
    return typed_table_by(scored, RUN, CountSummary, _count_summaries)


def _count_summaries(run: pd.DataFrame) -> Iterator[CountSummary]:
    for count, part in run.groupby("truth"):
        correct, groups = f1_cases(run["truth"], run["predicted"], run["group"], count)
        f1 = intervals.accuracy(correct, groups)
        summary = asdict(summarise(part))
        yield CountSummary(count=int(count), f1=f1.value, f1_low=f1.ci_low, f1_high=f1.ci_high, **summary)


def confusion_table(scored: pd.DataFrame) -> pd.DataFrame:
    """How often each run gave each answer for each true count. `predicted` is empty for unparsed answers."""
    counts = scored.dropna(subset="truth")
    counts = counts.assign(predicted=counts["predicted"].clip(upper=1e18))  # To fit in 64 bits.
    counts = counts.astype({"truth": "Int64", "predicted": "Int64"})
    return counts.groupby([*RUN, "truth", "predicted"], dropna=False).size().reset_index(name="n")


def with_average(table: pd.DataFrame) -> pd.DataFrame:
    """Adds the mean of several rows as the model "Average". Its other text columns are those of the first row."""
    if len(table) < 2:
        return table
    average = {**table.iloc[0], **table.mean(numeric_only=True), "model": "Average"}
    return pd.concat([table, pd.DataFrame([average])], ignore_index=True)
