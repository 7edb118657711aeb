"""The user's own pictures: backgrounds, and cut-outs that take the place of the drawn objects."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from countlens.core.digests import list_files, remembered
from countlens.core.errors import InputError
from countlens.datasets.images import ImageError, decode_image

OPAQUE = 128
"""From this alpha on, a pixel belongs to the object."""

_SUFFIXES = (".png", ".webp", ".jpg", ".jpeg", ".gif", ".bmp", ".tif", ".tiff")
_MOST_PICTURES = 1000
_LARGEST_CUTOUT = 1400  # Pixels along a side. No cell is wider.


def picture_files(place: str) -> list[Path]:
    """One file, or the pictures in a folder."""
    path = Path(place).expanduser()
    if path.is_file():
        return [path]
    if not path.is_dir():
        raise InputError(f"there is no file or folder {place}. Relative paths start at {Path.cwd()}.")
    files = [file for file in list_files(place) if file.suffix.lower() in _SUFFIXES]
    if not files:
        raise InputError(f"the folder {place} holds no picture. Add PNG, JPEG or WebP files.")
    if len(files) > _MOST_PICTURES:
        raise InputError(f"the folder {place} holds {len(files):,} pictures, and the limit is {_MOST_PICTURES:,}.")
    return files


def check_pictures(key: str, place: str, read: Callable[[Path], Image.Image]) -> None:
    """Raise an InputError that names the config's `key`, unless all can be read. Unchanged files are read only once."""
    try:
        files = picture_files(place)

        def read_all() -> str:
            for file in files:
                read(file)
            return "readable"

        remembered(["scene pictures", read.__name__], files, read_all)
    except InputError as error:
        raise InputError(f"{key}: {error}") from None


def read_background(file: Path) -> Image.Image:
    """Upright RGB."""
    try:
        return decode_image(file.read_bytes())
    except ImageError as error:
        raise InputError(f"{file}: {error}.") from None
    except OSError as error:
        raise InputError(f"{file} can't be read ({error.strerror}).") from None


def read_cutout(file: Path) -> Image.Image:
    """Upright RGBA, cropped to the one object that it shows."""
    read_background(file)  # For its messages about files that are damaged, too large or no images
    with Image.open(file) as stored:
        cutout = ImageOps.exif_transpose(stored).convert("RGBA")
    is_object = np.asarray(cutout.getchannel("A")) >= OPAQUE
    if is_object.all():
        raise InputError(f"{file} has no transparent background. Cut the object out, and save it as a PNG with alpha.")
    if not is_object.any():
        raise InputError(f"{file} is transparent all over. Save it with the object opaque.")

    cutout = cutout.crop(Image.fromarray(is_object).getbbox())
    cutout.thumbnail((_LARGEST_CUTOUT, _LARGEST_CUTOUT), Image.Resampling.LANCZOS)
    if _shows_several_objects(cutout):
        raise InputError(
            f"{file} has two or more separate pieces of about the same size, but would count as one object. "
            "Save each object in a file of its own, and give their folder."
        )
    return cutout


def _shows_several_objects(cutout: Image.Image) -> bool:
    """Whether its second largest piece is at least half the size of its largest."""
    from scipy import ndimage  # Slow to import, and planning seldom needs it

    pieces, n_pieces = ndimage.label(np.asarray(cutout.getchannel("A")) >= OPAQUE, np.ones((3, 3)))
    sizes = np.sort(np.bincount(pieces.ravel())[1:])
    return bool(n_pieces > 1 and 2 * sizes[-2] >= sizes[-1])
