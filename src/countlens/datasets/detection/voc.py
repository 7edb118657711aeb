"""Pascal VOC: an XML file for each photo."""

import posixpath
import re
from pathlib import Path
from xml.etree.ElementTree import Element

from countlens.core.errors import InputError
from countlens.datasets.cells import SPLIT_NAMES
from countlens.datasets.detection import marks, namesakes, sidecars, xml_file
from countlens.datasets.detection.folder import Folder, ancestors, split_named, split_of, stem
from countlens.datasets.detection.labels import NO_PLACE, Box, Labels, Photo
from countlens.datasets.detection.matching import Matcher
from countlens.datasets.photos.question import Corners, Frame
from countlens.datasets.tables import read_text

_LIST_FILE = re.compile(r"(?P<root>(.*/)?)imagesets/main/(?P<name>[^/]+)\.txt", re.IGNORECASE)
_LIST_SPLITS = {"default": None, "trainval": "train"} | SPLIT_NAMES
"""The split that each list in ImageSets/Main stands for. A later one overrules an earlier one."""
_CLASS_LIST_ROW = re.compile(r".*\s(-1|0|1)")
"""A list such as cat_train.txt says of each photo whether it shows a cat."""
_OTHER_SHAPES = ("polygon", "point", "robndbox")

_ImageSet = dict[str, str | None]
"""The split of each name that the lists of one ImageSets/Main hold."""


def find(folder: Folder) -> list[str]:
    """All XML files in the folders that have a VOC file, so that a damaged one is refused and not passed over."""
    files = folder.ending_in(".xml")
    recognised = [file for file in files if folder.opens_with(file, rb"(?i)<annotation[\s>]", within=1000)]
    label_folders = {posixpath.dirname(file) for file in recognised}
    return [file for file in files if posixpath.dirname(file) in label_folders]


def read(folder: Folder, files: list[str]) -> Labels:
    labels = Labels(unused_files=folder.ending_in(".txt"))
    image_sets = _read_image_sets(folder)
    matchers = Matcher(folder), Matcher(folder, with_suffix=False)
    photos = []
    matches = []
    for file in files:
        annotation = xml_file.parse(folder.root / file, "annotation", "VOC")
        image_set = _image_set_for(file, image_sets)
        name = _listed_name(file, image_set)
        if image_set and name not in image_set:
            labels.set_aside.add("Label files that no list in ImageSets/Main names", file)
            labels.unused_files.append(file)
            continue
        photo = Photo(file, image_set.get(name))
        match = sidecars.match_photo(*matchers, file, _text(annotation, "filename"))
        if match.photo:
            _add_objects(photo, annotation, folder.root / file)
        photos.append(photo)
        matches.append(match)

    matches = sidecars.drop_stale(matches)
    for photo, match, found in zip(photos, matches, namesakes.settle(folder, matches), strict=True):
        if found:
            photo.file = found
            photo.split = photo.split or split_of(found)
            labels.photos.append(photo)
            labels.classes += [box.class_name for box in photo.boxes]
        else:
            labels.set_aside.add(sidecars.NO_PHOTO, match.label_file)
            labels.unused_files.append(match.label_file)

    labelled = {photo.file for photo in labels.photos}
    unlabelled = [file for file in folder.photos if file not in labelled]
    for file in unlabelled:
        image_set = _image_set_for(file, image_sets)
        name = stem(posixpath.basename(file))
        if not image_set:
            labels.photos.append(Photo(file, split_of(file), has_label_file=False))
        elif name in image_set:
            labels.photos.append(Photo(file, image_set[name], has_label_file=False))
    return labels


def _read_image_sets(folder: Folder) -> dict[str, _ImageSet]:
    """By the folder that has the ImageSets/Main, such as "VOC2007/". One with no list of a usual name is left out."""
    list_files = []
    for file in folder.files:
        if match := _LIST_FILE.fullmatch(file):
            list_files.append(match)
    image_sets: dict[str, _ImageSet] = {}
    for list_name, split in _LIST_SPLITS.items():
        for match in list_files:
            if match["name"].lower() == list_name:
                names = _read_names(folder.root / match.string)
                image_sets.setdefault(match["root"], {}).update(dict.fromkeys(names, split))

    # CVAT names its lists after a project's subsets.
    for match in list_files:
        if match["root"] not in image_sets or match["name"].lower() in _LIST_SPLITS:
            continue
        names = _read_names(folder.root / match.string)
        if not all(_CLASS_LIST_ROW.fullmatch(name) for name in names):
            for name in names:
                image_sets[match["root"]].setdefault(name, split_named(match["name"]))
    return image_sets


def _read_names(path: Path) -> list[str]:
    lines = [line.strip() for line in read_text(path).splitlines()]
    return [re.sub(r"(?i)\.(jpe?g|png|xml)$", "", line) for line in lines if line]


def _image_set_for(file: str, image_sets: dict[str, _ImageSet]) -> _ImageSet:
    """That of the innermost folder around the file that has one."""
    for root in ancestors(file):
        if root in image_sets:
            return image_sets[root]
    return {}


def _listed_name(file: str, image_set: _ImageSet) -> str:
    """A list names a label file by its path below Annotations/, or else by its bare name."""
    path = re.sub(r"(?i)^(.*/)?annotations/", "", stem(file))
    return path if path in image_set else posixpath.basename(path)


def _add_objects(photo: Photo, annotation: Element, path: Path) -> None:
    """Only the annotation's own children count: a person's parts have names and boxes too."""
    objects = annotation.findall("object") + annotation.findall("objects/object")
    for number, element in enumerate(objects, 1):
        place = f"{path}, object {number}"
        class_name = _text(element, "name")
        if not class_name or len(element.findall("bndbox")) > 1:
            raise InputError(f"{place}: an object has one <name> and at most one <bndbox>. Correct it.")
        if doubt := marks.doubt(_marks(element), place):
            photo.uncertain[class_name] = doubt
        corners = _corners(element, place)
        outline = _outline(element)
        if corners == (0, 0, 0, 0):
            corners = None
            if not outline:
                photo.uncertain[class_name] = NO_PLACE
        photo.boxes.append(Box(class_name, corners, outline))
    if _text(annotation, "size/width") and _text(annotation, "size/height"):
        width = _number(annotation, "size/width", str(path))
        height = _number(annotation, "size/height", str(path))
        photo.frame = Frame(width, height)


def _marks(element: Element) -> dict[str, str | None]:
    """An object's XML attributes and tags, and what CVAT lists under <attributes>."""
    found: dict[str, str | None] = dict(element.attrib)
    for child in element:
        found[child.tag] = child.text
    for attribute in element.findall("attributes/attribute"):
        found[_text(attribute, "name")] = _text(attribute, "value")
    return found


def _outline(element: Element) -> int | None:
    """A hash of the points that some tools write beside an object's box."""
    numbers: list[str] = []
    for child in element:
        if child.tag in _OTHER_SHAPES:
            numbers += " ".join(child.itertext()).split()
    return hash(tuple(numbers)) if numbers else None


def _corners(element: Element, place: str) -> Corners | None:
    if element.find("bndbox") is None:
        return None
    return Corners(
        left=_number(element, "bndbox/xmin", place),
        top=_number(element, "bndbox/ymin", place),
        right=_number(element, "bndbox/xmax", place),
        bottom=_number(element, "bndbox/ymax", place),
    )


def _text(element: Element, tag: str) -> str:
    return (element.findtext(tag) or "").strip()


def _number(element: Element, tag: str, place: str) -> float:
    written = _text(element, tag)
    try:
        return float(written.replace(",", "."))
    except ValueError:
        raise InputError(f"{place}: <{tag}> is {written!r}. Write a number.") from None
