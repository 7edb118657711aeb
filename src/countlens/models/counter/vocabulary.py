"""What a counter can count, and the names by which each of those things is asked for."""

import re
import unicodedata
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from pydantic import BaseModel, ConfigDict

from countlens.datasets.photos.plurals import has_letter, plural
from countlens.datasets.scenes import objects

Words = tuple[str, ...]

_JOINING_MARK = re.compile(r"(?<=[^\W_])[-_](?=[^\W_])")
_WORD_OR_MARK = re.compile(r"[^\W_]+|_+|\S")
_ADJECTIVES = {"circle": "circular", "triangle": "triangular"}


class PhotoClass(BaseModel):
    """A class of the photos that the counter learnt from."""

    model_config = ConfigDict(frozen=True)

    label: str
    """As a question words it, in the plural: "red blood cells"."""

    other_names: tuple[str, ...] = ()
    """Such as its name in the label files: "RBC"."""


class Subject(NamedTuple):
    """What to count: the photo class with this label, or else drawn shapes. No colour or no shape means any."""

    label: str | None = None
    color: str | None = None
    shape: str | None = None


class Name(NamedTuple):
    """One way to name a subject."""

    subject: Subject
    is_plural: bool


class Vocabulary(BaseModel):
    """The photo classes that a counter knows, and the colours and shapes of the drawn things that it knows."""

    model_config = ConfigDict(frozen=True)

    classes: tuple[PhotoClass, ...] = ()
    colors: tuple[str, ...] = ()
    shapes: tuple[str, ...] = ()

    def subject(self, label: str) -> Subject | None:
        """What a bare label such as "red squares", "RBC" or "nucleus" stands for. None if it is unknown."""
        for photo_class in self.classes:
            if photo_class.label == label:
                return Subject(label)
        name = self.names().get(split_words(label))
        return name.subject if name else None

    def names(self) -> Mapping[Words, Name]:
        """Every known name. A class's label wins over another's other name, and both win over a drawn shape."""
        return _names(self)


def split_words(text: str) -> Words:
    """The words and marks of a text in lower case. "Traffic_Light" and "traffic-light" are both two words."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    return tuple(_WORD_OR_MARK.findall(_JOINING_MARK.sub(" ", folded)))


def wording(subject: Subject, count: int) -> str | None:
    """The subject as it follows a count: "red square" after 1, else "red squares". None if it has no known singular."""
    if subject.label is not None:
        return _singular(subject.label) if count == 1 else subject.label
    noun = subject.shape or "shape"
    if count != 1:
        noun = objects.plural(noun)
    return f"{subject.color} {noun}" if subject.color else noun


@lru_cache(maxsize=16)
def _names(vocabulary: Vocabulary) -> dict[Words, Name]:
    labels: list[tuple[str, Name]] = []
    singulars: list[tuple[str, Name]] = []
    other_names: list[tuple[str, Name]] = []
    for photo_class in vocabulary.classes:
        subject = Subject(photo_class.label)
        labels.append((photo_class.label, Name(subject, is_plural=True)))
        singulars += _both_numbers(photo_class.label, subject)
        for other_name in photo_class.other_names:
            other_names += _both_numbers(other_name, subject)

    names: dict[Words, Name | None] = {}
    for rank in (_drawn_names(vocabulary), other_names, singulars, labels):
        names |= _by_words(rank)
    return {words: name for words, name in names.items() if words and name}


def _by_words(spellings: list[tuple[str, Name]]) -> dict[Words, Name | None]:
    """A spelling that two subjects share stands for neither."""
    names: dict[Words, Name | None] = {}
    for spelling, name in spellings:
        words = split_words(spelling)
        earlier = names.setdefault(words, name)
        if earlier and earlier.subject != name.subject:
            names[words] = None
    return names


def _both_numbers(name: str, subject: Subject) -> list[tuple[str, Name]]:
    """A class's name in the plural, as it is written, and in the singular."""
    if not has_letter(name):
        return [(name, Name(subject, is_plural=False))]
    many = plural(name)
    one = _singular(many) or name
    return [(many, Name(subject, True)), (name, Name(subject, False)), (one, Name(subject, False))]


@lru_cache(maxsize=1024)
def _singular(label: str) -> str | None:
    """None where the label is no English plural that inflect knows."""
    import inflect  # It takes seconds to import.

    noun, bracket, remark = label.partition(" (")  # As in "bows (weapon)"
    if not has_letter(noun):
        return None
    if noun.endswith("ae"):
        return noun.removesuffix("e") + bracket + remark
    modern, classical = inflect.engine(), inflect.engine()
    classical.classical(ancient=True)  # For "fungi" and "stomata"
    for engine in (modern, classical):
        singular = engine.singular_noun(noun)
        if singular and has_letter(singular) and noun.lower() in (plural(singular).lower(), engine.plural(singular)):
            return singular + bracket + remark
    return None


def _drawn_names(vocabulary: Vocabulary) -> list[tuple[str, Name]]:
    if not vocabulary.shapes:
        return []
    names = []
    for shape in (None, *vocabulary.shapes):
        for color in (None, *vocabulary.colors):
            subject = Subject(None, color, shape)
            for noun in _nouns(shape):
                names += [(one, Name(subject, False)) for one in _colored(noun, color, "is")]
                names += [(many, Name(subject, True)) for many in _colored(objects.plural(noun), color, "are")]
    return names


def _nouns(shape: str | None) -> list[str]:
    """The ways to say a shape in the singular."""
    if shape is None:
        return ["shape", "geometric shape"]
    nouns = [shape, f"{shape} shape", f"{shape} shaped object", f"{shape} shaped figure"]
    if shape in _ADJECTIVES:
        nouns.append(f"{_ADJECTIVES[shape]} shape")
    if shape == "plus":
        nouns += ["plus sign", "plus symbol"]
    return nouns


def _colored(noun: str, color: str | None, verb: str) -> list[str]:
    """The ways to give a noun its colour. `verb` is "is" or "are"."""
    if color is None:
        return [noun]
    phrases = [f"{noun} in {color}"]
    for adjective in (color, f"{color} colored", f"{color} coloured"):
        phrases.append(f"{adjective} {noun}")
    for adjective in (color, f"colored {color}", f"coloured {color}"):
        phrases += [f"{noun} that {verb} {adjective}", f"{noun} which {verb} {adjective}"]
    return [*phrases, f"{noun} colored {color}", f"{noun} coloured {color}"]
