"""The files of a published dataset, from a URL or from a local copy."""

import hashlib
from pathlib import Path
from urllib.parse import urlsplit

import pyarrow as pa
import pyarrow.parquet as pq

from countlens.core.errors import InputError
from countlens.datasets.download import download_file


def is_url(location: str) -> bool:
    return "://" in location


def local_copy(location: str, cache: Path) -> Path:
    """A local file as it is. A URL is downloaded once, under a name of its own."""
    if not is_url(location):
        if not Path(location).is_file():
            raise InputError(f"There is no file {location}. Correct the path in the config.")
        return Path(location)
    key = hashlib.sha256(location.encode()).hexdigest()[:16]
    target = cache / f"{key}-{Path(urlsplit(location).path).name}"
    return target if target.is_file() else download_file(location, target)


def split_file(source: str, split: str, cache: Path) -> Path:
    """A split's Parquet file, where the Hugging Face hub keeps it."""
    location = f"{source.rstrip('/')}/data/{split}-00000-of-00001.parquet"
    path = local_copy(location, cache)
    try:
        pq.read_metadata(path)
    except (pa.ArrowException, OSError):
        if is_url(location):
            path.unlink()  # Or the next run would find it in the cache.
        raise InputError(
            f"{location} is not a Parquet file. Check `source`; in a git clone, run `git lfs pull`."
        ) from None
    return path


def describe(location: str) -> str:
    """For a stamp, which is published: no folder of this machine, no password and no token."""
    if not is_url(location):
        return Path(location).resolve().name
    url = urlsplit(location)
    return f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path}"
