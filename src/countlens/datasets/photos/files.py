"""Find and decode every photo that is asked about, so that a bad one doesn't stop a model hours later."""

import hashlib
import unicodedata
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from countlens.core.errors import InputError
from countlens.core.jobs import progress
from countlens.datasets.images import decode_image, refuse_shallow
from countlens.datasets.photos.embedded import PhotoPlace, PhotoReader
from countlens.datasets.photos.question import Question

MAX_FILE_MEGABYTES = 1000


class PhotoFile(NamedTuple):
    path: PhotoPlace
    sha256: str


PhotoFiles = dict[str, PhotoFile]
"""By a question's `file_name`."""


def check_files(questions: list[Question], folder: Path) -> tuple[list[Question], PhotoFiles]:
    """The questions, with a fault added to those whose photo can't be used, and the files of the others."""
    files: PhotoFiles = {}
    faults: dict[str, str] = {}
    reader = PhotoReader()
    for file_name, place in progress(_places(questions).items(), "Checking photos"):
        try:
            files[file_name] = _check_photo(reader, folder, file_name, place)
        except InputError as error:
            faults[file_name] = f"{file_name!r:.200}: {error}"
    checked = []
    for question in questions:
        fault = faults.get(question.file_name)
        checked.append(question.with_fault(fault) if fault else question)
    return checked, files


def identify_rest(questions: list[Question], checked: PhotoFiles, folder: Path) -> PhotoFiles:
    """The `checked` files of a sample, and those of all other `questions`, of which only the copies matter.

    A photo whose size no other has is no copy, so it isn't read. Its name stands in for its hash.
    """
    places = _places(questions)
    files = {name: PhotoFile(folder / name, unicodedata.normalize("NFC", name)) for name in places}
    reader = PhotoReader()
    sizes = {}
    for name, place in places.items():
        if place:  # Inside a Parquet file, its size is known only by reading it.
            files[name] = PhotoFile(place, hashlib.sha256(reader.read(place)).hexdigest())
            continue
        with suppress(InputError, OSError):
            sizes[name] = _find(folder, name).stat().st_size
    files_of_size = Counter(sizes.values())
    for name, size in sizes.items():
        if files_of_size[size] > 1 and name not in checked:
            with suppress(OSError), _find(folder, name).open("rb") as file:
                files[name] = files[name]._replace(sha256=hashlib.file_digest(file, "sha256").hexdigest())
    return files | checked


def _places(questions: list[Question]) -> dict[str, PhotoPlace | None]:
    return {question.file_name: question.stored_at for question in questions if question.file_name}


def _check_photo(reader: PhotoReader, folder: Path, file_name: str, place: PhotoPlace | None) -> PhotoFile:
    try:
        path = place or _find(folder, file_name)
        if isinstance(path, Path) and path.stat().st_size > MAX_FILE_MEGABYTES * 10**6:
            raise InputError(f"larger than the limit of {MAX_FILE_MEGABYTES} MB; scale it down")
        data = reader.read(path)
    except OSError as error:
        raise InputError(f"{error.strerror}; make it readable") from None
    if not data and not isinstance(path, Path):
        raise InputError("its row holds no image file; save the dataset with its images embedded")
    decode_image(data)
    refuse_shallow(data)
    return PhotoFile(path, hashlib.sha256(data).hexdigest())


def _find(folder: Path, file_name: str) -> Path:
    """macOS and the labels may spell one accent in two ways."""
    composed = unicodedata.normalize("NFC", file_name)
    decomposed = unicodedata.normalize("NFD", file_name)
    for spelling in (file_name, composed, decomposed):
        if (folder / spelling).is_file():
            return folder / spelling
    raise InputError("no such file; check its subfolder, letter case and extension")
