"""A question about one of a user's photos, whichever kind of labels it came from."""

import logging
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

from countlens.datasets.photos.embedded import PhotoPlace
from countlens.datasets.photos.splits import listing

logger = logging.getLogger(__name__)


class Corners(NamedTuple):
    """A box, with y pointing down. A point is a box whose corners coincide."""

    left: float
    top: float
    right: float
    bottom: float

    @classmethod
    def around(cls, points: Sequence[tuple[float, float]]) -> "Corners":
        """The smallest box that holds all the points."""
        xs, ys = zip(*points, strict=True)
        return cls(min(xs), min(ys), max(xs), max(ys))

    @property
    def is_point(self) -> bool:
        return self.left == self.right and self.top == self.bottom


class Frame(NamedTuple):
    """The size of the picture that boxes were drawn on. It is 1 x 1 where their corners are shares of the sides."""

    width: float
    height: float


@dataclass(frozen=True, slots=True, kw_only=True)
class Question:
    """One photo, what is counted in it, and the true count.

    A question with `faults` is never asked. It has "", 0 or None in place of each cell that could not be read, and
    goes through the further checks only so that the user hears of all faults at once.
    """

    place: str
    """Where it was read, as a message names it."""
    file_name: str
    """The photo's path from the folder, as the labels spell it."""
    class_name: str
    """What is counted, as the labels name it."""
    label: str
    """What is counted, as the question words it."""
    count: int
    class_names: tuple[str, ...] = ()
    """Each of the labels' names for what is counted. `class_name` joins them."""
    id: str | None = None
    stored_at: PhotoPlace | None = None
    """Where the photo is, unless it is the file `file_name` in the folder."""
    text: str | None = None
    """The user's own question, in place of the one made from `label`."""
    options: list[int] | None = None
    split: str | None = None
    group: str | None = None
    boxes: list[Corners] | None = None
    """None unless the count comes from detection labels."""
    frame: Frame | None = None
    is_correction: bool = False
    """Whether its photo was picked to correct a model's points, and so is no fair test."""
    measures: Mapping[str, float] = field(default_factory=dict)
    """The columns `area` and `size_norm`, where they hold numbers."""
    own_columns: Mapping[str, str | None] = field(default_factory=dict)
    faults: tuple[str, ...] = ()

    @property
    def photo(self) -> str:
        """The photo's name in the dataset, which is the same however a file system spells its accents."""
        return unicodedata.normalize("NFC", self.file_name)

    def with_fault(self, fault: str) -> Self:
        return replace(self, faults=(*self.faults, fault))


@dataclass
class SetAside:
    """The names of the photos, label files and questions that are left out, under the reason for each."""

    by_reason: dict[str, list[str]] = field(default_factory=dict)

    def add(self, reason: str, name: str) -> None:
        self.extend(reason, [name])

    def extend(self, reason: str, names: Iterable[str]) -> None:
        self.by_reason.setdefault(reason, []).extend(names)

    def notes(self) -> list[str]:
        """A note with the first few names for each reason."""
        notes = []
        for reason, names in self.by_reason.items():
            if names:
                notes.append(_printable(f"Set aside. {reason} ({len(names):,}): {listing(names)}."))
        return notes

    def report(self) -> list[str]:
        """Log all the names, and give the notes."""
        for reason, names in self.by_reason.items():
            if names:
                logger.info("%s: %s", reason, _printable(", ".join(names)))
        return self.notes()


def _printable(text: str) -> str:
    """A file name that isn't UTF-8 could not be written to a log or the report."""
    return text.encode(errors="replace").decode()


@dataclass(frozen=True)
class QuestionSet:
    """All that a folder's labels ask, and what the user should know about how they were read."""

    questions: list[Question]
    notes: list[str]
    from_detection_labels: bool
    absent_from: Callable[[str], list[str]]
    """Gives the labels whose count is known to be 0 in the photo with this `file_name`, asked about or not."""
    set_aside: SetAside = field(default_factory=SetAside)
    sampled_from: list[Question] | None = None
    """If the `questions` are a sample, all those of the folder. The splits are settled on these."""
    as_shipped: bool = False
    """Whether they are a published dataset's, whose rows all count, even those that repeat or contradict others."""

    def report(self) -> list[str]:
        """The notes, followed by those on what is set aside."""
        return self.notes + self.set_aside.report()
