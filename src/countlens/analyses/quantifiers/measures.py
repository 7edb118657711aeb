"""Measured values in users' tables, and the table of size norms."""

import math
import re
from pathlib import Path
from typing import Any

from countlens.core.errors import InputError
from countlens.datasets import cells
from countlens.datasets.cells import label_key as label_key
from countlens.datasets.tables import read_table


def bounded(top: float, value: Any) -> float:
    """A number from 0 to `top`, with a decimal point or comma."""
    written = cells.text(value)
    if top >= 1000 and re.fullmatch(r"[1-9]\d{0,2},\d{3}", written):
        raise InputError(f"{written!r} may mean thousands or not; use a decimal point and no other separator")
    if not re.fullmatch(r"\+?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d{1,2})?", written):
        raise InputError(f"{written!r:.60} is not a number of 0 or more; write it in digits, without a unit")
    if (number := float(written.replace(",", "."))) > top:
        raise InputError(f"{written!r:.60} is above {top:g}; put it on a scale from 0 to {top:g}")
    return number


def size_norm(value: Any) -> float:
    return bounded(math.inf, value) if cells.present(value) else math.nan


def read_size_norms(path: Path) -> dict[str, float]:
    """The typical real-world size of each kind of object, by `label_key`."""
    parsers: cells.Parsers = {"label": cells.label, "size_norm": size_norm}
    rows = cells.parse_rows(read_table(path, list(parsers)), parsers)
    first: dict[str, dict[str, Any]] = {}
    for row in rows:
        if not row["faults"] and not math.isnan(row["size_norm"]):
            earlier = first.setdefault(label_key(row["label"]), row)
            if earlier["size_norm"] != row["size_norm"]:
                row["faults"].append(f"its size_norm contradicts {earlier['place']}; keep the right one")
    cells.refuse_faults(rows)
    return {label: row["size_norm"] for label, row in first.items()}
