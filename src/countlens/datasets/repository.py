"""The files of a dataset as it ships, wherever they lie. `remote` has the datasets that are downloaded."""

import posixpath
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path, PurePosixPath

from countlens.core.digests import list_files
from countlens.core.errors import InputError

WORKERS = 8


class Repository(ABC):
    """Files go by their path from `root`, with forward slashes."""

    def __init__(self, root: Path, only_table: str | None) -> None:
        self.root = root
        self.only_table = only_table  # Set if the location names one file

    @property
    @abstractmethod
    def names(self) -> list[str]:
        """All its files. A plain web server lists none."""

    def tables(self, patterns: Sequence[str]) -> list[Path]:
        """The files of the first pattern that has any. A copy may lack a pattern's folders."""
        if self.only_table:
            return list(self.fetch([self.only_table]).values())
        for pattern in dict.fromkeys([*patterns, *map(posixpath.basename, patterns)]):
            if files := self._fetch_matching(pattern):
                return files
        return []

    def _fetch_matching(self, pattern: str) -> list[Path]:
        """Where the pattern matches at several depths, the files nearest to the top are meant."""
        matches = matching(self.names, pattern)
        depth = min((name.count("/") for name in matches), default=0)
        return list(self.fetch([name for name in matches if name.count("/") == depth]).values())

    def photos(self, wanted: Sequence[str], folder: str, workers: int) -> dict[str, Path]:
        """Those of the `wanted` photos that it has. A table in `folder` names them."""
        names = find_photos(wanted, folder, self.names)
        files = self.fetch(sorted(set(names.values())), workers)
        return {photo: files[name] for photo, name in names.items() if name in files}

    def fetch(self, names: Sequence[str], workers: int = WORKERS) -> dict[str, Path]:
        """The local path of each of the files that it has. `workers` download those that are not here yet."""
        return {name: self.root / name for name in names if (self.root / name).is_file()}


class LocalRepository(Repository):
    @cached_property
    def names(self) -> list[str]:
        return [file.relative_to(self.root).as_posix() for file in list_files(str(self.root))]


def matching(names: Iterable[str], pattern: str) -> list[str]:
    """The paths whose end matches a pattern such as data/test-*.parquet."""
    return sorted(name for name in names if PurePosixPath(name).match(pattern))


def find_photos(wanted: Iterable[str], folder: str, names: Iterable[str]) -> dict[str, str]:
    """Each photo's file among `names`: beside the table in `folder`, or else the only one whose path ends alike.

    Archives put their images in folders that the labels don't mention.
    """
    by_base_name: dict[str, list[str]] = {}
    for name in names:
        by_base_name.setdefault(posixpath.basename(name), []).append(name)
    found = {}
    for photo in wanted:
        namesakes = by_base_name.get(posixpath.basename(photo), [])
        beside = posixpath.join(folder, photo)
        ending_alike = [name for name in namesakes if f"/{name}".endswith(f"/{photo}")]
        if beside in namesakes:
            found[photo] = beside
        elif len(ending_alike) == 1:
            found[photo] = ending_alike[0]
        elif ending_alike:
            raise InputError(f"The photo {photo} may be {ending_alike[0]} or {ending_alike[1]}. Keep only one there.")
    return found
