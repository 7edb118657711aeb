"""The files of a folder with detection labels, and how their names are compared."""

import posixpath
import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from countlens.core.digests import list_files
from countlens.datasets.cells import SPLIT_NAMES
from countlens.datasets.photos.columns import Table, Wanted
from countlens.datasets.tables import PHOTO_NAME

_SKIPPED = {"__MACOSX", "@eaDir", "SegmentationClass", "SegmentationObject"}


@dataclass(frozen=True)
class Folder:
    """Files go by their path from the root, with forward slashes."""

    root: Path
    columns: Wanted = None
    hidden: frozenset[str] = frozenset()
    """Files that are treated as if they weren't there."""

    @cached_property
    def files(self) -> list[str]:
        files = []
        for path in list_files(str(self.root)):
            parts = path.parts[len(self.root.parts) :]
            if _SKIPPED.isdisjoint(parts):
                files.append("/".join(parts))
        return [file for file in files if file not in self.hidden]

    @cached_property
    def photos(self) -> list[str]:
        return [file for file in self.files if PHOTO_NAME.fullmatch(file)]

    @cached_property
    def photos_by_stem(self) -> dict[str, list[str]]:
        """By their folded path without its suffix."""
        photos: dict[str, list[str]] = {}
        for photo in self.photos:
            photos.setdefault(folded(stem(photo)), []).append(photo)
        return photos

    def ending_in(self, *suffixes: str) -> list[str]:
        return [file for file in self.files if file.lower().endswith(suffixes)]

    def table(self, file: str) -> Table:
        return Table.at(self.root / file, self.columns)

    def opens_with(self, file: str, pattern: bytes, within: int) -> bool:
        """Whether an ASCII pattern occurs in the first bytes of a file, which may also be in UTF-16. -1 means all."""
        with (self.root / file).open("rb") as opened:
            head = opened.read(within)
        return re.search(pattern, head.replace(b"\0", b"")) is not None


def stem(file: str) -> str:
    """The path without its suffix."""
    return posixpath.splitext(file)[0]


def ancestors(file: str) -> list[str]:
    """For "a/b/c.jpg", these are "a/b/", "a/" and ""."""
    folders = file.split("/")[:-1]
    return ["/".join([*folders[:depth], ""]) for depth in range(len(folders), -1, -1)]


def folded(name: str) -> str:
    """A file's name, whatever its letter case, however its accents are composed, and with or without "%20"."""
    return unicodedata.normalize("NFC", unquote(name)).casefold()


def split_of(file: str) -> str | None:
    """The split that a folder such as `valid` or `train2017` names, or a file such as `instances_val.json`."""
    return split_named(stem(file) if file.lower().endswith(".json") else posixpath.dirname(file))


def split_named(text: str) -> str | None:
    """The last split that the text has a word for."""
    for word in reversed(re.findall(r"[a-z]+", text.lower())):
        if word in SPLIT_NAMES:
            return SPLIT_NAMES[word]
    return None
