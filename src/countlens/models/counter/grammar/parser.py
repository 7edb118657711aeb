"""Divides a question into the phrases of the grammar, with no word left over."""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from countlens.models.counter.grammar import asking, forms, image, talk
from countlens.models.counter.grammar.notation import Role, compiled

_PHRASES = [*talk.PHRASES, *asking.PHRASES, *forms.PHRASES]
"""Where two fit the same words, the later one counts."""
_LONGEST_PHRASE = 30  # In words

_HEADINGS = "hint|note|tip|important|instructions?|question|query|problem|task|prompt|constraints?|rules?|requirements?"
_SPELLINGS = {
    r"< image(?: [0-9])? > ": ". ",
    rf"(?:^|(?<=[.?!;#*(] ))(?:{_HEADINGS}) (?:[0-9]+ )?: ": ". ",
    r"(?:^|(?<=; ))(?:q ?)?[0-9]{1,2} [.):] (?=[a-z])|^q[0-9]+ ": ". ",  # A question's own number
    r"(?:context|unit) : (?:n / a|none) |(?:< |\[ )(?:img|image) (?:> |\] )": ". ",
    r"< (number|integer) > ": r"\1 ",
    r"(?:no \.|#|nr \.|nr) of ": "number of ",
    r"e \. g (?:\. )?": ", for example ",
    r"i \. e (?:\. )?": ", ",
    r"let ' s ": "let us ",
    r"(?:can ' t|cannot) ": "can not ",
    r"(do|are|is)(?:n ' t|nt) ": r"\1 not ",
    r"' s ": "is ",
    r"(what|that|there)s ": r"\1 is ",
    r"' re |r ": "are ",
    r"u ": "you ",
    r"(?:' )?em ": "them ",
    r"i just ": "i ",
    r"- > ": ", ",
    r"gimme ": "give me ",
    r"wanna ": "want to ",
    r"' ll ": "will ",
    r"(?:i ' m|im) ": "i am ",
    r"' d ": "would ",
    r"' ve ": "have ",
    r"(?:^|(?<=[.?!;] ))(?:i|we) (?:count|am counting|are counting) (?=the |THINGS )": "regarding ",  # No request yet
    r"""(["'`]) (THINGS?|TEMPLATE|OPTIONS|[0-9]+|zero) (?:\. )?\1 """: r"\2 ",
    r"[\[{] OPTIONS [\]}] ": ", OPTIONS ",
    r"(?:` ){3}(?:json )?": ", ",
    r"[1-9][0-9]* ": "NUMBER ",
    r"[?!;] ": ". ",
    r"[:()\[\]*=#\U0001f642\U0001f60a\U0001f64f\U0001f914\u2022-] ": ", ",  # With four harmless emoji
    r"& ": "and ",
    r"_+ ": "BLANK ",
}
"""From what people write to the grammar's words, in this order. A full stop ends a sentence, and a comma a clause."""
_CONJUNCTIONS = ("and", "then", "but", "so")


class _Word(NamedTuple):
    text: str
    opens_clause: bool


class _State(NamedTuple):
    """How many words have been read, and what their phrases did."""

    position: int
    roles: frozenset[Role]


def read_roles(words: Sequence[str]) -> frozenset[Role] | None:
    """What the phrases of a question do. None unless they cover all its words and ask for the subject's number."""
    text = _respelt(words)
    if compiled(asking.LOOKALIKES).search(text):
        return None
    question = _essential_words(text)
    pending = [_State(0, frozenset())]
    seen = set(pending)
    while pending:
        state = pending.pop()
        if state.position == len(question) and state.roles & {Role.ASKS, Role.ASKS_BACK}:
            return state.roles
        for following in _next_states(state, question):
            if following not in seen:
                seen.add(following)
                pending.append(following)
    return None


def _respelt(words: Sequence[str]) -> str:
    """In the grammar's spelling, with a space after each word."""
    text = "".join(word + " " for word in words)
    for written, meant in _SPELLINGS.items():
        text = re.sub(rf"(?<!\S)(?:{written})", meant, text)
    return text


def _essential_words(text: str) -> list[_Word]:
    """Without asides and commas. Each word keeps whether it opens a clause."""
    text = compiled(image.ASIDES).sub("", text)
    text = compiled(image.BREAKS).sub(", ", text)

    essential = []
    previous = "."
    for word in text.split():
        if word != ",":
            essential.append(_Word(word, opens_clause=previous in (".", ",", *_CONJUNCTIONS)))
        previous = word
    return essential


def _next_states(state: _State, question: list[_Word]) -> Iterator[_State]:
    """The states after one more phrase. The longest phrase comes last, and so is tried first."""
    ahead = question[state.position : state.position + _LONGEST_PHRASE]
    if not ahead:
        return
    if ahead[0].text in (".", *_CONJUNCTIONS):
        yield _State(state.position + 1, state.roles)

    stretches = list(accumulate(word.text + " " for word in ahead))
    candidates = []
    for phrase in _PHRASES:
        is_in_place = ahead[0].opens_clause or not phrase.opens_clause
        if is_in_place and _may_follow(phrase.role, state.roles) and compiled(phrase.pattern).match(stretches[-1]):
            candidates.append(phrase)
    for length, stretch in enumerate(stretches, start=1):
        for phrase in candidates:
            if compiled(phrase.pattern).fullmatch(stretch):
                yield _State(state.position + length, state.roles | {phrase.role})


def _may_follow(role: Role, earlier: frozenset[Role]) -> bool:
    """The subject must come before "How many are there?". After the request, a mention would be a condition."""
    if role is Role.ASKS_BACK:
        return bool(earlier & {Role.ASKS, Role.MENTIONS})
    if role in (Role.MENTIONS, Role.INTRODUCES):
        return not earlier & {Role.ASKS, Role.ASKS_BACK}
    return True
