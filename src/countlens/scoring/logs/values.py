"""What the cells of a log mean: a model's answer, and a true count."""

import json
import re
from datetime import date, time

import pandas as pd

from countlens.core.errors import InputError
from countlens.datasets import cells
from countlens.scoring.logs.fields import ABSENT, unwrap
from countlens.scoring.parsing import NUMBER_WORDS, number_value
from countlens.scoring.reading.markup import marked_answer

_EXPONENT = re.compile(r"\d(?:\.\d+)?[eE][+-]\d\d")
_NO_ANSWER = re.compile(r"None|#[A-Z][A-Z/0]+[!?]?|Err:\d+")
_ANY_NUMBER = re.compile(rf"\d|\b(?:{NUMBER_WORDS})")


def text(value: object) -> str:
    """The cell as text, which is empty where the cell is."""
    value = unwrap(value)
    if isinstance(value, list) and any(isinstance(item, str) for item in value):
        raise InputError(f"holds {len(value)} values; keep one in each row")
    if isinstance(value, dict | list):
        return "" if value == [] else json.dumps(value, default=str)
    if value is ABSENT or pd.isna(value):
        return ""
    if isinstance(value, str) and _EXPONENT.fullmatch(value):  # As NumPy saves any number.
        return str(float(value))
    return str(value)


def name(value: object) -> str:
    """An id or a category. A spreadsheet, or pandas, may have turned 7 into 7.0."""
    written = cells.optional_text(text(value)) or ""
    return re.sub(r"^(\d+)\.0$", r"\1", written)


def answer(value: object) -> str:
    """The model's own words. Empty for a spreadsheet's error, and for "None", which Python writes for a failed call."""
    if isinstance(value, date | time):
        raise InputError("was turned into a date by a spreadsheet; format the column as text, and fill it in again")
    written = text(_last_reply(unwrap(value)))
    return "" if _NO_ANSWER.fullmatch(written.strip()) else written


def _last_reply(value: object) -> object:
    """Of a chat, which is a list of messages, the text of the last message if the model wrote it."""
    last = value[-1] if isinstance(value, list) and value else value
    if not isinstance(last, dict) or "role" not in last:
        return value
    if last["role"] not in ("assistant", "model"):
        return None
    content = last.get("content")
    if isinstance(content, list):
        parts = [part for part in content if isinstance(part, dict) and part.get("type") == "text"]
        return "\n".join(str(part.get("text", "")) for part in parts)
    return content


def truth(value: object) -> int:
    """Stricter than the reading of an answer: a truth that needs interpreting is probably the wrong column."""
    written = _plain_truth(value)
    # "None" is how Python writes a missing value.
    if re.fullmatch(NUMBER_WORDS, written) and written != "none":
        return cells.count(number_value(written))
    return cells.count(written)


def is_count(value: object) -> bool:
    try:
        truth(value)
    except InputError:
        return False
    return True


def is_other_question(value: object) -> bool:
    """Whether a truth such as "yes" or "B" shows that the question was not for a count.

    A truth that is missing, or that has a number in it, may be a damaged count.
    """
    try:
        written = _plain_truth(value)
    except InputError:
        return False
    has_letters = any(character.isalpha() for character in written)
    is_spreadsheet_error = written.startswith(("#", "="))
    is_text = has_letters and cells.present(written) is not None and not is_spreadsheet_error
    return is_text and not _ANY_NUMBER.search(written)


def _plain_truth(value: object) -> str:
    return marked_answer(text(value).lower()).text.strip().removesuffix(".")
