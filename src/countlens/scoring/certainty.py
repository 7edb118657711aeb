"""The one rule by which the page and the terminal call a difference real. Light enough for planning."""

import math
from collections.abc import Mapping
from typing import Any

MIN_GROUPS = 6  # With fewer, no paired test can reach 5%.

RULE = (
    f"A difference is called clear only if it rests on at least {MIN_GROUPS} groups, its 95% interval excludes zero, "
    "and a paired test gives p < 0.05."
)

Cells = Mapping[str, Any]
"""A table's row, as numbers or as text."""


def number(cell: Any) -> float:
    return math.nan if cell in ("", None) else float(cell)


def is_clear(row: Cells) -> bool:
    groups, low, high, p_value = (number(row[name]) for name in ("groups", "ci_low", "ci_high", "p_value"))
    return groups >= MIN_GROUPS and low * high > 0 and p_value < 0.05


def span(row: Cells, digits: int = 0) -> str:
    low, high = number(row["ci_low"]), number(row["ci_high"])
    return "no interval" if math.isnan(low) else f"95% interval {low:z.{digits}f} to {high:z.{digits}f}"


def share(row: Cells, column: str) -> str:
    return f"{number(row[column]):.0f}% ({span(row)}; {_groups(row)})"


def rough(row: Cells, column: str) -> str:
    """A share with its interval, for a sentence that says elsewhere what the brackets are."""
    low, high = number(row["ci_low"]), number(row["ci_high"])
    return f"{number(row[column]):.0f}%" + f" ({low:.0f} to {high:.0f})" * (not math.isnan(low))


def change(row: Cells, column: str) -> str:
    """With too few groups an interval can exclude zero where no test could, so none is given."""
    points = f"{number(row[column]):+z.0f} points"
    if number(row["groups"]) < MIN_GROUPS:
        return f"{points} (from {_groups(row)}, too few to tell from chance)"
    return f"{points} ({span(row)}; {_groups(row)}; {'clear' if is_clear(row) else 'not clear'})"


def _groups(row: Cells) -> str:
    return f"{number(row['groups']):.0f} group{'s' * (number(row['groups']) != 1)}"
