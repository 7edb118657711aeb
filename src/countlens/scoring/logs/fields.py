"""Finds a named field in one record of a log, however its name is spelt and however deep it lies."""

import ast
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from countlens.core.errors import InputError

ABSENT = object()
"""The value of a field that a record lacks. None is a value that a field can have."""

QUESTION_NAMES = ("question", "doc.question", "query", "input", "prompt")
"""Where tools keep the question, the likeliest first."""


IMAGE_NAMES = (
    "image_id", "image_path", "image_name", "file_name", "file", "image", "img", "photo", "image_url",
    "doc.image_id", "doc.image_path", "doc.file_name", "doc.image", "doc.image_url",
)  # fmt: skip
"""Where tools say which image a question is about."""

RECORD_KEY = "_key"
"""In a JSON dictionary of records, each record has its key as a field of this name."""


class Columns(NamedTuple):
    """The names of a log's columns, as the user gave them."""

    answer: str
    truth: str | None = None
    label: str | None = None
    id: str | None = None
    others: tuple[str, ...] = ()  # Further ones that the log must have
    optional: tuple[str, ...] = ()  # Read where the log has them

    @property
    def names(self) -> list[str]:
        """Those that the log must have."""
        named = (self.answer, self.truth, self.label, self.id, *self.others)
        return [name for name in dict.fromkeys(named) if name]

    @property
    def marker(self) -> str:
        """The field that, beside the answer, tells a record from anything else in a JSON file."""
        return self.truth or (self.id if self.id != RECORD_KEY else None) or self.answer


def normal_name(name: str) -> str:
    """A column's name as `read_table` spells it, so that "Model Output" and "model_output" are one."""
    name = re.sub(r"[\s_-]+", "_", name.strip().lower())
    return "file_name" if name == "filename" else name


def get_field(record: object, name: str) -> object:
    """The field with exactly this name, with this name in another spelling, or at a path such as "doc.answer"."""
    if not isinstance(record, dict):
        return ABSENT
    if name in record:
        return record[name]
    alike = [key for key in record if normal_name(str(key)) == normal_name(name)]
    if len(alike) == 1:
        return record[alike[0]]
    if "." not in name:
        return ABSENT
    outer, inner = name.split(".", maxsplit=1)
    return get_field(unwrap(get_field(record, outer)), inner)


def field_names(record: dict[str, object]) -> list[str]:
    """Every name that `get_field` would find, for a message."""
    names = []
    for name, value in record.items():
        # pandas writes a column as a dictionary from row numbers to cells.
        if isinstance(value, dict) and value and "0" not in value:
            names += [f"{name}.{inner}" for inner in field_names(value)]
        else:
            names.append(name)
    return names


def no_column(path: Path, name: str, found: Iterable[str]) -> InputError:
    return InputError(f"{path} has no column named {name} (found: {', '.join(found):.500}). Name one of those.")


def unwrap(value: object) -> object:
    """The element of a one-element list. lmms-eval writes answers so, and pandas saves the list to CSV as text."""
    if isinstance(value, str) and value.startswith(("['", '["', "[['", '[["')):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError):
            value = ast.literal_eval(value)
    while isinstance(value, list) and len(value) == 1:
        value = value[0]
    return value
