"""The photos in a folder that its metadata doesn't list."""

import os
from collections.abc import Iterable
from pathlib import Path

from countlens.datasets.tables import PHOTO_NAME

# A run's own folders, and the thumbnails of macOS archives and Synology drives.
_SKIPPED = {"results", "logs", "exports", "__MACOSX", "@eaDir"}


def unlisted_photos(folder: Path, listed: Iterable[Path]) -> list[str]:
    """Their paths from `folder`."""
    seen = {_identity(path) for path in (folder, *listed)}

    def is_new(path: Path) -> bool:
        identity = _identity(path)
        new = identity is not None and identity not in seen and not path.name.startswith(".")
        if new:
            seen.add(identity)
        return new

    found: list[Path] = []
    for parent, folders, files in os.walk(folder, followlinks=True):
        folders[:] = [name for name in sorted(folders) if name not in _SKIPPED and is_new(Path(parent, name))]
        found += filter(is_new, (Path(parent, name) for name in sorted(files) if PHOTO_NAME.fullmatch(name)))
    # A name that isn't UTF-8 could not be written to the report.
    return [path.relative_to(folder).as_posix().encode(errors="replace").decode() for path in found]


def _identity(path: Path) -> tuple[int, int] | None:
    """The same through any link, and however the file system spells the name."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
