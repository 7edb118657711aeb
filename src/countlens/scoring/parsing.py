"""Reading a model's raw answer."""

import re
from collections.abc import Sequence

_SMALL = (  # noqa: SIM905
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen "
    "sixteen seventeen eighteen nineteen"
).split()
_TENS = ("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
_VALUES = {word: n for n, word in enumerate(_SMALL)} | {word: 20 + 10 * n for n, word in enumerate(_TENS)}

_BELOW_100 = rf"(?:(?:{'|'.join(_TENS)})(?:[- ](?:{'|'.join(_SMALL[1:10])})\b)?|{'|'.join(_SMALL)})\b"
NUMBER_WORDS = rf"(?:{_BELOW_100}[- ])?hundred\b(?:(?: and)?[- ]{_BELOW_100})?|{_BELOW_100}|no[- ]one\b|none\b"
NUMBER_DIGITS = r"(?:[1-9]\d{0,2}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?"
_WORDS = re.compile(rf"\b(?:{NUMBER_WORDS})")
_DIGITS = re.compile(NUMBER_DIGITS)
_NOTHING = re.compile(r"\bthere (?:are|is) no\b|(?:n't|\bnot)(?: see)? any\b")
_MULTIPLIED = re.compile(r"[- ](?:dozen|thousand|million)")
_LARGEST = 10**9
_THOUGHT = re.compile(r"</?think(?:ing)?>|\[/?think\]|◁/?think▷", re.IGNORECASE)


def parse_count(raw: str) -> int | None:
    """The first number in digits or, failing that, in words. A fraction such as 2.5 is no count."""
    text = raw.lower()
    if number := _DIGITS.search(text) or _WORDS.search(text):
        return None if _MULTIPLIED.match(text, number.end()) else number_value(number[0])
    return 0 if _NOTHING.search(text) else None


def number_value(number: str) -> int | None:
    """What a match of NUMBER_DIGITS or NUMBER_WORDS is worth, if that can be a count."""
    if number[0].isdigit():
        value = float(number.replace(",", ""))
        return int(value) if value.is_integer() and value <= _LARGEST else None
    if number.startswith("no"):
        return 0
    total = 0
    for word in re.findall(r"[a-z]+", number):
        total = max(total, 1) * 100 if word == "hundred" else total + _VALUES.get(word, 0)
    return total


def parse_option(raw: str, options: Sequence[str]) -> str | None:
    """The first of `options` that the answer names as a whole word, in the singular or plural."""
    named = re.search(rf"\b({'|'.join(map(re.escape, options))})(?:e?s)?\b", raw.lower())
    return named[1] if named else None


def opened_thought(text: str) -> str:
    """The tag of a thought that `text` opens and doesn't close, if there is one."""
    last = "".join(_THOUGHT.findall(text)[-1:])
    return "" if "/" in last else last


def after_thought(raw: str) -> str:
    return "" if opened_thought(raw) else _THOUGHT.split(raw)[-1]
