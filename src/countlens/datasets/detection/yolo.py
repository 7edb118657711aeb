"""YOLO: a text file for each photo, with a row for each object, and the classes' names in a file of their own."""

import posixpath
import re
from collections import Counter
from pathlib import Path
from typing import Any

import yaml

from countlens.core.errors import InputError
from countlens.datasets.cells import SPLIT_NAMES
from countlens.datasets.detection.labels import Box, Folder, Labels, Photo, split_of, stem
from countlens.datasets.tables import read_text

_NAME_LISTS = ("classes.txt", "obj.names", "_darknet.labels")


def find(folder: Folder) -> list[str]:
    """The files that name the classes."""
    settings = folder.ending_in(".yaml", ".yml")
    described = [
        file
        for file in settings
        if re.search(rb"(?i)(^|[\r\n])\W*(names|nc)\W*:", folder.head(file, 2**20).replace(b"\0", b""))
    ]
    return described or [file for file in folder.files if posixpath.basename(file).lower() in _NAME_LISTS]


def read(folder: Folder, files: list[str]) -> Labels:
    settings, *others = (_settings(folder.root / file) for file in files)
    for file, other in zip(files[1:], others, strict=True):
        if other["names"] != settings["names"]:
            raise InputError(f"{folder.root / files[0]} and {file} name the classes differently. Keep the right one.")
    labels, splits = Labels(list(settings["names"].values()), []), _splits(folder, files[0], settings)
    texts = {file.lower(): file for file in folder.ending_in(".txt") if file not in files}
    own = {photo: next(filter(None, map(texts.get, _label_paths(photo))), None) for photo in folder.photos}
    uses = Counter(own.values())
    for photo, text in own.items():
        if splits and photo not in splits:
            labels.aside[f"Photos in no split of {files[0]}"].append(photo)
        elif text and uses[text] > 1:
            labels.aside["Photos that share a label file with another"].append(photo)
        else:
            boxes = _boxes(folder.root / text, settings, files[0]) if text else None
            labels.photos.append(Photo(photo, splits.get(photo, split_of(photo)), boxes, (1, 1)))
    places = {posixpath.dirname(text) for text in uses if text and "labels" in text.lower().split("/")}
    orphans = (text for text in texts.values() if text not in uses and posixpath.dirname(text) in places)
    labels.aside["Label files whose photo is not in the folder"] += orphans
    return labels


def _label_paths(photo: str) -> list[str]:
    beside = f"{stem(photo)}.txt".lower()
    return ["/labels/".join(f"/{beside}".rsplit("/images/", 1))[1:], beside]


def _settings(path: Path) -> dict[str, Any]:
    """With `names` by id. A line's position in a list of names is its id, so blank lines count."""
    if path.suffix.lower() not in (".yaml", ".yml"):
        return {"names": {i: name.strip() for i, name in enumerate(read_text(path).splitlines()) if name.strip()}}
    try:
        # This loader keeps the names `no` and `010` as they are written.
        settings = {key.lower(): value for key, value in yaml.load(read_text(path), yaml.BaseLoader).items()}
        names = settings.get("names") or list(map(str, range(int(settings["nc"]))))
        pairs = enumerate(names) if isinstance(names, list) else names.items()
        settings["names"] = {int(key): name.strip() for key, name in pairs}
        if int(settings.get("nc", len(names))) != len(names):
            raise InputError(f"{path}: `nc` is {settings['nc']}, but there are {len(names)} `names`. Correct one.")
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}. Correct it.") from None
    except (ValueError, KeyError, AttributeError, TypeError):
        raise InputError(
            f"{path}: write `names` as a list, such as [cat, dog], or by id, such as {{0: cat}}."
        ) from None
    return settings


def _splits(folder: Folder, file: str, settings: dict[str, Any]) -> dict[str, str | None]:
    """The photos that the YAML lists, each with the last of its splits. Where two splits are one, there is none."""
    here, members = posixpath.dirname(file), {}
    for key in settings.keys() & SPLIT_NAMES:
        entries = settings[key] if isinstance(settings[key], list) else [settings[key]]
        members[SPLIT_NAMES[key]] = {
            photo for entry in entries for photo in _listed(folder, here, settings, str(entry))
        }
    given = [settings[key] for key in settings.keys() & SPLIT_NAMES if settings[key] not in ("", "null", "~")]
    if sum(map(bool, members.values())) < len(given) and any(split_of(photo) for photo in folder.photos):
        return {}  # The paths are another machine's, and the folders' names tell more.
    same = members.get("train") and members["train"] == members.get("validation")
    order = [split for split in ("train", "validation", "test") if split in members]
    return {photo: None if same else split for split in order for photo in members[split]}


def _listed(folder: Folder, here: str, settings: dict[str, Any], entry: str) -> list[str]:
    """Paths often start too high, as Roboflow's ../train/images does, so leading parts go until one fits."""
    parts = [
        part for part in posixpath.join(str(settings.get("path", "")), entry).replace("\\", "/").split("/") if part
    ]
    for start in range(len(parts) if entry else 0):
        place = posixpath.normpath(posixpath.join(here, *parts[start:]))
        if place.endswith(".txt") and place in folder.files:
            lines = filter(None, map(str.strip, read_text(folder.root / place).splitlines()))
            return list(filter(None, (folder.photo_for(line, place) for line in lines)))
        if found := [photo for photo in folder.photos if place == "." or photo.startswith(f"{place}/")]:
            return found
    return []


def _boxes(path: Path, settings: dict[str, Any], source: str) -> list[Box]:
    boxes = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if not (cells := re.findall(r"[^\s;]+", line.replace(", ", " "))):
            continue
        place = f"{path}, line {number}"
        try:
            kind, *values = (
                float(cell.replace(",", ".")) for cell in (cells[0].split(",") if len(cells) == 1 else cells)
            )
        except ValueError:
            raise InputError(f"{place}: {line.strip()!r:.80} is not a class id and coordinates. Correct it.") from None
        if len(values) == 5:
            raise InputError(f"{place}: a sixth number is a detector's confidence. Give true labels, not predictions.")
        if len(values) < 4 or not all(-1 <= value <= 2 for value in values[:4]):
            raise InputError(f"{place}: write a class id and at least four shares of the photo's size, from 0 to 1.")
        if kind not in settings["names"]:
            hint = "If the ids start at 1, give `names` by id, such as {1: cat, 2: dog}, in a data.yaml."
            raise InputError(f"{place}: class {kind:g} has no name in {source}. Add one. {hint}")
        boxes.append(Box(settings["names"][int(kind)], _corners(values, "kpt_shape" in settings), hash(tuple(values))))
    return boxes


def _corners(values: list[float], pose: bool) -> tuple[float, float, float, float]:
    if pose or len(values) == 4 or len(values) % 2:
        x, y, width, height = values[:4]
        return x - width / 2, y - height / 2, x + width / 2, y + height / 2
    return min(values[::2]), min(values[1::2]), max(values[::2]), max(values[1::2])
