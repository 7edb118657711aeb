"""The numbers in prose that could be counts, each with what its wording says about it."""

import re
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from countlens.scoring.parsing import NUMBER_DIGITS, NUMBER_WORDS, number_value
from countlens.scoring.reading.labels import Fit, Label
from countlens.scoring.reading.prose import Sentence

_REACH = 160
_IMPLIED = {"no": 0, "any": 0, "another": 1, "single": 1, "dozen": 12}
_VALUES = _IMPLIED | {"once": 1, "twice": 2}
_NUMBER = re.compile(
    rf"(?<![a-z\d])(?<!\s\.){NUMBER_DIGITS}|"
    rf"\b(?:{NUMBER_WORDS}|(?:once|twice|another|any|no(?= [a-z])|(?<=\ba )(?:single|dozen))\b)"
)
_CLAUSE_END = re.compile(
    r"[;:()!?—]|\.(?!\d)| - |(?<=\}) (?=\w+[=:])|,(?! [a-z]{1,12}(?:ful|ed|ing) [a-z]+s\b)|\b(?:and|but|so)\b"
)

# In these patterns "@" stands for the number itself: see `_around`.
_NO_COUNT = re.compile(
    r"(?:#|\d[:/]|[a-z]-|n't |\b[xy] ?[=≈] ?|\b(?:after|if \w+) add\w* |\b(?:step|number|numbered|labell?ed|marked|"
    r"reads|says|not|out of|(?:of|from) the|instead of|rather than|e\.g\.,?|aged?|(?:row|column|group)s of|"
    r"(?:remov\w+|subtract\w+|tak\w+ away)(?: the| all| these| those)?) \{?)@|"
    r"^(?!only|just|exactly|about)[a-z]+ @(?::| is\b)|"
    r"\b(?:row|column|image|figure|line|option|level|shelf|object) @(?:$|[:,.)]| (?:[-(]|has|is|cont|shows|and))|"
    r"@(?:[a-z%°]|-[a-z]|[:/]\d|'s| (?:%|(?:pixels?|px|cm|mm|inch(?:es)?|degrees?|percent|years?|o'clock|[ap]m)\b))"
)
_NOT_THE_THING = r"@ (?:other|more|further|additional|information|(?:image|picture|photo)\b)"
_NO_COUNT_AS = {
    "one": re.compile(
        r"\b(?:each|every|this|that|which|any|by|(?:the|an?|another)(?: [a-z]+)?) @|"
        r"@ (?:by one|another|at a time|can|could|might|would|must|side|hand)\b"
    ),
    "no": re.compile(rf"{_NOT_THE_THING}|@ (?:longer|way|need|doubt|clear|exact|wait|ability|access|idea)"),
    "any": re.compile(rf"{_NOT_THE_THING}|^(?!.*(?:n't|not\b))"),
    "none": re.compile(r"@ of the (?:above|options|choices)"),
    "no one": re.compile(r"@ (?:else|can|could|knows)"),
    "once": re.compile(r"(?<!only )(?<!just )(?<!exactly )(?<!intersect )(?<!other )@"),
    "another": re.compile(r"one @|@ (?:look|way|angle)"),
}
_OPERATOR = r"(?:[+\N{MULTIPLICATION SIGN}÷]|(?<![a-z])(?:x|times|cdot|plus|minus|multiplied by))"
_OPERAND = re.compile(
    rf"\d.{{0,25}}{_OPERATOR} ?[({{]?@(?! more)|@(?:\+\d|[a-z ]{{0,20}} {_OPERATOR} ?\(?\d|[a-z ]{{0,20}} \+$)"
)
_RANGE = re.compile(
    r" ?[-~] ?|,? (?:(?:up )?to|or|(?:or )?(?:maybe|possibly|perhaps)) | [a-z]+,? or (?:maybe |possibly )?"
)
_BOUND = re.compile(
    r"(?:\b(?:at least|at most|(?:more|less|fewer) than|over(?: a)?|(?<!adds )(?<!add )(?<!ing )up to|between) |"
    r"[<≥≤] ?|^>|(?<![\w ])-|: -)@|@(?:\+| or (?:more|fewer|less)| (?:thousand|million|and a half))"
)

_STATED = (
    r"\b(?:there(?: are| is|'s| appears? to be)|(?:i|we) (?:can )?(?:see|count)|we have|image [a-z]+s|"
    r"(?:it|that)(?:'s| is)) (?:\w+ly |about )?"
)
_ANSWER = re.compile(
    rf"\b(?:answer|final (?:count|result|total))\b[^,;]{{0,60}}(?:\bis|\bbe|[:=])[ :'{{[(]*(?:{_STATED})?$|\banswer $"
)
_TOTAL = re.compile(
    r"\b(?:total(?:s|l?ing)?\b|in all\b|altogether|sum\b|"
    r"(?:(?:leav|mak|giv)(?:es|ing)|left with|result\w+ in|there will be|"
    r"(?:adds? up|comes|count) to)(?: us| it| with)* $|"
    r"(?:count|(?:actual|correct) number|number of [^,;]{1,80})(?: is|:| =) $)"
)
_TOTAL_AFTER = re.compile(
    r"\b(?:in total|in all|altogether|total\b(?! (?:of|is|to|number|count))|remain(?:ing|s?(?:$| in | after)))|"
    r"(?:s|are|is) left\b"
)
_CONCLUSION = re.compile(
    r"\b(?:so(?! far)|therefore|thus|hence|overall|in (?:conclusion|summary)|counting (?:them|these|all)|"
    r"(?:after|if \w+) (?:remov|subtract|add)\w*|remaining \w+(?=:)|\w+s left(?=:))\b|"
    r"\bthat(?:'s| is) $|, for $|\b(?:intersect|cross|touch)(?: each other)?(?: at)?(?: \w+ly)? $"
)
CORRECTION = re.compile(
    r"\b(?:wait\b|actually|correction|i mean|recount|on closer|second look|make that|"
    r"(?:look|count)\w* (?:again|close))|\b(?:no|sorry), $"
)
_LOCAL = re.compile(
    r"\b(?:(?:the|top|bottom|far)[ -](?:left|right)|(?:left|right) side|(?:the|on) (?:top|bottom|middle|cent(?:er|re)|"
    r"front|back)|(?:fore|back)ground|(?<!\ba )(?<!single )(?<!tal )(?:row|column)(?![:=])|"
    r"each|per|so far|upper|lower)\b|(?<!s )\b(?:left|right|top|bottom|middle|row|column)(?: \d+)?: $"
)
_SUBJECT = re.compile(r"(?:number of ([^,;]+?) (?:is|are|=)|(?:number of )?([a-z ]+)'?[:=]) ?\{?$")


class Rank(IntEnum):
    PART = 0
    """An item of a list, "two of them" or "two more"."""
    PLAIN = 1
    CONCLUSION = 2
    ANSWER = 3


class Mention(NamedTuple):
    word: str
    value: int | None
    """None for a range, a bound or a fraction."""
    sentence: int
    before: str
    """Its sentence, from the number before it."""
    after: str
    """The rest of its clause."""
    fit: Fit
    local: bool
    """It holds for one place, such as the top row."""
    narrowed: bool
    rank: Rank = Rank.PLAIN

    @property
    def whole(self) -> bool:
        """As in "There are 7 apples in the image"."""
        return self.stated and self.rank > Rank.PART and not self.local and not self.narrowed

    @property
    def implied(self) -> bool:
        return self.word in _IMPLIED

    @property
    def extra(self) -> bool:
        return self.word == "another" or bool(re.match(r" (?:more|others?|additional)\b", self.after))

    @property
    def share(self) -> bool:
        return bool(re.match(r" of (?:the|which|whom)", self.after))

    @property
    def described(self) -> bool:
        """As in "one is asleep"."""
        return bool(re.match(r" (?:is|are|has|have)\b", self.after))

    @property
    def stated(self) -> bool:
        """As in "there are 3"."""
        return bool(re.search(rf"{_STATED}$", self.before))


def mentions(sentences: list[Sentence], label: Label) -> Iterator[Mention]:
    for index, (text, listed) in enumerate(sentences):
        if "other" in label.qualities or " same " in text:  # "Two other things have the same size" adds to nothing.
            text = re.sub(r"(?<!each) other ", " ", text)
        numbers = [number for number in _NUMBER.finditer(text) if not _is_no_count(number)]
        edges = [0, *(edge for number in numbers for edge in number.span()), len(text)]
        gaps = [text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]
        for position, number in enumerate(numbers):
            if _OPERAND.search(_around(number)):
                continue
            before, rest = gaps[position][-_REACH:], gaps[position + 1][:_REACH]
            between = [before] * (position > 0) + [rest] * (number is not numbers[-1])
            vague = any(map(_RANGE.fullmatch, between)) or _BOUND.search(_around(number))
            after = _CLAUSE_END.split(rest, maxsplit=1)[0]
            # The start of the gap is still the clause of the number before.
            own = " ".join(_CLAUSE_END.split(before[:-2])[1:]) + before[-2:] if position else before
            subject = None if position and after.strip() else _SUBJECT.search(before)
            fit = label.fit(after, (subject[1] or subject[2]) if subject else "")
            local = bool(_LOCAL.search(own) or _LOCAL.search(after))
            value = None if vague else _value(number)
            mention = Mention(number[0], value, index, before, after, fit, local, label.narrowed_by(after))
            yield mention._replace(rank=_rank(mention, listed, follows=position > 0))


def _around(number: re.Match[str]) -> str:
    text = number.string
    return f"{text[max(number.start() - 30, 0) : number.start()]}@{text[number.end() : number.end() + 30]}"


def _is_no_count(number: re.Match[str]) -> bool:
    special = _NO_COUNT_AS.get(number[0])
    patterns = [special] if number[0] == "any" else [_NO_COUNT, special]
    return any(pattern and pattern.search(_around(number)) for pattern in patterns)


def _value(number: re.Match[str]) -> int | None:
    value = _VALUES[number[0]] if number[0] in _VALUES else number_value(number[0])
    if value and "@ dozen" in _around(number):
        return 12 * value
    return 6 if value == 12 and "half a @" in _around(number) else value


def _rank(mention: Mention, listed: bool, follows: bool) -> Rank:
    before, after = mention.before, mention.after
    if _ANSWER.search(before) or (before.endswith("{") and after.startswith("}")):
        return Rank.ANSWER
    if mention.extra or mention.share:
        return Rank.PART
    lead = _TOTAL_AFTER.sub("", before, count=1) if follows and not _CLAUSE_END.match(before.lstrip()) else before
    result = follows and re.search(r"^[^,;]*(?:=|\bequals?(?: to)?) ?$", before)
    if _TOTAL_AFTER.search(after) or (not mention.local and (result or _TOTAL.search(lead))):
        return Rank.CONCLUSION
    if listed:
        return Rank.PART
    concluded = _CONCLUSION.search(lead) or CORRECTION.search(before)
    return Rank.CONCLUSION if concluded and not mention.local and not mention.described else Rank.PLAIN
