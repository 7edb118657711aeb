"""What the three formats have in common, and how their files are matched with the photos."""

import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from countlens.core.digests import list_files
from countlens.core.errors import InputError
from countlens.datasets.cells import SPLIT_NAMES
from countlens.datasets.tables import PHOTO_NAME

_SKIPPED = {"__MACOSX", "@eaDir", "SegmentationClass", "SegmentationObject"}


class Box(NamedTuple):
    """One object. Without `corners` it is counted, but not drawn."""

    name: str
    corners: tuple[float, float, float, float] | None  # Left, top, right, bottom
    shape: object = None  # Tells apart two outlines with one bounding box


@dataclass(slots=True)
class Photo:
    file: str
    split: str | None
    boxes: list[Box] | None  # None where it has no label file
    frame: tuple[float, float] | None = None  # The width and height that the corners refer to
    unsure: dict[str, str] = field(default_factory=dict)  # Classes whose count is not known, and why
    lacks: Collection[str] | None = None  # The only classes that are known to be absent
    sought: Collection[str] | None = None  # The classes of its label file, where each file has its own

    def rules_out(self, name: str) -> bool:
        """Whether a class with no box is absent, and not merely unlabelled."""
        return all(known is None or name in known for known in (self.lacks, self.sought))


@dataclass
class Labels:
    classes: list[str]
    photos: list[Photo]
    aside: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))  # Names, under their reason


@dataclass(frozen=True)
class Folder:
    """Files go by their path from the root, with forward slashes."""

    root: Path

    @cached_property
    def files(self) -> list[str]:
        paths = (file.parts[len(self.root.parts) :] for file in list_files.__wrapped__(str(self.root)))
        return ["/".join(parts) for parts in paths if _SKIPPED.isdisjoint(parts)]

    @cached_property
    def photos(self) -> list[str]:
        return list(filter(PHOTO_NAME.fullmatch, self.files))

    def ending_in(self, *suffixes: str) -> list[str]:
        return [file for file in self.files if file.lower().endswith(suffixes)]

    def head(self, file: str, size: int) -> bytes:
        with (self.root / file).open("rb") as opened:
            return opened.read(size)

    def photo_for(self, written: str, label_file: str, has_suffix: bool = True) -> str | None:
        """The photo whose path ends most like `written`; of several, the one nearest to the file that names it."""
        parts, split = _folded(written.replace("\\", "/")).split("/"), split_of(label_file)
        index = self._by_ending[has_suffix]
        found = next(filter(None, (index.get("/".join(parts[start:])) for start in range(len(parts)))), [])
        # Frames are numbered alike in every folder. If the right folder is there and lacks this one, it is missing.
        named = parts[-2] if len(parts) > 1 and has_suffix else None
        if named in self._parents:
            found = [photo for photo in found if _parent(photo) == named]
        elif split in self._splits:
            found = [photo for photo in found if split_of(photo) in (None, split)]
        if len(found) < 2:
            return next(iter(found), None)

        def nearness(photo: str) -> tuple[bool, bool, bool, int, int]:
            spelt = posixpath.basename(written) in photo
            subset = _folded(stem(label_file)).endswith(f"_{_parent(photo)}")  # As CVAT's instances_north.json
            shared = len(posixpath.commonpath([photo, label_file]))
            return spelt, subset, split is not None and split_of(photo) == split, shared, -photo.count("/")

        first, second = sorted(found, key=nearness, reverse=True)[:2]
        if nearness(first) == nearness(second):
            raise InputError(
                f"{self.root / label_file}: its labels for {written!r} fit both {first} and {second}. "
                "Rename or remove one."
            )
        return first

    @cached_property
    def _parents(self) -> set[str]:
        """Nearly every tool calls its folder "images", so that name tells nothing."""
        return set(map(_parent, self.photos)) - {"", "images"}

    @cached_property
    def _splits(self) -> set[str]:
        return set(filter(None, map(split_of, self.photos)))

    @cached_property
    def _by_ending(self) -> dict[bool, dict[str, list[str]]]:
        index: dict[bool, dict[str, list[str]]] = {True: defaultdict(list), False: defaultdict(list)}
        for photo in self.photos:
            parts = _folded(photo).split("/")
            for ending in ("/".join(parts[start:]) for start in range(len(parts))):
                index[True][ending].append(photo)
                index[False][stem(ending)].append(photo)
        return index


def stem(file: str) -> str:
    return posixpath.splitext(file)[0]


def split_of(file: str) -> str | None:
    """From a folder such as `valid` or `train2017`, or the name of a list such as `instances_val.json`."""
    named = stem(file) if file.lower().endswith(".json") else posixpath.dirname(file)
    words = re.findall(r"[a-z]+", named.lower())
    return next((SPLIT_NAMES[word] for word in reversed(words) if word in SPLIT_NAMES), None)


def _parent(photo: str) -> str:
    return _folded(posixpath.basename(posixpath.dirname(photo)))


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
