"""Recognise the format of a folder's detection labels, and read them with one entry for each photo."""

import posixpath
import re
from collections.abc import Callable
from typing import NamedTuple, NoReturn

from countlens.core.errors import InputError
from countlens.datasets.detection import coco, corrections, cvat, labelme, masks, table, unread, voc, yolo
from countlens.datasets.detection.folder import Folder, folded, stem
from countlens.datasets.detection.labels import Labels, Photo
from countlens.datasets.detection.merging import merge_repeats
from countlens.datasets.photos.wording import spelling_key
from countlens.datasets.specs import PhotoFolder

_IGNORED_REGION = re.compile(r"ignored?(regions?|areas?)?|don'?tcare")
"""What VisDrone, KITTI and others call a region whose objects have no labels."""


class Format(NamedTuple):
    title: str
    find: Callable[[Folder], list[str]]
    """Gives the files by which the format is recognised, or none."""
    read: Callable[[Folder, list[str]], Labels]


FORMATS = {
    "coco": Format("COCO labels", coco.find, coco.read),
    "voc": Format("Pascal VOC labels", voc.find, voc.read),
    "yolo": Format("YOLO labels", yolo.find, yolo.read),
    "labelme": Format("LabelMe JSON", labelme.find, labelme.read),
    "cvat": Format("CVAT's XML", cvat.find, cvat.read),
    "table": Format("a table of points or boxes", table.find, table.read),
}
_FOR_TRAINING = ("coco", "voc", "yolo")
"""People convert their labels to these and keep the source beside them, so these are read first."""


def has_labels(folder: Folder) -> bool:
    """Whether the folder has detection labels that a person made or checked."""
    marked = corrections.find(folder)
    return any(entry.is_checked for entry in marked) or bool(_find(corrections.without(folder, marked), None))


def read_labels(spec: PhotoFolder) -> tuple[Format, Labels]:
    """The labels in one format, and the corrections of what `countlens count` marked."""
    folder = Folder(spec.folder, spec.columns)
    marked = corrections.find(folder)
    rest = corrections.without(folder, marked)
    found = _find(rest, spec.format or ("table" if spec.columns else None))
    if found:
        label_format, labels = _read_one_format(rest, found)
    elif marked and not spec.columns and spec.format in (None, "labelme"):
        label_format, labels = FORMATS["labelme"], Labels()
    else:
        _refuse_folder(rest)

    accounted_for = {photo.file for photo in labels.photos}.union(*labels.set_aside.by_reason.values())
    unlisted = [photo for photo in rest.photos if photo not in accounted_for]
    labels.set_aside.extend("Photos that the labels don't list", unlisted)
    masks.mark_doubts(labels, spec)
    merge_repeats(labels)
    if marked:
        corrections.add(labels, marked, folder, spec.labels)
    _set_aside_unusable(labels, folder)
    if not any(photo.boxes for photo in labels.photos):
        unread.refuse_known_form(rest)
        if not found and not any(entry.is_checked for entry in marked):
            raise InputError(
                f"{folder.root} has only a model's points, which nobody has checked. "
                f"To make labels of them, {corrections.HOW_TO_CHECK}."
            )
        raise InputError(
            f"{folder.root}: no label belongs to any photo in this folder, read as {label_format.title}. "
            f"Export the labels with the photos, under the same names. {' '.join(labels.set_aside.notes())}"
        )
    return label_format, labels


def _find(folder: Folder, format_name: str | None) -> dict[str, list[str]]:
    """The files of each format that the folder has."""
    found = {}
    for name in [format_name] if format_name else FORMATS:
        if files := FORMATS[name].find(folder):
            found[name] = files
    return found


def _read_one_format(folder: Folder, found: dict[str, list[str]]) -> tuple[Format, Labels]:
    sources = {name: files for name, files in found.items() if name not in _FOR_TRAINING}
    converted = {name: files for name, files in found.items() if name in _FOR_TRAINING}
    if not converted:
        return _read_only_format(folder, sources)
    label_format, labels = _read_only_format(folder, converted)
    if sources and not any(photo.boxes for photo in labels.photos):  # A classes.txt alone looks like YOLO.
        return _read_only_format(folder, sources)
    for name, files in sources.items():
        labels.notes.append(
            f"The folder also has {FORMATS[name].title}, as in {files[0]}. To read that instead, set `format: {name}`."
        )
    return label_format, labels


def _read_only_format(folder: Folder, found: dict[str, list[str]]) -> tuple[Format, Labels]:
    if len(found) > 1:
        examples = " and ".join(files[0] for files in found.values())
        raise InputError(
            f"{folder.root} has labels in several formats: {examples}. "
            f"Keep one, or set the photos' `format` in the config to {' or '.join(found)}."
        )
    [(name, files)] = found.items()
    return FORMATS[name], FORMATS[name].read(folder, files)


def _refuse_folder(folder: Folder) -> NoReturn:
    unread.refuse_known_form(folder, has_names=bool(yolo.find(folder)))
    unread.refuse_table(folder)
    raise InputError(
        f"{folder.root} has no metadata.csv, and no other labels that countlens reads. {unread.other_files(folder)}"
        "Add a metadata.csv with file_name, label and count, or with file_name, label, x and y for each object. Or "
        "export the labels as COCO JSON, Pascal VOC, LabelMe JSON, CVAT's XML, or YOLO with its data.yaml or "
        "classes.txt."
    )


def _set_aside_unusable(labels: Labels, folder: Folder) -> None:
    """Take out the photos of which no count can be known or stored."""
    unused_names = {_rough_name(file) for file in labels.unused_files if (folder.root / file).stat().st_size}
    usable = []
    for photo in labels.photos:
        if fault := _fault(photo, unused_names):
            labels.set_aside.add(fault, photo.file)
        else:
            usable.append(photo)
    labels.photos = usable


def _fault(photo: Photo, unused_names: set[str]) -> str | None:
    if re.search(r"[\ud800-\udfff]", photo.file):
        return "Photos whose name is not UTF-8 (rename them)"
    if not photo.has_label_file and _rough_name(photo.file) in unused_names:
        return "Photos whose label file seems to have another spelling, folder or format"
    if any(_IGNORED_REGION.fullmatch(spelling_key(name)) for name in photo.present_classes):
        return "Photos with a region whose objects are not labelled"
    return None


def _rough_name(file: str) -> str:
    """What is left of a name when a tool mangles its accents and spaces, or adds a hash or a suffix."""
    name = folded(stem(posixpath.basename(file)))
    name = re.sub(r"^[0-9a-f]{8}(-|__)|[._](jpe?g|png)(\.rf\.\w+)?$", "", name)
    return re.sub(r"[^a-z0-9]", "", name)
