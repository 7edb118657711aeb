"""Thoughts, answer tags, boxes, JSON and points."""

import json
import re
import unicodedata
from typing import Any

from countlens.scoring.reading.labels import Fit, Label

_THOUGHT = r"(?:think|thinking|thought|reasoning|analysis)"
_THOUGHT_START = re.compile(rf"<{_THOUGHT}>|\[think\]|◁think▷|<\|begin_of_thought\|>|<\|channel\|>analysis")
_THOUGHT_END = re.compile(rf"</{_THOUGHT}>|\[/think\]|◁/think▷|<\|end_of_thought\|>|<\|channel\|>final")
# A model that runs past its turn goes on to ask and answer questions of its own.
_TURN_END = re.compile(r"<\|(?:im_end|endoftext|eot_id|end)\|>|</s>|<end_of_\w+>|<eos>|\n(?:question|q|user|human):")
_ANSWER = r"(?:answer|final_answer|conclusion|count)"
_TAGS = (
    re.compile(rf"<{_ANSWER}>((?:[^<]|<(?!/?{_ANSWER}>))*+)(</)?"),
    re.compile(r"<\|begin_of_box\|>([^<]*+)(<\|end_of_box)?"),
    re.compile(r"\\(?:boxed|fbox) ?\{((?:[^{}]|\{(?:[^{}]|\{[^{}]{0,99}\}){0,99}\}){0,200}+)(\})?"),
)
# "@" goes because `mentions` uses it to mark a place.
_PLAIN = str.maketrans("\N{RIGHT SINGLE QUOTATION MARK}\N{EN DASH}\N{MINUS SIGN}@", "'-- ")
_POINTS = re.compile(r"<points?\b([^<>]*+)(>)?")
_JSON_START = re.compile(r'(?:\[\s*+)?\{\s*+"|\[\s*+\[')
_PLACE_KEY = re.compile(r"b?box(?:_2d)?|point(?:_2d)?|bounding_box|x")
_COUNT_KEYS = ("answer", "total", r"count(?!r)|\bnum|quantity|result|^n$")


def reply(text: str) -> str:
    """The model's first turn after its thoughts, in plain lower case. Empty if it never stopped thinking."""
    text = unicodedata.normalize("NFKC", text).lower().translate(_PLAIN)
    *thoughts, text = _THOUGHT_END.split(text.replace("\r\n", "\n").strip())
    if thoughts and not _TURN_END.sub("", text).strip():  # Some models close the thought after the answer tag.
        return thoughts[-1] if "</answer>" in thoughts[-1] else ""
    if _THOUGHT_START.search(text) and "</answer>" not in text:
        return ""
    return _TURN_END.split(text.strip(), maxsplit=1)[0]


def marked_answer(text: str) -> tuple[str, bool]:
    """What the last answer tag or box holds, or else all of the text; and whether such a mark was closed."""
    closed = False
    for tag in _TAGS:
        if marks := [(inside, end) for inside, end in tag.findall(text) if inside.strip() or not end]:
            text, end = marks[-1]
            closed = closed or bool(end)
            if not closed and tag is not _TAGS[0]:  # "\boxed{1" may have been on its way to 12.
                return "", False
    return text, closed


def unpack(text: str, label: Label) -> tuple[str, int | None]:
    """The text as prose, and the number of things that it points at."""
    if tags := _POINTS.findall(text):
        if not all(end for _, end in tags):
            return "", None
        named = [attributes for attributes, _ in tags if label.named_in(attributes)]
        points = sum(map(_count_points, named or [attributes for attributes, _ in tags]))
        return _POINTS.sub(" ", text), points or None
    if start := _JSON_START.search(text):
        try:
            data, end = json.JSONDecoder().raw_decode(text, start.start())
            found = _from_json(data, label)
        except (ValueError, RecursionError):
            return text[: start.start()], None
        if isinstance(found, str):
            return found, None
        return f"{text[: start.start()]}\n{text[end:]}", found
    return text, None


def _count_points(attributes: str) -> int:
    if coords := re.search(r'coords="([\d ]*+)"', attributes):  # Molmo 2: the image's index, then index, x and y.
        return len(coords[1].split()) // 3
    return len(re.findall(r"\bx\d*+=", attributes))


def _from_json(data: Any, label: Label) -> str | int | None:
    """An answer as text, or the length of a list of places."""
    if isinstance(data, dict):
        if any(map(_PLACE_KEY.fullmatch, data)) and not any(re.search(_COUNT_KEYS[-1], key) for key in data):
            return _count_places([data], label)
        names = {key: key.replace("_", " ") for key in data}
        choices = [[key for key in data if re.search(pattern, names[key])] for pattern in _COUNT_KEYS]
        choices.insert(1, [k for k in data if label.fit(names[k]) is Fit.EXACT and isinstance(data[k], int | float)])
        choices += [[key for key in data if label.named_in(names[key])], list(data)]
        return next((_from_json(data[keys[0]], label) for keys in choices if len(keys) == 1), None)
    if not isinstance(data, list):
        return "" if data is None else str(data)
    if all(_is_place(item) for item in data):
        return _count_places(data, label)
    named = [item for item in data if label.named_in(str(item))] or data
    return _from_json(named[0], label) if len(named) == 1 else None


def _is_place(item: Any) -> bool:
    if isinstance(item, dict):
        return any(map(_PLACE_KEY.fullmatch, item))
    return isinstance(item, list) and len(item) in (2, 4) and all(isinstance(x, int | float) for x in item)


def _count_places(items: list[Any], label: Label) -> int | None:
    """Among several kinds of thing, only those that the label names."""
    kinds = [re.sub(r"[\d_]", " ", str(item.get("label", ""))) if isinstance(item, dict) else "" for item in items]
    if len(set(kinds)) <= 1 or not label.noun:
        return len(items)
    return sum(label.fit(kind) is Fit.EXACT for kind in kinds) or None
