"""A location is a path or a URL. What a URL names is downloaded into the study."""

from pathlib import Path
from urllib.parse import urlsplit

from countlens.core.digests import digest

_COPIES = Path("results/downloads/sources")
_TABLE_SUFFIXES = (".parquet", ".json", ".jsonl", ".csv", ".tsv")


def is_url(location: str) -> bool:
    return "://" in location


def local_place(location: str) -> Path:
    """The path itself, or the folder that a URL's files are downloaded to. Entries with one URL share that folder."""
    if is_url(location):
        return _COPIES / digest(location.rstrip("/"))
    return Path(location).expanduser()


def names_a_table(url: str) -> bool:
    """Whether a URL names one file, and not a dataset."""
    return url.partition("?")[0].lower().endswith(_TABLE_SUFFIXES)


def describe(location: str) -> str:
    """A location as a stamp may publish it: without this machine's folders, a password or a token."""
    if not is_url(location):
        return Path(location).resolve().name
    url = urlsplit(location)
    host = url.netloc.rpartition("@")[2]
    return f"{url.scheme}://{host}{url.path}"
