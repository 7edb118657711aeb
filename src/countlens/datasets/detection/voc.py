"""Pascal VOC: an XML file for each photo."""

import posixpath
import re
from pathlib import Path
from xml.etree import ElementTree

from countlens.core.errors import InputError
from countlens.datasets.cells import SPLIT_NAMES
from countlens.datasets.detection.labels import Box, Folder, Labels, Photo, split_of, stem
from countlens.datasets.tables import read_text

_LISTS = {"default": None, "trainval": "train"} | SPLIT_NAMES  # A later one overrules an earlier one.
_FLAGS = {"": False, "0": False, "false": False, "unspecified": False, "1": True, "true": True}


def find(folder: Folder) -> list[str]:
    """A damaged file among good ones must be refused, not passed over."""
    files = folder.ending_in(".xml")
    marked = (
        file for file in files if re.search(rb"<annotation[\s>]", folder.head(file, 1000).replace(b"\0", b""), re.I)
    )
    places = {posixpath.dirname(file) for file in marked}
    return [file for file in files if posixpath.dirname(file) in places]


def read(folder: Folder, files: list[str]) -> Labels:
    labels, sets = Labels([], []), _image_sets(folder)

    def listed_for(file: str) -> dict[str, str | None]:
        return sets.get(max((root for root in sets if file.startswith(root)), key=len, default=""), {})

    for file in files:
        root, listed = _parse(folder.root / file), listed_for(file)
        found = _photo(folder, file, _text(root, "filename"))
        name = re.sub(r"^(.*/)?annotations/", "", stem(file), flags=re.IGNORECASE)
        name = name if name in listed else posixpath.basename(name)
        if listed and name not in listed:
            labels.aside["Label files that no list in ImageSets/Main names"].append(file)
        elif not found:
            labels.aside["Label files whose photo is not in the folder"].append(file)
        else:
            photo = Photo(found, listed.get(name) or split_of(found), [])
            _objects(root, photo, folder.root / file)
            labels.photos.append(photo)
            labels.classes += [box.name for box in photo.boxes or []]
    labelled = {photo.file for photo in labels.photos}
    for file in (photo for photo in folder.photos if photo not in labelled):
        if not (listed := listed_for(file)) or (name := stem(posixpath.basename(file))) in listed:
            labels.photos.append(Photo(file, listed[name] if listed else split_of(file), None))
    return labels


def _photo(folder: Folder, file: str, written: str) -> str | None:
    """By the XML's own name, since <filename> goes stale on renaming. Its suffix tells a photo from a mask."""
    own = re.sub(r"(?i)(^|/)annotations/(?=[^/]*$)", r"\1JPEGImages/", stem(file))
    with_suffix = folder.photo_for(own + posixpath.splitext(written)[1], file)
    return with_suffix or folder.photo_for(own, file, has_suffix=False) or folder.photo_for(written, file)


def _image_sets(folder: Folder) -> dict[str, dict[str, str | None]]:
    """For each folder that has an ImageSets/Main, the split of each name."""
    lists = [
        (found, file) for file in folder.files if (found := re.fullmatch(r"(?i)(.*)imagesets/main/(\w+)\.txt", file))
    ]
    sets: dict[str, dict[str, str | None]] = {}
    for name, split in _LISTS.items():
        for root, file in ((found[1], file) for found, file in lists if found[2].lower() == name):
            lines = filter(None, map(str.strip, read_text(folder.root / file).splitlines()))
            sets.setdefault(root, {}).update({re.sub(r"(?i)\.(jpe?g|png|xml)$", "", line): split for line in lines})
    return sets


def _parse(path: Path) -> ElementTree.Element:
    if b"<!DOCTYPE" in (data := path.read_bytes()):
        raise InputError(f"{path} has a DOCTYPE, which VOC labels don't need. Remove it.")
    try:
        root = ElementTree.fromstring(data.strip(b" \t\r\n") if b"\0" not in data else data)
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise InputError(f"{path} is not valid XML ({error}). Save it as UTF-8, and write & as &amp;.") from None
    for element in root.iter():
        element.tag = element.tag.lower()
    if root.tag != "annotation":
        raise InputError(f"{path} holds <{root.tag}>, where VOC labels have <annotation>. Move it away from them.")
    return root


def _objects(root: ElementTree.Element, photo: Photo, path: Path) -> None:
    """Only the root's own: a person's parts have names and boxes too."""
    photo.boxes = []
    for number, element in enumerate(root.findall("object"), 1):
        place, name = f"{path}, object {number}", _text(element, "name")
        if not name or len(element.findall("bndbox")) > 1:
            raise InputError(f"{place}: an object has one <name> and at most one <bndbox>. Correct it.")
        if (flag := _text(element, "difficult").lower()) not in _FLAGS:
            raise InputError(f"{place}: <difficult> is {flag!r}. Write 0 or 1.")
        if _FLAGS[flag]:
            photo.unsure[name] = "an object is marked `difficult`, so either count could be disputed"
        corners = None
        if element.find("bndbox") is not None:
            left, top, right, bottom = (
                _number(element, f"bndbox/{t}", place) for t in ("xmin", "ymin", "xmax", "ymax")
            )
            corners = left, top, right, bottom
        photo.boxes.append(Box(name, corners))
    if _text(root, "size/width") and _text(root, "size/height"):
        photo.frame = _number(root, "size/width", str(path)), _number(root, "size/height", str(path))


def _text(element: ElementTree.Element, tag: str) -> str:
    return (element.findtext(tag) or "").strip()


def _number(element: ElementTree.Element, tag: str, place: str) -> float:
    try:
        return float(_text(element, tag).replace(",", "."))
    except ValueError:
        raise InputError(f"{place}: <{tag}> is {_text(element, tag)!r}. Write a number.") from None
