"""Every Parquet, HDF5 and safetensors file says what made it."""

import json
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from countlens.core import __version__
from countlens.core.errors import InputError

FORMAT_VERSION = 1
STAMP_KEY = "countlens"
STAMPED = (".parquet", ".h5", ".safetensors")

Stamp = dict[str, Any]
"""Model, revision, dtype, prompts, seed, the content hash of the dataset, ..."""

of_this_job: Stamp = {}
"""The `recipe` and `version` that the launcher adds to every stamp."""

_LIBRARIES = ("numpy", "PIL", "pyarrow", "h5py", "sklearn", "torch", "transformers", "open_clip")


def library_versions() -> dict[str, str]:
    return {name: str(sys.modules[name].__version__) for name in _LIBRARIES if name in sys.modules} | {
        "countlens": __version__
    }


def encode_stamp(stamp: Mapping[str, Any]) -> str:
    """A stamp that is handed on keeps its `version`, and the `versions` of its libraries."""
    whole = {"versions": library_versions(), **of_this_job, **stamp, "format": FORMAT_VERSION}
    return json.dumps(whole | {key: of_this_job[key] for key in of_this_job.keys() & {"recipe"}}, sort_keys=True)


def decode_stamp(text: str | bytes | None, path: Path) -> Stamp:
    if text is None:
        raise InputError(f"{path} was not written by countlens. Give a file from a results/ folder.")
    stamp: Stamp = {"version": 1} | json.JSONDecoder().raw_decode(text if isinstance(text, str) else text.decode())[0]
    if stamp["format"] > FORMAT_VERSION:
        raise InputError(
            f"{path} has format {stamp['format']}, and this countlens reads up to {FORMAT_VERSION}. Upgrade countlens."
        )
    stamp.get("settings", {}).pop("code", None)  # The first release hashed its source.
    return stamp


def peek(path: Path) -> Stamp:
    """A file's stamp, without the library of its format, which the Python that plans a run may lack."""
    try:
        with path.open("rb") as file:
            if path.suffix == ".safetensors":  # A length, and so much JSON.
                header = file.read(min(int.from_bytes(file.read(8), "little"), 10**8))
                return decode_stamp(json.loads(header)["__metadata__"][STAMP_KEY], path)
            if path.suffix == ".parquet":  # The footer comes before its length, and holds the key and its value.
                file.seek(-8, 2)
                file.seek(-8 - int.from_bytes(file.read(4), "little"), 2)
                found = re.findall(rb'\x09countlens\x18.{1,4}?(\{"[ -~]*)', file.read(), re.DOTALL)
            else:  # The first object on HDF5's global heap.
                found = re.findall(rb'GCOL.{28}(\{"[ -~]*)', file.read(2**20), re.DOTALL)
            return decode_stamp(found[0], path)
    except (OSError, ValueError, LookupError):
        raise damaged(path) from None


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """The libraries of all three formats report damage without the file's name, and with many types of error."""
    try:
        yield
    except (InputError, MemoryError, FileNotFoundError):
        raise
    except Exception as error:
        raise damaged(path, str(error).strip()) from None


def damaged(path: Path, cause: object = "it has no stamp") -> InputError:
    return InputError(f"{path} is damaged or cut short ({cause}). Restore it, or delete it to have it made again.")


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
