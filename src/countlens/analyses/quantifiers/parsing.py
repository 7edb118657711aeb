"""Reading ratings and multiple-choice answers. An answer that can be read two ways is left unparsed."""

import re
from collections.abc import Sequence

from countlens.scoring.parsing import parse_count

_NUMBER = r"\d+(?:[.,]\d+)*"
_SCALE = re.compile(
    r"(?<![\d.])(?P<low>[01])(?: ?\([^)]*\))? ?(?:-|to|and) ?(?P<top>100|10|5)\b(?: ?\([^)]*\))?(?: scale)?"
)
_ANCHOR = re.compile(r"\b(?:0|100) (?:being|means|meaning)\b|\b(?:where|and) (?:0|100) is\b")
_SPAN = re.compile(rf"{_NUMBER}%? ?(?:-|to|or|and) ?{_NUMBER}")
_RATING = re.compile(
    rf"(?<![\w.,])(?P<sign>-?)(?P<value>{_NUMBER})(?: ?(?:/|out of) ?(?P<top>\d+))?(?P<word> ?[a-z]+)?"
)
# Any other word after a number is taken for a noun: "12 pills" is a count.
_AFTER_RATING = {"", "percent", "points", "because", "as", "since", "is", "for", "on"}
_BEFORE_COUNT = re.compile(r"\b(?:there is|are|shows?|contains?|has|see|count|number of) (?:\w+ ){0,6}$")
_NUMBER_WORDS = re.compile(r"zero|ten|[a-z]+ty(?:[- ]five)?|(?:one |a )?hundred")

_QUANTIFIER = r"(a few|few|some(?! of)|many(?! of)|a lot)\b"
_LEAD = r"(?:(?:the )?(?:correct |best )?answer(?: is)?:? ?)?(?:there (?:are|is) )?"
_LETTER = re.compile(
    r"(?<![\w'&-])(?:"
    r"[B-F](?![\w'&-])"
    r"|A(?= ?(?:$|[\n.,:;)\]/@])| - | (?:is|or|and|because|There)\b)"  # Otherwise it is the article.
    r"|(?<=[Oo]ption )A\b|[a-f](?=\))|^[b-f](?=\.|$)|(?<=: )[b-f](?=\.?$)"
    r")"
)


def parse_rating(raw: str) -> float | None:
    """A rating on 0-100. One that names its own scale, such as 8/10, is converted."""
    text = _plain(raw).lower().replace("\N{EN DASH}", "-").replace("\N{MINUS SIGN}", "-")
    if _NUMBER_WORDS.fullmatch(text.rstrip(".")):
        return parse_count(text)
    scale = _SCALE.search(text)
    text = _ANCHOR.sub(";", _SCALE.sub(";", text))
    if _SPAN.search(text) or re.match(r"1[.)]\s+\w", text):  # The latter opens a numbered list.
        return None
    values = set()
    for found in _RATING.finditer(text):
        counted = _BEFORE_COUNT.search(text[: found.start()])
        if counted or not (found["top"] or (found["word"] or "").strip() in _AFTER_RATING):
            continue
        if found["sign"] or not re.fullmatch(r"\d+(?:\.\d+)?", found["value"]):
            return None
        value, top = float(found["value"]), float(found["top"] or (scale["top"] if scale else 100))
        # 0.85 is more likely a rating on 0-1 than one near zero.
        if top not in (1, 5, 10, 100) or value > top or (top == 100 and 0 < value < 1):
            return None
        values.add(value * 100 / top)
    return values.pop() if len(values) == 1 else None


def parse_choice(raw: str, options: Sequence[str], statements: Sequence[str]) -> str | None:
    """The one of `options` (lettered from A) that the answer gives by letter, statement or quantifier."""
    text = _plain(raw)
    named = set()
    for option, statement in zip(options, statements, strict=True):
        # Taken out, so that a noun such as "vitamin C pills" offers no letter.
        text, quoted = re.subn(re.escape(_plain(statement).rstrip(".")), "@", text, flags=re.IGNORECASE)
        if quoted:
            named.add(option)
    letters = list(_LETTER.finditer(text))
    for letter in letters:
        position = ord(letter[0].upper()) - ord("A")
        if position >= len(options):
            return None
        named.add(options[position])
    rest = (text[letters[0].end() :] if letters else text).lower().strip(" .:)]-\n")
    if opening := re.match(_LEAD + _QUANTIFIER, rest):
        words = [opening[1]] if letters else re.findall(rf"\b{_QUANTIFIER}", rest)
        named.update("a lot of" if word == "a lot" else word for word in words)
    elif len(rest.split()) >= 3:  # A statement that the token limit cut short.
        begun = [o for o, s in zip(options, statements, strict=True) if s.lower().startswith(f"{rest} ")]
        named.update(begun if len(begun) == 1 else [])
    return named.pop() if len(named) == 1 and named <= set(options) else None


def _plain(raw: str) -> str:
    return re.sub(r"[^\S\n]+", " ", re.sub(r'[*`"]', "", raw)).strip()
