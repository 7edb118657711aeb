"""Whether the words around a number name the thing that was to be counted."""

import re
from enum import IntEnum
from typing import NamedTuple, Self

_LINKS = (
    "in|on|at|to|by|for|from|with|without|near|next|under|above|below|behind|beside|between|around|inside|within|"
    "across|along|is|are|was|were|be|can|do|does|has|have|appears?|seems?|that|which|who|and|or|but|so|as|because|"
    "if|there|here|i|we|you|it|they|than|plus|makes?|gives?"
)
_PHRASE_END = re.compile(rf"(?<![\w-])(?:{_LINKS})(?![\w-])")
_LOOKS = "red|green|blue|yellow|purple|cyan|magenta|pink|brown|black|white|gray|grey|large|small|big|tiny"
_NO_NOUN = re.compile(
    r"of|the|an?|them|these|those|such|ones?|more|others?|additional|total|count|number|answer|final|result|all|only|"
    r"altogether|overall|visible|present|shown|seen|remains?|distinct|left|right|top|bottom|middle|cent(?:er|re)|"
    rf"correction|{_LOOKS}|\w{{3,}}(?:ing|ed|ly)"
)
_PLACE = re.compile(r" (?:in|on|at|by|near|behind|with|that) (?!(?:the|this) (?:\w+ )?(?:image|picture|photo|scene))")
_GROUPS = {"row", "column", "group", "pair", "set", "type", "kind", "stack", "pile", "bunch", "cluster", "layer"}
_SAME = {
    **dict.fromkeys(("people", "individual", "human"), "person"),
    **dict.fromkeys(("item", "thing"), "object"),
    **dict.fromkeys(("airplane", "aeroplane", "aircraft"), "plane"),
    "bicycle": "bike",
    "motorbike": "motorcycle",
    "doughnut": "donut",
    "men": "man",
    "women": "woman",
    "children": "child",
    "kid": "child",
    "geese": "goose",
    "mice": "mouse",
    "feet": "foot",
    "teeth": "tooth",
    "knives": "knife",
    "cacti": "cactus",
    "dice": "die",
    "grey": "gray",
}


class Fit(IntEnum):
    GROUP = -1
    """As in "two rows of apples"."""
    OTHER = 0
    """It names something else, which may yet be a synonym."""
    BARE = 1
    """It names nothing."""
    NOUN = 2
    """It names the label's noun, but not all that the label says of it."""
    EXACT = 3


def _stem(word: str) -> str:
    """The same for a singular and its plural, though not always a word."""
    word = _SAME.get(word) or _SAME.get(word.removesuffix("s"), word)
    return re.sub(r"(?<=[la])v$", "f", re.sub(r"(?<=..)(?:ie?s|ie|y|s*e?s?)$", "", word))


def _words(text: str) -> list[str]:
    return re.findall(r"[a-z]+", text)


def _phrase(text: str) -> list[str]:
    return _words(_PHRASE_END.split(text, maxsplit=1)[0])


class Label(NamedTuple):
    noun: str
    qualities: frozenset[str]

    @classmethod
    def of(cls, label: str) -> Self:
        """From "red circles", "slices of pizza" or a whole question, "How many cats are there?"."""
        asked = re.sub(r"^.*?\b(?:how many|number of|count)(?: of)? |\bthe ", "", label.lower()[:500])
        words = _phrase(re.split(r" of |[?.(]", asked)[0]) or [""]
        doing = re.search(r"(?:s|people|men|children)(?: are)? (\w{3,}ing)\b", asked)  # "People wearing hats".
        if doing and doing[1] in words:
            words = words[: words.index(doing[1])] or words
        return cls(_stem(words[-1]), frozenset(map(_stem, [*words[:-1], *(doing.groups() if doing else ())])))

    def named_in(self, text: str) -> bool:
        return self.noun in map(_stem, _words(text))

    def narrowed_by(self, after: str) -> bool:
        """Whether a clause speaks only of some, as "red apples" and "apples in the bowl" do."""
        looks = {_stem(word) for word in re.findall(rf"\b(?:{_LOOKS})\b", after)}
        return bool(looks - self.qualities or _PLACE.search(after))

    def fit(self, after: str, subject: str = "") -> Fit:
        """For a number with the rest of its clause `after` it, and the `subject` of "cats: 3" or "the count is 3"."""
        phrase = _phrase(after)[:6] or [word for word in _phrase(subject) if word not in _GROUPS]
        stems = [_stem(word) for word in phrase]
        clause = set(map(_stem, _words(f"{subject} {after}")))
        head = stems.index(self.noun) if self.noun in stems else None
        if (self.noun or "of" in phrase) and any(word.removesuffix("s") in _GROUPS for word in phrase[:head][:2]):
            return Fit.GROUP
        if head is not None:
            return Fit.EXACT if self.qualities <= clause else Fit.NOUN
        if not all(_NO_NOUN.fullmatch(w) or stem in self.qualities for w, stem in zip(phrase, stems, strict=True)):
            return Fit.OTHER
        # "Five shapes, of which two are red", or "of which two are cubes".
        said = re.search(r"\b(?:is|are) (.*)", after)
        described = self.qualities <= clause if self.qualities else said and self.named_in(" ".join(_phrase(said[1])))
        return Fit.EXACT if described else Fit.BARE
