"""How phrases are written down.

In a pattern, (a|b) is a choice, [a] is optional, and (a|b)* is the longest run of those words. A run gives no word
back, so no match takes long. Words in capitals stand for what was found before: THINGS and THING for the subject in the
plural and the singular, NUMBER for digits other than 0, BLANK for "___", and OPTIONS, RANGE, TEMPLATE and KEY for
the literals.
"""

import re
from enum import Enum, auto
from functools import cache
from typing import NamedTuple

_SYMBOLS = {"(": "(?:", ")": ")", "[": "(?:", "]": ")?", "|": "|", "*": "*+"}


class Role(Enum):
    """What a phrase does."""

    ASKS = auto()  # "How many squares are there"
    MENTIONS = auto()  # "Look at the squares"
    ASKS_BACK = auto()  # "How many are there", once the subject has been named
    INTRODUCES = auto()  # "I need your help". After the request, such words could make a further one.
    NOTHING = auto()  # "Thank you"

    # The others ask for a form of reply.
    NUMBER = auto()
    DIGITS = auto()
    WORDS = auto()
    SENTENCE = auto()
    LETTER = auto()
    JSON = auto()
    BRACES = auto()
    BRACKETS = auto()
    DOUBLE_BRACKETS = auto()
    PARENTHESES = auto()
    ANGLE_BRACKETS = auto()
    QUOTES = auto()
    BOLD = auto()


class Phrase(NamedTuple):
    role: Role
    pattern: str
    opens_clause: bool = False
    """Whether it may stand only at the start, after punctuation, or after a word such as "and"."""


def any_of(*patterns: str) -> str:
    return f"({'|'.join(patterns)})"


def word_from(words: str) -> str:
    """A choice among single words, which are given with spaces between them."""
    return any_of(*words.split())


@cache
def compiled(pattern: str) -> re.Pattern[str]:
    """A pattern as a regular expression over words that each end in a space."""
    parts = [_SYMBOLS.get(part, part + " ") for part in re.findall(r"\w+|\S", pattern)]
    return re.compile(rf"\b(?:{''.join(parts)})")
