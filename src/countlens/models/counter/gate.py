"""Decides from a question's text alone whether it asks for the plain number of something that the counter knows.

The gate is an allow-list. It opens only if the question names one known subject, asks for its number, and has no word
left over once the phrases of the `grammar` are taken away. So a condition, a second subject or a further request keeps
it shut without being listed anywhere.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from countlens.datasets.photos.plurals import has_letter
from countlens.models.counter.grammar.notation import Role
from countlens.models.counter.grammar.parser import read_roles
from countlens.models.counter.literals import Literals, find_literals, json_template
from countlens.models.counter.replies import CountRequest, Template
from countlens.models.counter.vocabulary import Subject, Vocabulary, split_words

_MAX_CHARACTERS = 4000
_MAX_WORDS = 150
_MAX_MENTIONS = 12

_PLAIN_MARKS = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2014", "''\"\"--")  # Curly quotes and dashes
_TEMPLATE_WORDS = re.compile(
    r"THINGS?|count|number|num|n|total|quantity|answer|final|result|value|objects?"
    r"|there|are|is|i|see|the|this|of|in|image|picture|photo|shows|contains|has|[:=.]"
)
_WRAPPERS = {
    Role.BRACES: Template("{", "}"),
    Role.BRACKETS: Template("[", "]"),
    Role.DOUBLE_BRACKETS: Template("[[", "]]"),
    Role.PARENTHESES: Template("(", ")"),
    Role.ANGLE_BRACKETS: Template("<", ">"),
    Role.QUOTES: Template('"', '"'),
    Role.BOLD: Template("**", "**"),
}


class _Mention(NamedTuple):
    """A known name, from the word at `start` to the one before `end`."""

    start: int
    end: int
    subject: Subject
    is_plural: bool


@lru_cache(maxsize=4096)
def plain_count(question: str, vocabulary: Vocabulary) -> CountRequest | None:
    """What to count and how to reply, or None if the question is anything but a plain request for a known count.

    >>> shapes = Vocabulary(colors=("red",), shapes=("square",))
    >>> plain_count("How many red squares are there? Answer in words.", shapes).reply(3)
    'three'
    >>> plain_count("How many red squares are in the top row?", shapes) is None
    True
    """
    if len(question) > _MAX_CHARACTERS:
        return None
    literals = find_literals(_plain(question))
    if len(literals.words) > _MAX_WORDS:
        return None
    if literals.words.count("RANGE") + ("OPTIONS" in literals.words) > 1:
        return None  # The ranges are options, so the answer is a range.
    mentions = _find_mentions(literals.words, vocabulary)
    if len(mentions) > _MAX_MENTIONS:
        return None

    for reading in _readings(mentions):
        subject = reading[0].subject
        if subject.label is None and subject.shape is None and "each" in literals.words:
            continue  # "Count each shape" asks for a count of each kind.
        roles = read_roles(_marked(literals.words, reading))
        if roles is not None and all(_only_about(subject, text, vocabulary) for text in literals.free_texts):
            return _request(subject, roles, literals)
    return None


def _plain(question: str) -> str:
    """With plain quotes and dashes, and single spaces."""
    text = unicodedata.normalize("NFKC", question).translate(_PLAIN_MARKS)
    return "\n".join(" ".join(line.split()) for line in text.splitlines())


def _find_mentions(words: Sequence[str], vocabulary: Vocabulary) -> list[_Mention]:
    """From left to right, the longest name at each place: "red blood cells" is not also a mention of "cells"."""
    names = vocabulary.names()
    longest = max(map(len, names), default=0)
    mentions: list[_Mention] = []
    for start in range(len(words)):
        if mentions and start < mentions[-1].end:
            continue
        for end in range(min(start + longest, len(words)), start, -1):
            name = names.get(tuple(words[start:end]))
            if name and has_letter("".join(words[start:end])):  # A class that is called "3" can't be asked for so.
                mentions.append(_Mention(start, end, name.subject, name.is_plural))
                break
    return mentions


def _readings(mentions: list[_Mention]) -> Iterator[list[_Mention]]:
    """Which mentions are the subject. The others must be ordinary words, as in "How many cans can you see?"."""
    for subject in dict.fromkeys(mention.subject for mention in mentions):
        same = [mention for mention in mentions if mention.subject == subject]
        yield same
        if len(same) > 1:
            yield from ([mention] for mention in same)


def _marked(words: Sequence[str], mentions: list[_Mention]) -> list[str]:
    """The words with THINGS or THING in the place of each mention."""
    marked = list(words)
    for mention in reversed(mentions):
        marked[mention.start : mention.end] = ["THINGS" if mention.is_plural else "THING"]
    return marked


def _only_about(subject: Subject, text: str, vocabulary: Vocabulary) -> bool:
    """Whether the wording of a template, such as the key "red_square_count", names nothing but the subject's count."""
    words = split_words(re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", text))
    mentions = [mention for mention in _find_mentions(words, vocabulary) if mention.subject == subject]
    return all(_TEMPLATE_WORDS.fullmatch(word) for word in _marked(words, mentions))


def _request(subject: Subject, roles: frozenset[Role], literals: Literals) -> CountRequest | None:
    """None if no reply has all the forms that were asked for."""
    templates = literals.templates | {template for role, template in _WRAPPERS.items() if role in roles}
    if Role.JSON in roles and not templates:
        templates = {json_template("count")}
    if len(templates) > 1:
        return None
    template = next(iter(templates), Template())

    wants_number = bool(roles & {Role.NUMBER, Role.DIGITS, Role.WORDS, Role.SENTENCE})
    conflicts = (
        Role.JSON in roles and not template.before.startswith('{"'),
        Role.DIGITS in roles and Role.WORDS in roles,
        Role.SENTENCE in roles and template != Template(),
        Role.LETTER in roles and (wants_number or not literals.letters),
    )
    if any(conflicts):
        return None
    return CountRequest(
        subject,
        in_words=Role.WORDS in roles or (literals.has_word_options and Role.DIGITS not in roles),
        in_sentence=Role.SENTENCE in roles,
        letters=() if wants_number else tuple(literals.letters),
        template=template,
    )
