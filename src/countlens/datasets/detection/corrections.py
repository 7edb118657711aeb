"""The LabelMe files of `countlens count --marked`, which a person corrects. They join a folder's other labels.

Each has the flag `checked`. Until that is ticked, its points are a model's and count for nothing.
"""

import filecmp
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from countlens.datasets import cells
from countlens.datasets.detection import labelme, marks, sidecars
from countlens.datasets.detection.folder import Folder, ancestors
from countlens.datasets.detection.labelme import LabelFile
from countlens.datasets.detection.labels import Labels, Photo
from countlens.datasets.detection.merging import merge_repeats
from countlens.datasets.photos.wording import Wanted, class_key

CHECKED = "checked"
HOW_TO_CHECK = f"correct each photo's points in LabelMe, tick `{CHECKED}` under Flags, and save"
_UNCHECKED = f"LabelMe files with a model's points that nobody has checked; {HOW_TO_CHECK}"
_REPLACED = "a checked LabelMe file of the same photo replaces the labels"
_VIEWS = ("points", "plain")
_HAS_FLAG = rb'(?i)"flags"\s*:\s*\{[^{}]*"\s*checked\s*"'


class Marked(NamedTuple):
    """A LabelMe file that has the flag, and the photo that lies with it."""

    file: str
    content: LabelFile
    photo: str | None
    is_checked: bool


def find(folder: Folder) -> list[Marked]:
    found = []
    for file in labelme.find(folder):
        if not folder.opens_with(file, _HAS_FLAG, within=-1):
            continue
        content = LabelFile.at(folder.root / file)
        flags = {name.strip().lower(): value for name, value in content.flags.items()}
        if CHECKED in flags:
            is_checked = marks.is_set(CHECKED, flags[CHECKED], str(folder.root / file))
            found.append(Marked(file, content, labelme.photo_beside(folder, file, content), is_checked))
    return found


def without(folder: Folder, marked: list[Marked]) -> Folder:
    """The folder as other readers must see it. A copy of a photo would rival its original for that one's labels."""
    if not marked:
        return folder
    hidden = {entry.file for entry in marked} | {entry.photo for entry in marked if entry.photo}
    outputs = _output_folders(folder, marked)
    hidden.update(photo for photo in folder.photos if photo.startswith(outputs))
    return replace(folder, hidden=frozenset(hidden))


def _output_folders(folder: Folder, marked: list[Marked]) -> tuple[str, ...]:
    """`--marked` puts the files into photos/, and beside that a page with two more views of each photo."""
    parents: set[str] = set()
    for entry in marked:
        parents.update(path.removesuffix("photos/") for path in ancestors(entry.file) if path.endswith("photos/"))
    outputs = []
    for parent in parents:
        views = [f"{parent}{name}/" for name in _VIEWS]
        if all((folder.root / view).is_dir() for view in views):
            outputs += views
    return tuple(outputs)


def add(labels: Labels, marked: list[Marked], folder: Folder, wanted: Wanted) -> None:
    """Add the checked photos to the folder's other `labels`."""
    checked = Labels(set_aside=labels.set_aside, notes=labels.notes)
    names = _ClassNames(labels.classes, wanted)
    every_class = set(labels.classes)
    for entry in marked:
        every_class.update(shape.label for shape in entry.content.shapes)

    for entry in marked:
        if not entry.is_checked:
            labels.set_aside.add(_UNCHECKED, entry.file)
        elif not entry.photo:
            labels.set_aside.add(sidecars.NO_PHOTO, entry.file)
        else:
            photo = labelme.read_photo(entry.photo, entry.content, folder.root / entry.file, checked)
            counted = entry.content.counted
            if counted is None:  # Then only an empty file says that something is absent.
                counted = [] if entry.content.shapes else sorted(every_class)
            _name_classes(photo, counted, names)
            checked.photos.append(photo)
    merge_repeats(checked)
    if labels.photos and checked.photos:
        _join(checked.photos, labels, folder)
    labels.photos += checked.photos
    for photo in checked.photos:
        labels.classes += sorted(photo.searched_for or ())


class _ClassNames:
    """A marked file names a class as the question words it: "red blood cells" for RBC, or "cats" for cat."""

    def __init__(self, classes: list[str], wanted: Wanted) -> None:
        self._by_key: dict[str, list[str]] = defaultdict(list)
        for name, wording in wanted.items() if isinstance(wanted, Mapping) else ():
            if wording:
                self._by_key[_key(wording)].append(name)
        worded = set(self._by_key)
        for name in dict.fromkeys(classes):
            if _key(name) not in worded:
                self._by_key[_key(name)].append(name)

    def of(self, written: str) -> list[str]:
        """The classes that the name stands for."""
        return self._by_key.get(_key(written)) or [written]


def _key(name: str) -> str:
    return class_key(cells.typed_class(name) if name.strip() else name)


def _name_classes(photo: Photo, counted: list[str], names: _ClassNames) -> None:
    """Call the photo's classes as the other labels do. One that was `counted` and has no shape is absent."""
    searched_for = set()
    for written in (*map(cells.typed_class, filter(str.strip, counted)), *photo.present_classes):
        searched_for.update(names.of(written))
    photo.searched_for = searched_for
    photo.boxes = [box._replace(class_name=names.of(box.class_name)[0]) for box in photo.boxes]
    photo.uncertain = {names.of(written)[0]: reason for written, reason in photo.uncertain.items()}
    photo.state_absent(searched_for - photo.present_classes)


def _join(checked: list[Photo], labels: Labels, folder: Folder) -> None:
    """A copy of a labelled photo takes over its split, and the classes that were checked. Others are for training.

    Doubtful photos are the ones that get corrected, so they would be no fair test.
    """
    by_size: dict[int, list[Photo]] = defaultdict(list)
    for photo in labels.photos:
        by_size[(folder.root / photo.file).stat().st_size].append(photo)
    splits = {photo.split for photo in labels.photos if photo.boxes}
    has_splits = None not in splits and len(splits) > 1

    for photo in checked:
        path = folder.root / photo.file
        photo.is_correction = True
        for earlier in by_size[path.stat().st_size]:
            if filecmp.cmp(path, folder.root / earlier.file, shallow=False):
                earlier.uncertain.update(dict.fromkeys(photo.searched_for or (), _REPLACED))
                photo.is_correction = False
                photo.split = earlier.split or photo.split
                photo.group, photo.own_columns = earlier.group, earlier.own_columns
        if has_splits:
            photo.split = photo.split or "train"
    labels.notes.append(f"Checked LabelMe files join these labels: {len(checked):,}.")
