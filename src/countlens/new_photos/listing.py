"""The photos in a folder, each with the hash of its file."""

import hashlib
import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from countlens.core.digests import digest, is_system_file
from countlens.core.errors import InputError
from countlens.core.files import read_json, write_json
from countlens.core.jobs import progress
from countlens.datasets.photos.files import MAX_FILE_MEGABYTES
from countlens.datasets.tables import PHOTO_NAME

MARKER = ".countlens-marked"
"""The file by which a folder of marked photos is known. Its photos are copies, and must not be counted again."""

_HASHES = Path(".snakemake/countlens/photo-hashes")
_THUMBNAIL_FOLDERS = ("__MACOSX", "@eaDir")
_SIDECARS = ("", ".txt", ".md", ".csv", ".tsv", ".json", ".jsonl", ".xml", ".xmp", ".yaml", ".yml", ".log", ".xlsx")


@dataclass(frozen=True, slots=True)
class Photo:
    name: str  # Its path from the folder on, as the tables give it
    path: str
    sha256: str = ""
    problem: str = ""  # Why the file can't be read. It then has no hash.


@dataclass(frozen=True)
class Listing:
    photos: list[Photo]
    other_files: Counter[str]  # By suffix, the files that may be pictures of a kind that isn't read


def list_photos(place: Path) -> Listing:
    """`place` is a folder, whose subfolders count too, or one photo. A file is read only if it is new or changed."""
    if os.path.lexists(place / MARKER):
        raise InputError(f"{place} holds each photo three times, since --marked wrote it. Give {place / 'photos'}.")
    folder = place if place.is_dir() else place.parent
    files = _files_below(place, set()) if place.is_dir() else [place]
    paths: list[Path] = []
    other_files: Counter[str] = Counter()
    for file in files:
        if PHOTO_NAME.fullmatch(file.name):
            paths.append(file)
        elif file.suffix.lower() not in _SIDECARS:
            other_files[_printable(file.suffix.lower())] += 1
    if not paths:
        raise InputError(f"{place} holds no photos. Give a folder with JPEG, PNG, WebP, TIFF, GIF or BMP files.")

    memory = _HASHES / f"{digest(str(place))}.json"
    hashes = _Hashes(read_json(memory))
    photos = [hashes.photo(path, folder) for path in progress(paths, "Reading the photos")]
    write_json(memory, hashes.current)
    return Listing(photos, other_files)


def _files_below(folder: Path, seen: set[Path]) -> Iterator[Path]:
    """In the order of their names. A folder to which several links lead is entered once."""
    seen.add(folder.resolve())
    try:
        entries = sorted(entry for entry in folder.iterdir() if not is_system_file(entry.name))
    except OSError as error:
        raise InputError(f"{folder} can't be read ({error.strerror}). Make it readable, or move it away.") from None
    for entry in entries:
        if not entry.is_dir():
            yield entry
        elif entry.name not in _THUMBNAIL_FOLDERS and entry.resolve() not in seen and not _is_output(entry):
            yield from _files_below(entry, seen)


def _is_output(folder: Path) -> bool:
    """Marked photos, and what a study or this command has stored."""
    is_of_a_run = folder.name in ("results", "logs") and (folder.parent / ".snakemake/countlens").is_dir()
    return is_of_a_run or os.path.lexists(folder / MARKER)


class _Hashes:
    """Hashes files, unless their hash is known from an earlier run. No write leaves a file's ctime as it was."""

    def __init__(self, earlier: dict[str, str]) -> None:
        self._earlier = earlier
        self.current: dict[str, str] = {}

    def photo(self, path: Path, folder: Path) -> Photo:
        name = _printable(path.relative_to(folder).as_posix())
        try:
            status = path.stat()
            if not path.is_file():
                return Photo(name, str(path), problem="not a plain file")
            if status.st_size > MAX_FILE_MEGABYTES * 10**6:
                return Photo(name, str(path), problem=f"larger than the limit of {MAX_FILE_MEGABYTES} MB")
            state = digest([name, status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino])
            self.current[state] = self._earlier.get(state) or file_hash(path)
        except OSError as error:
            return Photo(name, str(path), problem=f"the file can't be read ({error.strerror})")
        return Photo(name, str(path), self.current[state])


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_photo(photo: Photo) -> bytes:
    """The photo's file, which must still be the one that was listed."""
    try:
        data = Path(photo.path).read_bytes()
    except OSError as error:
        raise InputError(f"{photo.path} can't be read ({error.strerror}). Run the same command again.") from None
    if hashlib.sha256(data).hexdigest() != photo.sha256:
        raise InputError(f"{photo.path} changed during the run. Run the same command again.")
    return data


def _printable(name: str) -> str:
    """A name that isn't UTF-8 could not be written to a table."""
    return os.fsencode(name).decode(errors="backslashreplace")
