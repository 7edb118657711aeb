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
_WORDS = re.compile(
    rf"\b(?:(?:{_BELOW_100}[- ])?hundred\b(?:(?: and)?[- ]{_BELOW_100})?|{_BELOW_100}|no[- ]one\b|none\b)"
)
_DIGITS = re.compile(r"(?P<whole>[1-9]\d{0,2}(?:,\d{3})+(?!\d)|\d+)(?P<fraction>\.\d+)?")
_NOTHING = re.compile(r"\bthere (?:are|is) no\b|(?:n't|\bnot)(?: see)? any\b")
_MULTIPLIED = re.compile(r"[- ](?:dozen|thousand|million)")
_LARGEST = 10**9


def parse_count(raw: str) -> int | None:
    """The first number in digits or, failing that, in words. A fraction such as 2.5 is no count."""
    text = raw.lower()
    if digits := _DIGITS.search(text):
        value = float(digits[0].replace(",", ""))
        whole = value.is_integer() and value <= _LARGEST
        return int(value) if whole and not _MULTIPLIED.match(text, digits.end()) else None
    if words := _WORDS.search(text):
        if _MULTIPLIED.match(text, words.end()):
            return None
        if words[0].startswith("no"):
            return 0
        total = 0
        for word in re.findall(r"[a-z]+", words[0]):
            total = max(total, 1) * 100 if word == "hundred" else total + _VALUES.get(word, 0)
        return total
    return 0 if _NOTHING.search(text) else None


def parse_option(raw: str, options: Sequence[str]) -> str | None:
    """The first of `options` that the answer names as a whole word, in the singular or plural."""
    named = re.search(rf"\b({'|'.join(map(re.escape, options))})(?:e?s)?\b", raw.lower())
    return named[1] if named else None
