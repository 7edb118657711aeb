"""Files that are written among the user's own, and that replace only what countlens itself wrote there."""

import hashlib
import itertools
from pathlib import Path

from countlens.core.errors import InputError
from countlens.core.files import atomic
from countlens.new_photos.listing import file_hash

_WRITTEN = Path(".snakemake/countlens/written")  # An empty file for the hash of each text that was ever written


def is_free(file: Path) -> bool:
    """Whether nothing of the user's is lost by writing the file. One of ours that was edited is theirs."""
    if not file.exists():
        return True
    if not file.is_file():
        return False
    return file.stat().st_size == 0 or (_WRITTEN / file_hash(file)).is_file()


def require_free(file: Path) -> None:
    """Also makes sure that the file can be written, before the work that it is for."""
    if file.is_dir():
        raise InputError(f"{file} is a folder. Name a file with -o, such as {file / 'counts.csv'}.")
    if not is_free(file):
        raise InputError(
            f"{file} is already there, and countlens did not write it or it has been edited since. "
            "Name another file with -o, or move that one away."
        )
    require_writable(file.parent)


def require_writable(folder: Path) -> None:
    trial = folder / ".partial.countlens"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        trial.touch()
        trial.unlink()
    except OSError as error:
        raise InputError(f"nothing can be written in {folder} ({error.strerror}). Name another place.") from None


def write_own(file: Path, text: str) -> None:
    require_free(file)
    _write(file, text.encode(), is_ours=True)


def write_or_number(file: Path, text: str, is_ours: bool) -> Path:
    """Write the file or, if that is the user's, the first free one of NAME-2, NAME-3 and so on. Returns which.

    `is_ours` is off for a text that holds the user's work, which no later run may replace.
    """
    data = text.encode()
    numbered = (file.with_stem(f"{file.stem}-{number}") for number in itertools.count(2))
    for place in itertools.chain([file], numbered):
        if is_free(place) or (place.is_file() and place.read_bytes() == data):
            break
    _write(place, data, is_ours)
    return place


def _write(file: Path, data: bytes, is_ours: bool) -> None:
    """The hash is noted first, so that a kill can't leave a file of ours that looks like the user's."""
    if is_ours:
        _WRITTEN.mkdir(parents=True, exist_ok=True)
        (_WRITTEN / hashlib.sha256(data).hexdigest()).touch()
    with atomic(file) as scratch:
        scratch.write_bytes(data)
