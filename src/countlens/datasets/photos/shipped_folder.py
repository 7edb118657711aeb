"""Which files of an entry under `photos` are tables as a benchmark ships them, and where their photos are."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from countlens.core.errors import InputError
from countlens.datasets.detection.folder import Folder
from countlens.datasets.locations import describe, is_url
from countlens.datasets.opening import open_repository
from countlens.datasets.photos.embedded import image_columns
from countlens.datasets.photos.metadata import METADATA_FILES
from countlens.datasets.photos.shipped import ShippedQuestions, read_shipped, split_of_table
from countlens.datasets.photos.splits import listing
from countlens.datasets.repository import Repository, find_photos, matching
from countlens.datasets.specs import PhotoFolder

_HEAD_BYTES = 2**20
_LFS_POINTER = rb"\Aversion https://git-lfs"


def download(spec: PhotoFolder) -> None:
    """Fetch the files that an entry with a URL needs into its `folder`. Once they are there, this needs no network."""
    repository = open_repository(spec.path)
    if repository.only_table:
        names = [repository.only_table]
    elif any(posixpath.basename(name) in METADATA_FILES for name in repository.names):
        names = repository.names  # An image folder
    else:
        names = _chosen(matching(repository.names, "*.parquet"), spec)
    if not repository.fetch(names):
        raise InputError(
            f"{describe(spec.path)} has no Parquet file and no metadata file that can be found. For most datasets the "
            "hub keeps a Parquet copy, as hf://datasets/OWNER/NAME@refs/convert/parquet. Or give a local copy."
        )


def embedded_tables(folder: Folder) -> list[str]:
    """The folder's Parquet files that hold images, or that stand in for such files in a git clone."""
    tables = folder.ending_in(".parquet")
    return [name for name in tables if image_columns(folder.root / name) or folder.opens_with(name, _LFS_POINTER, 30)]


def json_tables(folder: Folder) -> list[str]:
    """The JSON file that has the column of counts which `columns` names, if there is one."""
    if not (column := (folder.columns or {}).get("count")):
        return []
    key = f'(?i)"{re.escape(column.rpartition(".")[2])}"\\s*:'.encode()
    tables = [name for name in folder.ending_in(".json", ".jsonl") if folder.opens_with(name, key, _HEAD_BYTES)]
    if len(tables) > 1:
        raise _rivals(folder.root, tables)
    return tables


def read_shipped_folder(spec: PhotoFolder, tables: Sequence[str]) -> ShippedQuestions:
    """`tables` are the candidates in the entry's folder. An entry that names a Parquet file has only that."""
    repository = open_repository(str(spec.folder))
    if repository.only_table and not image_columns(spec.folder):
        _refuse_links(read_shipped([spec.folder], repository.root, spec.columns), spec)
        raise InputError(f"{spec.folder} holds no images. Give the folder that holds it and the photos.")
    names = [repository.only_table] if repository.only_table else _chosen(tables, spec)
    shipped = read_shipped([repository.root / name for name in names], repository.root, spec.columns)
    _refuse_links(shipped, spec)
    return _with_photos(shipped, repository, posixpath.dirname(names[0]))


def _chosen(tables: Sequence[str], spec: PhotoFolder) -> list[str]:
    """Those that `table` names, or else all, as long as they are the splits of one dataset."""
    if spec.table:
        if chosen := matching(tables, spec.table):
            return chosen
        raise InputError(f"{describe(spec.path)} has no table like {spec.table}. It has: {listing(tables) or 'none'}.")
    parts = {_part_of(name) for name in tables}
    if len(parts) > 1:
        raise _rivals(describe(spec.path), parts)
    return list(tables)


def _part_of(name: str) -> str:
    """A pattern for the files that belong with this one. Train, validation and test belong together."""
    path = Path(name)
    shard = re.match(r"(.+)-\d{5}-of-\d{5}", path.name)
    if split_of_table(path):
        is_in_split_folder = split_of_table(path.with_name("file")) is not None
        return (path.parent.parent / "*/*.parquet" if is_in_split_folder else path.with_name("*.parquet")).as_posix()
    return path.with_name(f"{shard[1]}-*.parquet" if shard else "*.parquet").as_posix()


def _rivals(place: object, tables: Sequence[str] | set[str]) -> InputError:
    return InputError(
        f"{place} has several sets of questions: {listing(tables)}. Choose one, with --table '{min(tables)}' on the "
        "command line or with the key `table` in a config."
    )


def _refuse_links(shipped: ShippedQuestions, spec: PhotoFolder) -> None:
    if any(is_url(question.file_name) for question in shipped.questions):
        raise InputError(
            f"{describe(spec.path)} holds links to its photos, which only an entry under `benchmarks` downloads. "
            "Pixmo-Count has one: countlens evaluate MODEL pixmo-count --source FOLDER."
        )


def _with_photos(shipped: ShippedQuestions, repository: Repository, table_folder: str) -> ShippedQuestions:
    """A photo that is not found keeps its name, and is refused when the files are checked."""
    named = {question.file_name for question in shipped.questions if not question.stored_at}
    if not named:
        return shipped
    found = find_photos(named, table_folder, repository.names)
    questions = [replace(one, file_name=found.get(one.file_name, one.file_name)) for one in shipped.questions]
    return replace(shipped, questions=questions)
