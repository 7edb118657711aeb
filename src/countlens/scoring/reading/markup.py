"""Finds the part of a model's output that is its answer: after its thoughts, and inside any answer tag or box."""

import re
import unicodedata
from typing import NamedTuple

from countlens.scoring.reading.echoes import without_prompt

_THOUGHT = r"(?:think|thinking|thought|reasoning|analysis)"
_THOUGHT_START = re.compile(rf"<{_THOUGHT}>|\[think\]|◁think▷|<\|begin_of_thought\|>|<\|channel\|>analysis")
_THOUGHT_END = re.compile(rf"</{_THOUGHT}>|\[/think\]|◁/think▷|<\|end_of_thought\|>|<\|channel\|>final")
# A model that runs past its turn goes on to ask and answer questions of its own.
_TURN_END = re.compile(r"<\|(?:im_end|endoftext|eot_id|end)\|>|</s>|<end_of_\w+>|<eos>|\n(?:question|q|user|human):")

# Each mark captures its content, and then its closing, which an unfinished answer lacks.
_TAG_NAME = r"(?:answer|final_answer|conclusion|count)"
_ANSWER_TAG = re.compile(rf"<{_TAG_NAME}>((?:[^<]|<(?!/?{_TAG_NAME}>))*+)(</)?")
_TOKEN_BOX = re.compile(r"<\|begin_of_box\|>([^<]*+)(<\|end_of_box)?")
_LATEX_BOX = re.compile(r"\\(?:boxed|fbox) ?\{((?:[^{}]|\{(?:[^{}]|\{[^{}]{0,99}\}){0,99}\}){0,200}+)(\})?")

_BRACKETED_NUMBER = re.compile(r"\A[<[(]{1,2}(\d{1,6})[>\])]{1,2}\.?\s*\Z")  # As the whole reply
_THOUSANDS_SPACE = re.compile(r"(?<=\d)[\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}](?=\d{3}\b)")
# "@" becomes a space because `numerals` uses it to mark a place.
_PLAIN_CHARACTERS = str.maketrans("\N{RIGHT SINGLE QUOTATION MARK}\N{EN DASH}\N{MINUS SIGN}@", "'-- ")


class MarkedAnswer(NamedTuple):
    text: str
    closed: bool
    """The text stood in a tag or box that was closed, so it is complete even if the output was cut off later."""


def reply(output: str) -> str:
    """The model's first turn after its thoughts, in plain lower case. Empty if it never stopped thinking."""
    output = _THOUSANDS_SPACE.sub("", output)
    plain = unicodedata.normalize("NFKC", output).lower().translate(_PLAIN_CHARACTERS)
    plain = without_prompt(plain.replace("\r\n", "\n").strip()).strip()
    *thoughts, text = _THOUGHT_END.split(plain)

    if thoughts and not _TURN_END.sub("", text).strip():  # Some models close the thought after the answer tag.
        return thoughts[-1] if "</answer>" in thoughts[-1] else ""
    if _THOUGHT_START.search(text) and "</answer>" not in text:
        return ""
    turn = _TURN_END.split(text.strip(), maxsplit=1)[0]
    return _BRACKETED_NUMBER.sub(r"\1", turn)


def marked_answer(text: str) -> MarkedAnswer:
    """What the last answer tag or box holds, or else all of the text. A box may lie inside a tag."""
    closed = False
    for mark in (_ANSWER_TAG, _TOKEN_BOX, _LATEX_BOX):
        found = [(content, closing) for content, closing in mark.findall(text) if content.strip() or not closing]
        if not found:
            continue
        text, closing = found[-1]
        closed = closed or bool(closing)
        if not closed and mark is not _ANSWER_TAG:  # "\boxed{1" may have been on its way to 12.
            return MarkedAnswer("", closed=False)
    return MarkedAnswer(text, closed)
