"""The folder that `--marked` writes.

    index.html   the page to leaf through
    photos/      a copy of each photo, with its points beside it as LabelMe JSON
    points/      each photo with its points drawn
    plain/       the same view without them, since a browser can't show every original

No copy is ever replaced, and no JSON file that the user has changed.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from PIL import Image

from countlens.core.digests import digest, is_system_file
from countlens.core.errors import InputError
from countlens.core.files import atomic, write_text
from countlens.core.jobs import progress
from countlens.datasets.images import decode_image
from countlens.models.counts import Count
from countlens.new_photos.drawing import for_screen, with_points
from countlens.new_photos.labelme import is_edited, labelme_text
from countlens.new_photos.listing import MARKER, Photo, file_hash, read_photo
from countlens.new_photos.own_files import require_writable
from countlens.new_photos.results import CountedPhoto
from countlens.new_photos.store import CountStore

COPIES, POINTS, PLAIN = "photos", "points", "plain"


@dataclass(frozen=True)
class MarkedPhoto:
    counted: CountedPhoto
    copy: str = ""  # Its path below COPIES. Empty for a photo that can't be shown.
    is_edited: bool = False  # Whether the user has changed its JSON file

    @property
    def view(self) -> str:
        """Its path below POINTS and PLAIN."""
        return str(PurePosixPath(self.copy).with_suffix(".jpg"))


def claim_folder(folder: Path, photos: Path) -> None:
    """Make the folder, or make sure that an earlier run made it."""
    if photos.is_relative_to(folder):
        raise InputError(f"--marked {folder} holds the photos that are being counted. Name a new folder.")
    if folder.is_file():
        raise InputError(f"--marked {folder} is a file. Name a new folder.")
    has_files = folder.is_dir() and not all(is_system_file(entry.name) for entry in folder.iterdir())
    if has_files and not (folder / MARKER).is_file():
        raise InputError(f"--marked {folder} holds files that countlens did not write. Name a new folder.")
    require_writable(folder)
    write_text(folder / MARKER, "`countlens count --marked` wrote this folder, and never counts the photos in it.\n")


def mark_photos(folder: Path, counted: Sequence[CountedPhoto], store: CountStore) -> Iterator[MarkedPhoto]:
    """Write the files of each photo, unless they are there and current."""
    taken: set[str] = set()
    for one in progress(counted, "Marking the photos"):
        if one.problem:
            yield MarkedPhoto(one)
            continue
        copy = _name_of_copy(one.photo, folder / COPIES, taken)
        marked = MarkedPhoto(one, copy, is_edited((folder / COPIES / copy).with_suffix(".json")))
        result = store.read(one.photo.sha256)
        _write_files(folder, marked, {label: result.count(label) for label in one.counts})
        yield marked


def _name_of_copy(photo: Photo, copies: Path, taken: set[str]) -> str:
    """The photo's own name, with a number where a.jpg and a.png would share a.json, or another photo had that name."""
    own = PurePosixPath(photo.name.replace("\\", "_"))
    numbered = (own.with_stem(f"{own.stem}-{number}") for number in itertools.count(2))

    def is_usable(name: PurePosixPath) -> bool:
        file = copies / name
        if _stem(name) in taken:
            return False
        if file.exists():
            return file.is_file() and file_hash(file) == photo.sha256
        return not file.with_suffix(".json").exists()

    name = next(filter(is_usable, itertools.chain([own], numbered)))
    taken.add(_stem(name))
    return str(name)


def _stem(name: PurePosixPath) -> str:
    """Some file systems don't tell letter cases apart."""
    return str(name.with_suffix("")).casefold()


def _write_files(folder: Path, marked: MarkedPhoto, counts: dict[str, Count]) -> None:
    """The drawn photo is written last, and its comment says what it shows."""
    photo = marked.counted.photo
    copy, plain, drawn = folder / COPIES / marked.copy, folder / PLAIN / marked.view, folder / POINTS / marked.view
    labels = copy.with_suffix(".json")
    comment = digest([photo.sha256, [(label, count.points) for label, count in counts.items()]])
    if all(file.is_file() for file in (copy, labels, plain, drawn)) and _comment_of(drawn) == comment.encode():
        return

    data = read_photo(photo)
    image = decode_image(data)
    if not copy.exists():
        with atomic(copy) as scratch:
            scratch.write_bytes(data)
    if not is_edited(labels):
        write_text(labels, labelme_text(copy.name, image.size, counts))
    view = for_screen(image)
    _save(view, plain, "")
    _save(with_points(view, image.size, [count.points for count in counts.values()]), drawn, comment)


def _save(image: Image.Image, file: Path, comment: str) -> None:
    with atomic(file) as scratch:
        image.save(scratch, "JPEG", quality=88, subsampling=0, comment=comment)


def _comment_of(file: Path) -> object:
    try:
        with Image.open(file) as image:
            return image.info.get("comment")
    except OSError:
        return None
