"""A question for each photo and class whose count is known, and for a sample of the absent classes."""

import math
import posixpath
import random
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from countlens.core.errors import InputError
from countlens.datasets.detection import coco, voc, yolo
from countlens.datasets.detection.labels import Folder, Labels, Photo
from countlens.datasets.file import Row
from countlens.datasets.photos.settings import PhotoSettings
from countlens.datasets.photos.splits import SPLITS
from countlens.datasets.photos.wording import phrases, plural

Aside = dict[str, list[str]]


class Format(NamedTuple):
    title: str
    find: Callable[[Folder], list[str]]
    read: Callable[[Folder, list[str]], Labels]


FORMATS = {
    "coco": Format("COCO", coco.find, coco.read),
    "voc": Format("Pascal VOC", voc.find, voc.read),
    "yolo": Format("YOLO", yolo.find, yolo.read),
}


def read_questions(root: Path, settings: PhotoSettings) -> tuple[list[Row], list[str], Aside]:
    """Rows like those of a metadata file, with `boxes` and their `frame`; notes; and what is set aside, by reason."""
    title, labels = _read(Folder(root), settings)
    aside, photos = labels.aside, _merged(labels)
    if not any(photo.boxes for photo in photos):
        raise InputError(
            f"{root}: no {title} label belongs to any photo in this folder. Export the labels with the photos."
        )
    boxed = {box.name for photo in photos for box in photo.boxes or []}
    named = dict.fromkeys(name for name in labels.classes if name in boxed or settings.labels)
    aside["Classes with no object in any photo"] += [n for n in dict.fromkeys(labels.classes) if n not in named]
    worded = phrases(named, settings.labels, plural)
    classes: dict[str, list[str]] = defaultdict(list)  # Those with one wording are counted together.
    for name in sorted(worded):
        classes[worded[name]].append(name)

    for photo in photos if settings.unlabelled == "skip" else []:
        if not photo.boxes and photo.lacks is None:
            aside["Photos with no label file" if photo.boxes is None else "Photos with no object"].append(photo.file)
    photos = [photo for photo in photos if photo.boxes or photo.lacks is not None or settings.unlabelled == "empty"]
    rows = [row for photo in photos for row in _present(photo, worded, classes, aside)]
    if not rows:
        raise InputError(f"{root}: no photo has a known number of {', '.join(classes)}. Choose other `labels`.")
    rows += _absent(photos, classes, round(len(rows) * settings.absent / (1 - settings.absent)), settings.seed)

    wording = ", ".join(f'{"+".join(names)} as "{label}"' for label, names in list(classes.items())[:100])
    notes = [
        f"Read as {title} labels. The classes are asked about so: {wording}{', and more' * (len(classes) > 100)}.",
        f"Up to {100 * settings.absent:g}% of the questions are about a class with no box in the photo, whose count "
        "is taken as 0. If objects may lack a box, set `absent: 0`."
        if settings.absent
        else "No question is about a class with no box in the photo (`absent: 0`).",
        "A photo with no label file or no object is "
        + (
            "set aside (`unlabelled: skip`)."
            if settings.unlabelled == "skip"
            else "taken as empty (`unlabelled: empty`)."
        ),
    ]
    return sorted(rows, key=lambda row: row["id"]), notes, aside


def _read(folder: Folder, settings: PhotoSettings) -> tuple[str, Labels]:
    found = {
        name: files for name in FORMATS if settings.format in (None, name) if (files := FORMATS[name].find(folder))
    }
    if not found:
        raise InputError(
            f"{folder.root} has no metadata.csv, and no other labels. Add one with file_name, label and count, "
            "or export the labels as COCO JSON, Pascal VOC, or YOLO with its data.yaml or classes.txt."
        )
    if len(found) > 1:
        raise InputError(
            f"{folder.root} has labels in several formats: {' and '.join(files[0] for files in found.values())}. "
            f"Keep one, or set the photos' `format` in the config to {' or '.join(found)}."
        )
    ((name, files),) = found.items()
    labels = FORMATS[name].read(folder, files)
    known = {photo.file for photo in labels.photos}.union(*labels.aside.values())
    labels.aside["Photos that the labels don't list"] += [photo for photo in folder.photos if photo not in known]
    return FORMATS[name].title, labels


def _merged(labels: Labels) -> list[Photo]:
    """Identical boxes count once. A photo labelled twice, as by two people, keeps the counts on which they agree."""
    first: dict[str, Photo] = {}
    for photo in labels.photos:
        boxes = list({box if box.corners else index: box for index, box in enumerate(photo.boxes or [])}.values())
        if photo.boxes and len(boxes) < len(photo.boxes):
            labels.aside["Repeats of an identical box, which counts once"].append(photo.file)
            photo.boxes = boxes
        if (earlier := first.setdefault(photo.file, photo)) is not photo:
            ours, theirs = (Counter(box.name for box in one.boxes or []) for one in (photo, earlier))
            disputed = (name for name in ours | theirs if ours[name] != theirs[name])
            earlier.unsure |= photo.unsure | dict.fromkeys(disputed, "two sets of labels give different counts")
            earlier.split = max(earlier.split, photo.split, key=(None, *SPLITS).index)
    return list(first.values())


def _present(photo: Photo, worded: dict[str, str], classes: dict[str, list[str]], aside: Aside) -> Iterator[Row]:
    there = {box.name for box in photo.boxes or []}.union(photo.unsure)
    for label in {worded[name] for name in there if name in worded}:
        doubts = [photo.unsure[name] for name in classes[label] if name in photo.unsure]
        if not all(name in there or photo.rules_out(name) for name in classes[label]):
            doubts.append("not all of their objects are labelled")
        if doubts:
            aside[f"Questions where {doubts[0]}"].append(f"{photo.file}#{'+'.join(classes[label])}")
        else:
            yield _row(photo, label, classes[label])


def _absent(photos: list[Photo], classes: dict[str, list[str]], n: int, seed: int) -> list[Row]:
    """Dealt out over the photos. Each draws for itself, so that a change to one hardly moves the others'."""
    drawn, labels = [], sorted(classes)
    for photo in photos if n else []:
        rng = random.Random(f"{seed} {photo.file}")
        there = {box.name for box in photo.boxes or []}.union(photo.unsure)
        most, turn = 1 + math.ceil(n / len(photos)), rng.random()
        tried = rng.sample(labels, len(labels) if photo.lacks is not None else min(len(labels), len(there) + most))
        absent = [label for label in tried if there.isdisjoint(classes[label])]
        known = [label for label in absent if all(map(photo.rules_out, classes[label]))]
        drawn += [(rank + turn, photo, label) for rank, label in enumerate(known[:most])]
    return [_row(photo, label, classes[label]) for _, photo, label in sorted(drawn, key=lambda one: one[0])[:n]]


def _row(photo: Photo, label: str, names: list[str]) -> Row:
    boxes = [box.corners for box in photo.boxes or [] if box.name in names]
    # Roboflow makes several versions of one photo.
    original = re.match(r"(.+?)(_(?:jpe?g|png))*\.rf\.[0-9a-f]{32}", posixpath.basename(photo.file), re.IGNORECASE)
    return {
        "id": f"{photo.file}#{'+'.join(names)}", "file_name": photo.file, "label": label, "count": len(boxes),
        "question": None, "split": photo.split, "group": original and original[1], "place": photo.file, "faults": [],
        "boxes": list(filter(None, boxes)), "frame": photo.frame,
    }  # fmt: skip
