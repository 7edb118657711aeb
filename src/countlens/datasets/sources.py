"""The files of a published dataset, from a URL or from a local copy."""

import hashlib
from pathlib import Path
from urllib.parse import urlsplit

import pyarrow as pa
import pyarrow.parquet as pq

from countlens.core.errors import InputError
from countlens.datasets.download import download_file
from countlens.datasets.hub import download_hub_file, hub_file
from countlens.datasets.locations import describe, is_url

__all__ = ["describe", "is_url", "local_copy", "split_file"]


def local_copy(location: str, cache: Path) -> Path:
    """The path of a local file as it is. A URL is downloaded into `cache` once, under a name of its own."""
    if not is_url(location):
        if not Path(location).is_file():
            raise InputError(f"There is no file {location}. Correct the path in the config.")
        return Path(location)
    key = hashlib.sha256(location.encode()).hexdigest()[:16]
    name = Path(urlsplit(location).path).name
    copy = cache / f"{key}-{name}"
    if copy.is_file():
        return copy
    if file := hub_file(location):
        download_hub_file(file, copy)
    else:
        download_file(location, copy)
    return copy


def split_file(source: str, split: str, cache: Path) -> Path:
    """A local copy of a split's Parquet file. `source` is laid out like a dataset on the Hugging Face hub."""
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
