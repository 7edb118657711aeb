"""Datasets on the Hugging Face hub or on a plain web server.

Downloads keep the dataset's own layout, and a file that is there already is never fetched again.
"""

import posixpath
import re
from abc import abstractmethod
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote, unquote

from filelock import FileLock
from huggingface_hub import HfUri

from countlens.core.errors import InputError
from countlens.core.files import read_json, write_json
from countlens.core.jobs import progress
from countlens.datasets.hub import download_hub_file, hub_folder, list_hub_dataset
from countlens.datasets.locations import describe, local_place, names_a_table
from countlens.datasets.repository import WORKERS, Repository
from countlens.datasets.streaming import stream_file

_ALL_SHARDS = re.compile(r"[^*]*-\*-of-(\d{5})\.parquet")


class _Remote(Repository):
    @abstractmethod
    def _download(self, name: str) -> None:
        """Put the file in its place under `root`, if the dataset has it."""

    def fetch(self, names: Sequence[str], workers: int = WORKERS) -> dict[str, Path]:
        if lacking := [name for name in names if not (self.root / name).is_file()]:
            self._download_all(lacking, workers)
        return super().fetch(names)

    def _download_all(self, names: Sequence[str], workers: int) -> None:
        """Two entries of a study may share a source, so their jobs take turns."""
        self.root.mkdir(parents=True, exist_ok=True)
        with FileLock(self.root / ".lock"):
            names = [name for name in names if not (self.root / name).is_file()]
            for name in names:
                if not (self.root / name).resolve().is_relative_to(self.root.resolve()):
                    raise InputError(f"The dataset names the file {name!r}, which would lie outside its folder.")
                (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            pool = ThreadPoolExecutor(workers)
            try:
                list(progress(pool.map(self._download, names), "Downloading files", len(names)))
            finally:
                pool.shutdown(cancel_futures=True)


class _OnHub(_Remote):
    """The first listing is kept, so that all files are of one commit, also in a download that is resumed."""

    def __init__(self, root: Path, only_table: str | None, folder: HfUri) -> None:
        super().__init__(root, only_table)
        self._folder = folder
        listing = root / ".listing.json"
        if not listing.is_file():
            commit, paths = list_hub_dataset(folder)
            write_json(listing, {"commit": commit, "paths": paths})
        listed = read_json(listing)
        self._commit = str(listed["commit"])
        self._prefix = f"{folder.path_in_repo}/" if folder.path_in_repo else ""
        self._names = {path.removeprefix(self._prefix) for path in listed["paths"] if path.startswith(self._prefix)}

    @property
    def names(self) -> list[str]:
        return sorted(self._names)

    def _download(self, name: str) -> None:
        if name in self._names:
            file = replace(self._folder, revision=self._commit, path_in_repo=self._prefix + name)
            download_hub_file(file, self.root / name)


class _OnServer(_Remote):
    def __init__(self, root: Path, only_table: str | None, url: str, query: str) -> None:
        super().__init__(root, only_table)
        self._url, self._query = url, query

    @property
    def names(self) -> list[str]:
        return []

    def _fetch_matching(self, pattern: str) -> list[Path]:
        """Without a listing, a star can stand only for the numbers of shards."""
        if shards := _ALL_SHARDS.fullmatch(pattern):
            names = [pattern.replace("*", f"{number:05}") for number in range(int(shards[1]))]
        else:
            names = [pattern.replace("-*.parquet", "-00000-of-00001.parquet")]
        if "*" in names[0] or not self.fetch(names[:1]):
            return []
        return list(self.fetch(names).values())

    def photos(self, wanted: Sequence[str], folder: str, workers: int) -> dict[str, Path]:
        names = {photo: posixpath.join(folder, photo) for photo in wanted}
        files = self.fetch(list(names.values()), workers)
        return {photo: files[name] for photo, name in names.items() if name in files}

    def _download(self, name: str) -> None:
        stream_file(f"{self._url}/{quote(name)}{self._query}", self.root / name)


def open_remote(location: str) -> Repository:
    root = local_place(location)
    url, mark, query = location.partition("?")
    only_table = None
    if names_a_table(url):
        url, _, name = url.rpartition("/")
        only_table = unquote(name)
    folder = hub_folder(url)
    if folder and folder.type == "dataset":
        return _OnHub(root, only_table, folder)
    if not url.lower().startswith(("http://", "https://")):
        raise InputError(f"{describe(location)} is no dataset. Write one on the hub as hf://datasets/OWNER/NAME.")
    return _OnServer(root, only_table, url.rstrip("/"), mark + query)
