"""What is counted: the labels that the user gives, or those that a counter knows."""

from collections.abc import Sequence

from countlens.core.errors import InputError
from countlens.datasets.cells import label_key, optional_text
from countlens.datasets.photos.wording import class_key
from countlens.models.counter.vocabulary import Subject, Vocabulary


def choose_labels(given: Sequence[str], vocabulary: Vocabulary | None) -> list[str]:
    """Each label once, as it was first given. `vocabulary` is a counter's, whose photo classes are the default."""
    if not given and vocabulary and vocabulary.classes:
        return [photo_class.label for photo_class in vocabulary.classes]
    if not given:
        knows = f" {_what_it_knows(vocabulary)}" if vocabulary else ""
        example = f"{vocabulary.shapes[0]} shapes" if vocabulary and vocabulary.shapes else "apples"
        raise InputError(f'say what to count, in the plural, such as --label "{example}".{knows}')

    labels: dict[object, str] = {}
    for label in map(clean_label, given):
        meaning = known_subject(label, vocabulary) if vocabulary else label_key(label)
        labels.setdefault(meaning, label)
    return list(labels.values())


def clean_label(label: str) -> str:
    words = optional_text(label)
    if words is None:
        raise InputError('the label is empty. Say what to count, in the plural, such as "apples".')
    return words


def known_subject(label: str, vocabulary: Vocabulary) -> Subject:
    subject = vocabulary.subject(label)
    if subject is None:
        raise InputError(f"this counter has not learnt to count '{label}'. {_what_it_knows(vocabulary)}")
    return subject


def matching_label(written: str, labels: Sequence[str], vocabulary: Vocabulary | None) -> str | None:
    """The one of `labels` that a user's table means, in any case, in the singular, or by a class's other name."""
    for label in labels:
        if label_key(label) == label_key(written):
            return label
    meaning = vocabulary.subject if vocabulary else class_key
    alike = [label for label in labels if meaning(label) == meaning(written)]
    return alike[0] if len(alike) == 1 else None


def _what_it_knows(vocabulary: Vocabulary) -> str:
    kinds = []
    if vocabulary.classes:
        kinds.append(", ".join(f"'{photo_class.label}'" for photo_class in vocabulary.classes))
    if vocabulary.shapes:
        kinds.append(f"drawn shapes ({', '.join(vocabulary.shapes)}) in these colours: {', '.join(vocabulary.colors)}")
    return f"It knows {'; and '.join(kinds)}."
