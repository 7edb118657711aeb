"""Takes out of a question what must be read letter by letter: its options or range, and any template for the reply.

Each leaves a word in capitals in its place, so that the grammar can check the words around it.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from string import ascii_uppercase

from countlens.models.counter.replies import Template, number_word
from countlens.models.counter.vocabulary import split_words

_VALUES = {number_word(count): count for count in range(101)} | {"none": 0}
_NUMBER = rf"(?:[0-9]{{1,6}}|{'|'.join(sorted(_VALUES, key=len, reverse=True))})\b"

_LETTERED_OPTION = rf"(?<!\w)[(\[]?([a-z])(?:[)\]][.:]?|[.:]| ?[=-])\s{{0,3}}({_NUMBER})"
_LETTERED_OPTIONS = rf"{_LETTERED_OPTION}(?:[\s,;.|/*-]{{1,8}}(?:or )?{_LETTERED_OPTION})+"
_LISTED = rf"""["']?{_NUMBER}["']?"""
_SLASHED = r"\b[0-9]{1,6}(?: ?/ ?[0-9]{1,6}\b){2,}"  # Three at least, since "6/2" is a division
_SPACED = r"\b[0-9]{1,6}(?: [0-9]{1,2}\b){2,}"  # Likewise, since "1 000" is one number
_BETWEEN_OPTIONS = r"(?:,? or |\s?[,;|]\s{0,3}|\n{1,2}(?:[-*\u2022] ?)?)"
_LIST = rf"(?<![\w.]){_LISTED}(?:{_BETWEEN_OPTIONS}{_LISTED})+(?:,? and {_LISTED})?"
_OPTIONS = rf"{_LIST}|\[{_LISTED}\]|{_SLASHED}|{_SPACED}"
_BRACKETED = rf"[<(\[{{]{_NUMBER}[>)\]}}]"
_BRACKETED_OPTIONS = rf"{_BRACKETED}(?:(?:{_BETWEEN_OPTIONS}| )?{_BRACKETED})+"
_UP_TO = r"(?: ?(?:-|\.\.\.?|~) ?| to | through |(?(between) and |(?!)))"  # "And" only after "between"
_RANGE = rf"\b(?:(?P<between>between )|from )?(?P<low>[0-9]{{1,6}}){_UP_TO}(?P<high>[0-9]{{1,6}})\b"
_UNANNOUNCED = "".join(f"(?<!{lead} )" for lead in ("from", "of", "among", "range", "options:", "choices:", "answers:"))
_POINT_OR_BOX = rf"{_UNANNOUNCED}[(\[](?=[0-9, ]*(?:[3-9][0-9]|[0-9]{{3}}))[0-9]+, ?[0-9]+(?:(?:, ?[0-9]+){{2}})?[)\]]"

_SLOT_NAME = r"(?:(?:your|the)[ _])?(?:final[ _])?(?:number|count|integer|int|answer|value|num|digits?|total|n|x)"
_NAMED_SLOT = rf"(?:<{_SLOT_NAME}>|\[{_SLOT_NAME}\]|\{{{_SLOT_NAME}\}}|\b(?-i:[NXnx]|NUMBER)\b)"
_SLOT = rf"(?:{_NAMED_SLOT}|_{{1,9}}(?!\w)|\.\.\.|#(?! of))"
_FILLING = rf" ?(?:{_SLOT}|{_SLOT_NAME}(?: here)?|[0-9]{{1,3}})? ?"
"""What stands for the number between brackets or tags: a slot, an example, or nothing."""
_EXAMPLE_LEADS = ("e.g.", "like", "as", "this", "example", "format")
_AS_AN_EXAMPLE = "|".join(rf"(?<={re.escape(lead)}{mark} )" for lead in _EXAMPLE_LEADS for mark in ("", ",", ":"))
_HEADING = r"(?:final answer|answer|count|total|result|number)"
_KEY = r"""["'`](?P<key>\w[\w -]{0,60})["'`]"""


@dataclass
class Literals:
    """A question's words, and what was taken out of them."""

    words: list[str] = field(default_factory=list)
    letters: list[tuple[str, int]] = field(default_factory=list)
    has_word_options: bool = False
    templates: set[Template] = field(default_factory=set)
    free_texts: list[str] = field(default_factory=list)
    """The wording that the asker chose for a template. It could ask for something else, as the key "color" does."""


def find_literals(question: str) -> Literals:
    literals = Literals()
    _scan(question, _RULES, literals)
    return literals


def json_template(key: str) -> Template:
    return Template(f'{{"{key}": ', "}", is_json=True)


Reader = Callable[[re.Match[str], Literals], str]
"""Records a match, and returns the word that takes its place."""
Rule = tuple[re.Pattern[str], Reader]


def _scan(text: str, rules: list[Rule], literals: Literals) -> None:
    """Apply the first rule, and the other rules to the text between its matches."""
    if not rules:
        literals.words += split_words(text.replace("\n", " ; "))
        return
    (pattern, read), *later_rules = rules
    position = 0
    for match in pattern.finditer(text):
        _scan(text[position : match.start()], later_rules, literals)
        literals.words.append(read(match, literals))
        position = match.end()
    _scan(text[position:], later_rules, literals)


def _lettered_options(match: re.Match[str], literals: Literals) -> str:
    for letter, number in re.findall(_LETTERED_OPTION, match[0], re.IGNORECASE | re.ASCII):
        count = int(number) if number.isdigit() else _VALUES[number.lower()]
        literals.letters.append((letter, count))
    letters = "".join(letter for letter, _ in literals.letters)
    return "OPTIONS" if ascii_uppercase.startswith(letters.upper()) else "UNKNOWN"


def _options(match: re.Match[str], literals: Literals) -> str:
    literals.has_word_options = not any(character.isdigit() for character in match[0])
    return "OPTIONS"


def _range(match: re.Match[str], _literals: Literals) -> str:
    return "RANGE" if int(match["low"]) < int(match["high"]) else "UNKNOWN"


def _json(match: re.Match[str], literals: Literals) -> str:
    literals.free_texts.append(match["key"])
    if match.groupdict().get("quote"):
        literals.templates.add(Template(f'{{"{match["key"]}": "', '"}'))
    else:
        literals.templates.add(json_template(match["key"]))
    return "TEMPLATE"


def _json_key(match: re.Match[str], literals: Literals) -> str:
    _json(match, literals)
    return "KEY"


def _template(match: re.Match[str], literals: Literals) -> str:
    literals.templates.add(Template(match["before"], match["after"]))
    return "TEMPLATE"


def _worded_template(match: re.Match[str], literals: Literals) -> str:
    literals.free_texts.append(f"{match['before']} {match['after']}")
    return _template(match, literals)


def _heading(match: re.Match[str], literals: Literals) -> str:
    literals.templates.add(Template(match["heading"] + " "))
    return "TEMPLATE"


def _tags(match: re.Match[str], literals: Literals) -> str:
    literals.templates.add(Template(f"<{match['tag']}>", f"</{match['tag']}>"))
    return "TEMPLATE"


def _rule(pattern: str, read: Reader) -> Rule:
    return re.compile(pattern, re.IGNORECASE | re.ASCII), read


_RULES = [
    # {"count": N}
    _rule(rf"""\{{\s{{0,9}}{_KEY} ?: ?(?P<quote>["']?){_FILLING}(?P=quote)\s{{0,9}}\}}""", _json),
    # key "count", and "count" key
    _rule(rf"\b(?:key|field|property)(?: is| named| called|:|,)? {_KEY}", _json_key),
    _rule(rf"{_KEY} (?:as (?:the|its) )?(?:key|field|property)\b", _json_key),
    _rule(r"\b(?:key|field)(?: named| called|:)? (?P<key>count|answer|total|number|n)\b", _json_key),
    # <answer>N</answer>, and <answer> tags
    _rule(rf"<(?P<tag>answer|final_answer|count)>(?:(?:{_FILLING}| and )</(?P=tag)>|(?= tags?\b))", _tags),
    # \boxed{N}
    _rule(rf"\$?(?P<before>\\boxed\{{){_FILLING}(?P<after>\}})\$?", _template),
    # "Answer: N", and "Answer:" in quotes
    _rule(rf"\b(?P<heading>{_HEADING}(?::| ?=)|the (?:final )?answer is:?) ?{_NAMED_SLOT}(?!\w)", _heading),
    _rule(rf"""["'`](?P<heading>{_HEADING}:) ?["'`]""", _heading),
    # {N}, [[N]] and **N**
    _rule(r"(?P<before>\{)(?:n|x|number|count|answer|[0-9]{1,3})(?P<after>\})", _template),
    _rule(rf"(?P<before>\[\[){_FILLING}(?P<after>\]\])", _template),
    _rule(r"(?P<before>\*\*)[nx](?P<after>\*\*)", _template),
    # "There are N cells."
    _rule(
        rf"""(?<!\w)(["'`])(?P<before>(?:\w[\w :=-]{{0,60}}?)?){_SLOT}(?P<after>[\w .-]{{0,60}})\1""", _worded_template
    ),
    _rule(_LETTERED_OPTIONS, _lettered_options),
    _rule(_BRACKETED_OPTIONS, _options),
    # like [N], as (N) and e.g. <3>
    _rule(rf"(?:{_AS_AN_EXAMPLE})(?P<before>[(\[]|<(?=[0-9]))(?:n|x|number|[0-9]{{1,3}})(?P<after>[)\]>])", _template),
    # Two or four numbers in brackets, with one of 30 or more, may be pixels unless they are announced as options.
    _rule(_POINT_OR_BOX, lambda _match, _literals: "UNKNOWN"),
    _rule(_OPTIONS, _options),
    _rule(_RANGE, _range),
]
