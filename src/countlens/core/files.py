"""What every stored file has in common: it appears whole or not at all, and says what made it."""

import json
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from countlens import __version__
from countlens.core.errors import InputError

FORMAT_VERSION = 1
STAMP_KEY = "countlens"

Stamp = dict[str, Any]
"""What made a file: model, revision, dtype, prompts, seed, the content hash of its dataset, ..."""

_LIBRARIES = ("numpy", "PIL", "pyarrow", "h5py", "sklearn", "torch", "transformers", "open_clip")


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` once the block has finished."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".partial.{path.name}")
    try:
        yield scratch
        with scratch.open("rb") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def encode_stamp(stamp: Mapping[str, Any]) -> str:
    """Add the format version and, unless the stamp is handed on, the versions of the libraries in use."""
    versions = {name: str(sys.modules[name].__version__) for name in _LIBRARIES if name in sys.modules}
    versions["countlens"] = __version__
    return json.dumps({"versions": versions, **stamp, "format": FORMAT_VERSION}, sort_keys=True)


def decode_stamp(text: str | bytes | None, path: Path) -> Stamp:
    if text is None:
        raise InputError(f"{path} was not written by countlens. Give a file from a results/ folder.")
    stamp: Stamp = json.loads(text)
    if stamp["format"] > FORMAT_VERSION:
        raise InputError(
            f"{path} has format {stamp['format']}, and this countlens reads up to {FORMAT_VERSION}. Upgrade countlens."
        )
    return stamp


def require_same(stamps: Mapping[Path, Stamp], *keys: str) -> None:
    """Refuse files that disagree on any of `keys`, so that a stale one is never mixed in."""
    (first_path, first), *others = stamps.items()
    for path, stamp in others:
        for key in keys:
            if stamp.get(key) != first.get(key):
                raise InputError(
                    f"{path} and {first_path} don't belong together: their {key} is {stamp.get(key)!r} and "
                    f"{first.get(key)!r}. Delete the one that is out of date and run again."
                )
