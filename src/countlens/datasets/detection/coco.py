"""COCO's JSON, and that of LVIS. One annotation is one object, however many polygons it has."""

import json
import posixpath
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from countlens.core.errors import InputError
from countlens.datasets import cells
from countlens.datasets.detection.labels import Box, Folder, Labels, Photo, split_of

MAX_MEGABYTES = 1000
_OTHER_TASKS = ("captions_", "person_keypoints_", "stuff_", "panoptic_", "image_info_")


def find(folder: Folder) -> list[str]:
    files = [file for file in folder.ending_in(".json") if not posixpath.basename(file).startswith(_OTHER_TASKS)]
    files = [
        file for file in files if re.search(rb'"(images|annotations)"', folder.head(file, 2**22).replace(b"\0", b""))
    ]
    return [file for file in files if posixpath.basename(file).startswith("instances")] or files


def read(folder: Folder, files: list[str]) -> Labels:
    labels = Labels([], [])
    for file in files:
        path = folder.root / file
        content = _load(path)
        names: dict[str, str] = {}
        photos: dict[str, Photo] = {}
        for place, entry in _entries(path, content, "categories"):
            with _faults(place):
                names[_new_id(entry, names)] = _name(entry)
        sought = set(names.values())
        for place, entry in _entries(path, content, "images"):
            with _faults(place):
                written = entry.get("file_name") or entry.get("coco_url") or entry["file_name"]
                found = folder.photo_for(written, file)
                photo = photos[_new_id(entry, photos)] = Photo(found or "", split_of(file) or split_of(found or ""), [])
                photo.sought = sought
                photo.frame = (float(entry["width"]), float(entry["height"])) if entry.get("width") else None
                if "neg_category_ids" in entry:
                    photo.lacks = {names[_key(key)] for key in entry["neg_category_ids"]}
                for key in entry.get("not_exhaustive_category_ids", ()):
                    photo.unsure[names[_key(key)]] = "not all of their objects are labelled"
            if not found:
                labels.aside["Labelled photos that are not in the folder"].append(written)
        for place, entry in _entries(path, content, "annotations"):
            with _faults(place):
                _annotate(entry, photos, names)
        labels.classes += names.values()
        labels.photos += [photo for photo in photos.values() if photo.file]
    return labels


def _annotate(entry: dict[str, Any], photos: dict[str, Photo], names: dict[str, str]) -> None:
    if "segments_info" in entry or "caption" in entry:
        raise ValueError("it is a panoptic or caption label, which gives no counts")
    for key, known, where in (("image_id", photos, "images"), ("category_id", names, "categories")):
        if _key(entry[key]) not in known:
            raise ValueError(f"its {key} {entry[key]!r} is not under `{where}`")
    photo, name = photos[_key(entry["image_id"])], names[_key(entry["category_id"])]
    if (crowd := str(entry.get("iscrowd") or 0).lower()) in ("1", "1.0", "true"):
        photo.unsure[name] = "a crowd region (`iscrowd`) stands for an unknown number of objects"
    elif crowd not in ("0", "false"):
        raise ValueError(f"its iscrowd is {entry['iscrowd']!r}, not 0 or 1")
    corners = None
    if entry.get("bbox"):
        left, top, width, height = map(float, entry["bbox"])
        corners = left, top, left + width, top + height
    assert photo.boxes is not None
    photo.boxes.append(Box(name, corners, entry.get("area")))


def _load(path: Path) -> Any:
    if path.stat().st_size > MAX_MEGABYTES * 10**6:
        raise InputError(f"{path} is larger than the limit of {MAX_MEGABYTES:,} MB. Split it into several files.")

    def without_outline(entry: dict[str, Any]) -> dict[str, Any]:
        entry.pop("segmentation", None)  # Most of the file, and several times as much in memory.
        return entry

    try:
        return json.loads(path.read_bytes(), object_hook=without_outline)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}, line {error.lineno}, column {error.colno}: this is not valid JSON ({error.msg}). Export it again."
        ) from None
    except (UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{path} can't be read ({error}). Save it as JSON in UTF-8.") from None


def _entries(path: Path, content: Any, key: str) -> Iterator[tuple[str, Any]]:
    if not isinstance(content, dict) or not isinstance(content.get(key), list):
        raise InputError(f"{path} has no list `{key}`, as COCO labels do. Export them again, or move this file away.")
    return ((f"{path}, entry {number} of `{key}`", entry) for number, entry in enumerate(content[key], 1))


@contextmanager
def _faults(place: str) -> Iterator[None]:
    try:
        yield
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        fault = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{place}: {fault}. Correct it, or export the labels again.") from None


def _key(value: object) -> str:
    return str(value).removesuffix(".0")


def _name(category: dict[str, Any]) -> str:
    if not (name := cells.optional_text(category["name"])):
        raise ValueError("its name is empty")
    return name


def _new_id(entry: dict[str, Any], taken: dict[str, Any]) -> str:
    if (key := _key(entry["id"])) in taken:
        raise ValueError(f"an earlier entry has its id {key} too")
    return key
