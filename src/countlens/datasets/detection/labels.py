"""What is read from detection labels, whichever format they have."""

from collections.abc import Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from countlens.datasets.photos.question import Corners, Frame, SetAside
from countlens.datasets.photos.wording import class_key

PARTLY_LABELLED = "not all of their objects are labelled"
NO_PLACE = "a box of all zeros may stand for an object or for none"
PIECES_NOTE = (
    "Each outline counts as one object. If your tool wrote a half-hidden object as several outlines, "
    "its count is too high."
)


class Mask(Enum):
    """A region that need not be one object."""

    CROWD = auto()
    """It is marked `iscrowd`."""
    CVAT = auto()
    """It is marked `iscrowd` by CVAT, which does so with every object that is drawn with the brush."""
    PIECE = auto()
    """It is one connected piece of a mask, from an export that doesn't say which pieces belong together."""


class Box(NamedTuple):
    """One object. Without `corners` it is counted, but not drawn."""

    class_name: str
    corners: Corners | None
    outline: Hashable = None
    """Any value that tells apart two outlines with the same corners, or with none."""
    mask: Mask | None = None


@dataclass(slots=True)
class Photo:
    """One photo's labels."""

    file: str
    split: str | None
    boxes: list[Box] = field(default_factory=list)
    frame: Frame | None = None
    has_label_file: bool = True
    is_correction: bool = False
    """Whether it joined the labels only because a user chose to correct a model's points on it."""
    uncertain: dict[str, str] = field(default_factory=dict)
    """The classes whose count is not known, each with the reason."""
    known_absent: Collection[str] | None = None
    """Where the labels list the absent classes, as LVIS does, no other class is known to be absent."""
    searched_for: Collection[str] | None = None
    """Where each label file lists its own classes, nobody looked for any other."""
    stated_absent: frozenset[str] = frozenset()
    """The keys of the classes of which the labels say outright that the photo has none."""
    group: str | None = None
    own_columns: Mapping[str, str | None] = field(default_factory=dict)

    def state_absent(self, class_names: Iterable[str]) -> None:
        self.stated_absent |= set(map(class_key, class_names))

    def is_stated_absent(self, class_name: str) -> bool:
        return bool(self.stated_absent) and class_key(class_name) in self.stated_absent

    @property
    def present_classes(self) -> set[str]:
        return {box.class_name for box in self.boxes} | self.uncertain.keys()

    def rules_out(self, class_name: str) -> bool:
        """Whether a class with no box is absent, and not merely unlabelled."""
        if self.known_absent is not None and class_name not in self.known_absent:
            return False
        return self.searched_for is None or class_name in self.searched_for


@dataclass
class Labels:
    """A folder's labels. A class may be listed more than once, and so may a photo."""

    classes: list[str] = field(default_factory=list)
    photos: list[Photo] = field(default_factory=list)
    set_aside: SetAside = field(default_factory=SetAside)
    notes: list[str] = field(default_factory=list)
    unused_files: list[str] = field(default_factory=list)
    """Files that may hold labels, and for which no photo was found."""
