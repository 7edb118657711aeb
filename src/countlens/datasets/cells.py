"""What the cells of a metadata row mean, and one message for all the rows at fault."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from countlens.core.errors import InputError
from countlens.datasets.tables import Record

MAX_COUNT = 1_000_000
SPLITS = ("train", "validation", "test")
SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "valid", "val", "dev"), "validation"),
    **dict.fromkeys(("test", "testing", "eval", "evaluation"), "test"),
}
"""From each name that people give a split to ours."""
_MAX_LISTED = 30
_FULL_WIDTH = {code + 0xFEE0: code for code in range(ord("!"), ord("~") + 1)}
# How R, pandas and people write a missing value. As a label or a group, these stay text.
_MISSING = ("", "-", "na", "n/a", "#n/a", "nan", "null", "none")

Value = TypeVar("Value")
Parsers = Mapping[str, Callable[[Any], object]]
"""For each column, a function that gives a cell's meaning or raises an `InputError`."""


class Checked(Protocol):
    """Something that was read from a user's file, with all that is wrong with it."""

    @property
    def place(self) -> str: ...

    @property
    def faults(self) -> Sequence[str]: ...


class RowParser:
    """Parses a row cell by cell. It collects the faults, so that the user can correct them all at once."""

    def __init__(self, record: Record) -> None:
        self._record = record
        self.place = record.place
        self.faults = [record.problem] if record.problem else []

    def parse(self, column: str, parser: Callable[[object], Value], placeholder: Value) -> Value:
        """The cell's meaning, or `placeholder` if the cell is at fault or the row could not be cut into cells."""
        if self._record.problem:
            return placeholder
        try:
            return parser(self._record.cells.get(column))
        except InputError as error:
            self.faults.append(f"{column} {error}")
            return placeholder


@dataclass(frozen=True)
class ParsedRow:
    """A row's `values` by column, with None for each cell at fault. Later checks may add to its `faults`."""

    place: str
    values: dict[str, Any]
    faults: list[str]


def parse_rows(records: Iterable[Record], parsers: Parsers) -> list[ParsedRow]:
    rows = []
    for record in records:
        row = RowParser(record)
        values = {column: row.parse(column, parser, None) for column, parser in parsers.items()}
        rows.append(ParsedRow(row.place, values, row.faults))
    return rows


def refuse_faults(rows: Iterable[Checked]) -> None:
    """Raise one error that lists the first faults of all the rows, if there are any."""
    lines = []
    for row in rows:
        lines += [f"  {row.place}: {fault}" for fault in row.faults]
    if not lines:
        return
    message = ["Fix or remove these rows, then run again:", *lines[:_MAX_LISTED]]
    if len(lines) > _MAX_LISTED:
        message.append(f"  and {len(lines) - _MAX_LISTED} more")
    raise InputError("\n".join(message))


def optional_text(value: object) -> str | None:
    """The cell as text with single spaces and composed accents, or None if it is blank."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return None
    words = " ".join(str(value).split())
    return unicodedata.normalize("NFC", words) or None


def text(value: object) -> str:
    words = optional_text(value)
    if words is None:
        raise InputError("is empty; fill it in")
    return words


def label(value: object) -> str:
    words = text(value)
    if not isinstance(value, str):
        raise InputError(f'{value!r:.60} is not text; name what is counted, such as "apples"')
    return words


def typed_class(value: object) -> str:
    """A class that is typed anew for each object. A stray period or full-width letters don't make it another."""
    name = text(value).translate(_FULL_WIDTH)
    return name.rstrip(".,;。 ") or name


def label_key(label: str) -> str:
    """Labels match whatever their letter case, and "bottle_caps" matches "bottle caps"."""
    folded = unicodedata.normalize("NFKC", label).casefold()
    return " ".join(folded.replace("_", " ").split())


def present(value: object) -> str | None:
    """The cell as text, or None if it is blank or says "NA" or the like."""
    words = optional_text(value) or ""
    return None if words.lower() in _MISSING else words


def question(value: object) -> str | None:
    words = present(value)
    if placeholder := re.search(r"\{\s*labels?\s*\}", words or "", re.IGNORECASE):
        raise InputError(f"is asked as written, so {placeholder[0]} would reach the model; write the label out")
    return words


def count(value: object) -> int:
    """A whole number, which a spreadsheet may have written as "3.0" or "3,0"."""
    written = text(value)
    if re.fullmatch(r"[1-9]\d{0,2}[.,]000", written):
        raise InputError(f"{written!r} may mean thousands or not; write it without the separator")
    whole = re.fullmatch(r"\+?(\d{1,20})(?:[.,]0*)?", written)
    if not whole or int(whole[1]) > MAX_COUNT:
        raise InputError(f"{written!r:.60} is not a whole number from 0 to {MAX_COUNT:,}; write it in digits")
    return int(whole[1])


def split(value: object) -> str:
    name = (optional_text(value) or "").lower()
    if name not in SPLIT_NAMES:
        raise InputError(f"{name!r:.60} is not a split; write train, validation or test")
    return SPLIT_NAMES[name]


def sha256(value: object) -> str:
    digest = text(value).lower()
    if not re.fullmatch(r"[0-9a-f]{64}", digest):
        raise InputError(f"{digest!r:.70} is not a SHA-256; write its 64 hexadecimal digits")
    return digest


def numbers(values: Iterable[object]) -> list[float] | None:
    """A column as numbers, with NaN for a blank; None if it holds text, or an ambiguous "1,234"."""
    cells = [unicodedata.normalize("NFKC", present(value) or "nan") for value in values]
    if any(re.fullmatch(r"[1-9]\d{0,2},\d{3}", cell) for cell in cells):
        return None
    try:
        parsed = [float(cell.replace(",", ".")) for cell in cells]
    except ValueError:
        return None
    if any(math.isinf(number) for number in parsed):
        return None
    return parsed
