"""What the cells of a metadata row mean, and one message for all the rows at fault."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from countlens.core.errors import InputError
from countlens.datasets.file import Row
from countlens.datasets.tables import Record

MAX_COUNT = 1_000_000
SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "valid", "val", "dev"), "validation"),
    **dict.fromkeys(("test", "testing", "eval", "evaluation"), "test"),
}
_LISTED = 30
# How R, pandas and people write a missing value. As a label or a group, these stay text.
_MISSING = ("", "-", "na", "n/a", "#n/a", "nan", "null", "none")

Parsers = Mapping[str, Callable[[Any], Any]]


def parse_rows(records: Iterable[Record], parsers: Parsers) -> list[Row]:
    """Parse each column. A row keeps its `place`, and lists its `faults` in place of the cells that fail."""
    rows = []
    for record in records:
        row: Row = {"place": record.place, "faults": [record.problem] if record.problem else []}
        for name, parse in () if record.problem else parsers.items():
            try:
                row[name] = parse(record.cells.get(name))
            except InputError as error:
                row["faults"].append(f"{name} {error}")
        rows.append(row)
    return rows


def refuse_faults(rows: Iterable[Row]) -> None:
    lines = [f"  {row['place']}: {fault}" for row in rows for fault in row["faults"]]
    if lines:
        more = [f"  and {len(lines) - _LISTED} more"] if len(lines) > _LISTED else []
        raise InputError("\n".join(["Fix or remove these rows, then run again:", *lines[:_LISTED], *more]))


def optional_text(value: Any) -> str | None:
    if isinstance(value, float) and math.isnan(value):
        return None
    text = "" if value is None else " ".join(str(value).split())
    return unicodedata.normalize("NFC", text) or None


def text(value: Any) -> str:
    if (words := optional_text(value)) is None:
        raise InputError("is empty; fill it in")
    return words


def label(value: Any) -> str:
    words = text(value)
    if not isinstance(value, str):
        raise InputError(f'{value!r:.60} is not text; name what is counted, such as "apples"')
    return words


def label_key(label: str) -> str:
    """Labels match whatever their letter case, and "bottle_caps" matches "bottle caps"."""
    return " ".join(unicodedata.normalize("NFKC", label).casefold().replace("_", " ").split())


def present(value: Any) -> str | None:
    words = optional_text(value) or ""
    return None if words.lower() in _MISSING else words


def question(value: Any) -> str | None:
    words = present(value)
    if placeholder := re.search(r"\{\s*labels?\s*\}", words or "", re.IGNORECASE):
        raise InputError(f"is asked as written, so {placeholder[0]} would reach the model; write the label out")
    return words


def count(value: Any) -> int:
    written = text(value)
    if re.fullmatch(r"[1-9]\d{0,2}[.,]000", written):
        raise InputError(f"{written!r} may mean thousands or not; write it without the separator")
    whole = re.fullmatch(r"\+?(\d{1,20})(?:[.,]0*)?", written)
    if not whole or int(whole[1]) > MAX_COUNT:
        raise InputError(f"{written!r:.60} is not a whole number from 0 to {MAX_COUNT:,}; write it in digits")
    return int(whole[1])


def split(value: Any) -> str:
    name = (optional_text(value) or "").lower()
    if name not in SPLIT_NAMES:
        raise InputError(f"{name!r:.60} is not a split; write train, validation or test")
    return SPLIT_NAMES[name]


def sha256(value: Any) -> str:
    digest = text(value).lower()
    if not re.fullmatch(r"[0-9a-f]{64}", digest):
        raise InputError(f"{digest!r:.70} is not a SHA-256; write its 64 hexadecimal digits")
    return digest


def numbers(values: Iterable[Any]) -> list[float] | None:
    """A column as numbers, with NaN for a blank; None if it holds text, or an ambiguous "1,234"."""
    cells = [unicodedata.normalize("NFKC", present(value) or "nan") for value in values]
    if any(re.fullmatch(r"[1-9]\d{0,2},\d{3}", cell) for cell in cells):
        return None
    try:
        parsed = [float(cell.replace(",", ".")) for cell in cells]
    except ValueError:
        return None
    return None if any(map(math.isinf, parsed)) else parsed
