"""Reads the points or boxes that a reply lists, and apart from them the number that it states.

    xml         <points x1="12.5" y1="40.0" x2="61.2" y2="8.3" alt="cats">    Molmo, Qwen2.5-VL
    coords      <points coords="1 1 125 400 2 612 083">                       Molmo2
    point_2d    {"point_2d": [x, y], "label": "cat"}                          Qwen
    bbox_2d     {"bbox_2d": [x1, y1, x2, y2], "label": "cat"}                 Qwen
    point       {"point": [y, x], "label": "cat"}                             Gemini
    box_2d      {"box_2d": [y1, x1, y2, x2], "label": "cat"}                  Gemini
    named       {"x": 0.12, "y": 0.4} or {"x_min": 0.1, "y_min": ...}         Moondream
    loc         <loc0204><loc0102><loc0819><loc0921> cat, with y first        PaliGemma
    tokens      <125><400>,<612><83>                                          Rex-Omni
    box list    [[100, 200, 900, 800]] or (100,200),(900,800)                 InternVL, Qwen2-VL
    point list  (0, 3), (2, 7) or [[0, 3], [2, 7]]

The patterns match single places and not whole lists, so a code fence, or JSON that breaks off, does no harm.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from countlens.inference.pointing import Notation
from countlens.scoring.reading import markup, read_answer
from countlens.scoring.reading.labels import Fit, Label

_NUMBER = r"-?\d{1,9}+(?:\.\d{1,20}+)?"
_PAIR = rf"\s*+{_NUMBER}\s*+,\s*+{_NUMBER}\s*+"

_TAG = re.compile(r"<points?\b([^<>]*+)(?:>([^<>]*+)</points?>|>)?")
_TAG_POINT = re.compile(rf"""\bx\d*+=["']?({_NUMBER})["']?[\s,]++y\d*+=["']?({_NUMBER})""")
_TAG_COORDS = re.compile(r'coords="([\d;\s]*+)')
_LOC = re.compile(r"<loc(\d{4})><loc(\d{4})><loc(\d{4})><loc(\d{4})>([^;<\n]*+)")
_TOKENS = re.compile(r"<(\d{1,3})><(\d{1,3})>(?:<(\d{1,3})><(\d{1,3})>)?")
_OBJECT = re.compile(r"\{[^{}]*+\}")
_NUMBER_FIELD = re.compile(rf"""["']?\b(\w++)["']?\s*+:\s*+["']?({_NUMBER})""")
_LABEL_FIELD = re.compile(r"""["'](?:label|name)["']\s*+:\s*+["']([^"']*+)""")
_COUNT_FIELD = re.compile(r"""["'](?:total_?)?(?:count|total|answer|number)["']\s*+:\s*+["']?(\d{1,9})\b(?!\.\d)""")
_TUPLE = re.compile(rf"[\[(]{_PAIR}(?:,{_PAIR})?[\])]")
_CORNERS = re.compile(r"(?<!\),)\((\d{1,4}),(\d{1,4})\),\((\d{1,4}),(\d{1,4})\)(?!,\()")
_EMPTY_LIST = re.compile(r"\[\s*+\]")

_LIST_END = re.compile(r"""\s*+(?:[\]}]|```|</box>)[^\[{(<]*+""")
_FIRST_ITEM = re.compile(r"(?m)^[^\n]{0,40}?\b1(?:[.)]\s|\**:)[^\n]{0,60}\Z")  # As "Cat 1:" in front of the first place
_PUNCTUATION = re.compile(r"""```(?:json|xml)?|</?(?:box|ref)>|[\[\]{}]|["']\w++["']\s*+:""")

_KEYS: tuple[Notation, ...] = ("point_2d", "bbox_2d", "box_2d", "point")
_NAMED = (("x", "y"), ("x_min", "y_min", "x_max", "y_max"), ("xmin", "ymin", "xmax", "ymax"), ("x1", "y1", "x2", "y2"))
_Y_FIRST = ("point", "box_2d", "loc")


class Place(NamedTuple):
    """A point, or a box by its two corners."""

    numbers: tuple[float, ...]  # In the order of the reply
    notation: Notation

    def centre(self, y_first: bool | None = None) -> tuple[float, float]:
        """Its x and y. The order of the numbers is the notation's own, unless it is given."""
        half = len(self.numbers) / 2
        first, second = sum(self.numbers[0::2]) / half, sum(self.numbers[1::2]) / half
        if y_first is None:
            y_first = self.notation in _Y_FIRST
        return (second, first) if y_first else (first, second)


@dataclass(frozen=True)
class Pointing:
    """What a reply says of the things that were asked about."""

    places: tuple[Place, ...]  # Without exact repeats, which come from a loop
    count: int | None  # Their number. None if the list broke off, or if there is none and the reply doesn't say zero.
    stated: int | None  # The number that the reply gives in words or digits
    repeats: int = 0
    broke_off: bool = False  # Whether the token limit ended the list, so that there may be more places


class _Found(NamedTuple):
    place: Place
    kind: str  # What the reply calls the object
    start: int
    end: int


def read_pointing(text: str, label: str | None, cut_off: bool) -> Pointing:
    """The places of `label` in a reply. `cut_off` says that the token limit ended the reply.

    >>> pointing = read_pointing("Coordinates: (0, 3), (2, 7), (2, 7). Answer: 5", "stars", cut_off=False)
    >>> pointing.count, pointing.stated, pointing.repeats
    (2, 5, 1)
    """
    reply = markup.reply(text if isinstance(text, str) else "")
    found = _find(reply)
    if not found:
        stated = read_answer(_PUNCTUATION.sub(" ", reply) if _EMPTY_LIST.search(reply) else text, label, cut_off)
        lists_nothing = stated == 0 or (bool(_EMPTY_LIST.search(reply)) and not cut_off)
        return Pointing((), 0 if lists_nothing else None, stated)

    listed = _of_label(found, Label.of(label or ""))
    places = tuple(dict.fromkeys(listed))
    broke_off = cut_off and not _is_closed(reply, found[-1])
    count = None if broke_off or not places else len(places)
    return Pointing(places, count, _stated(reply, found, label, cut_off), len(listed) - len(places), broke_off)


def _find(reply: str) -> list[_Found]:
    """The places in the first notation that the reply has, from the least ambiguous on."""
    for find in (_in_tags, _in_loc_tokens, _in_number_tokens, _in_objects, _in_corners, _in_tuples):
        if found := list(find(reply)):
            return found
    return []


def _in_tags(reply: str) -> Iterator[_Found]:
    for tag in _TAG.finditer(reply):
        attributes, kind = tag[1], tag[2] or ""
        for pair in _TAG_POINT.findall(attributes):
            yield _Found(_place(pair, "xml"), kind, *tag.span())
        if coords := _TAG_COORDS.search(attributes):
            for of_image in re.split(r"[;\t]", coords[1]):
                numbers = of_image.split()[1:]  # After the image's number, each point has its own, then x and y.
                for pair in zip(numbers[1::3], numbers[2::3], strict=False):
                    yield _Found(_place(pair, "coords"), kind, *tag.span())


def _in_loc_tokens(reply: str) -> Iterator[_Found]:
    for box in _LOC.finditer(reply):
        yield _Found(_place(box.groups()[:4], "loc"), box[5], *box.span())


def _in_number_tokens(reply: str) -> Iterator[_Found]:
    for tokens in _TOKENS.finditer(reply):
        yield _Found(_place([number for number in tokens.groups() if number], "tokens"), "", *tokens.span())


def _in_objects(reply: str) -> Iterator[_Found]:
    for item in _OBJECT.finditer(reply):
        labels = _LABEL_FIELD.findall(item[0])
        kind = labels[0] if len(labels) == 1 else ""
        for place in _places_in_object(item[0]):
            yield _Found(place, kind, *item.span())


def _places_in_object(item: str) -> list[Place]:
    """An object may give both the box and the centre of one thing. Then only one of the two is taken."""
    places = [found.place for found in _in_tuples(item)]
    if not places:
        fields = dict(_NUMBER_FIELD.findall(item))
        complete = [names for names in _NAMED if all(name in fields for name in names)]
        return [_place([fields[name] for name in names], "named") for names in complete[:1]]
    for key in _KEYS:
        n_numbers = 4 if "box" in key else 2
        fitting = [Place(place.numbers, key) for place in places if len(place.numbers) == n_numbers]
        if fitting and re.search(rf"\b{key}\b[\"']?\s*:", item):
            return fitting
    return [place for place in places if place.notation == places[0].notation]


def _in_corners(reply: str) -> Iterator[_Found]:
    """Two pairs with no space in or between them are the corners of a box, if the first is the upper left one."""
    for corners in _CORNERS.finditer(reply):
        place = _place(corners.groups(), "box list")
        left, top, right, bottom = place.numbers
        if left < right and top < bottom:
            yield _Found(place, "", *corners.span())


def _in_tuples(reply: str) -> Iterator[_Found]:
    for match in _TUPLE.finditer(reply):
        numbers = re.findall(_NUMBER, match[0])
        yield _Found(_place(numbers, "box list" if len(numbers) == 4 else "point list"), "", *match.span())


def _place(numbers: Sequence[str], notation: Notation) -> Place:
    return Place(tuple(map(float, numbers)), notation)


def _of_label(found: list[_Found], label: Label) -> list[Place]:
    """Where the reply names several kinds of thing, those that the label names. "Cat 1" and "cat_2" are one kind."""
    kinds = [" ".join(re.sub(r"[\d_]", " ", one.kind).split()) for one in found]
    distinct = set(kinds) - {""}
    if len(distinct) <= 1 or not label.noun:
        return [one.place for one in found]
    wanted = {kind for kind in distinct if label.fit(kind) is Fit.EXACT} | {""}
    return [one.place for one, kind in zip(found, kinds, strict=True) if kind in wanted]


def _is_closed(reply: str, last: _Found) -> bool:
    """Whether the list was finished before the reply was cut off, and no other was begun."""
    rest = reply[last.end :]
    if reply[: last.end].endswith("</points>"):
        return "<" not in rest
    return bool(_LIST_END.fullmatch(rest))


def _stated(reply: str, found: list[_Found], label: str | None, cut_off: bool) -> int | None:
    """The number in what stands before and after the list, or in a field of its JSON."""
    fields = _COUNT_FIELD.findall(reply)
    if len(fields) == 1:
        return int(fields[0])
    before = _FIRST_ITEM.sub("", reply[: found[0].start])
    after = reply[found[-1].end :]
    if cut_off and not _is_closed(reply, found[-1]):
        after = ""  # It is the start of one more place.
    if found[0].place.notation in ("xml", "coords"):  # The tag stands in a sentence, in place of the noun.
        prose = f"{before} {found[0].kind} {after}"
    else:
        prose = f"{before}\n{after}"
    return read_answer(_PUNCTUATION.sub(" ", prose), label, cut_off)
