"""CVAT's own XML, as "CVAT for images" exports it."""

import math
from collections import defaultdict
from pathlib import Path
from xml.etree.ElementTree import Element

from countlens.core.errors import InputError
from countlens.datasets import cells
from countlens.datasets.detection import marks, namesakes, xml_file
from countlens.datasets.detection.folder import Folder, split_named, split_of
from countlens.datasets.detection.labels import Labels, Photo
from countlens.datasets.detection.matching import Matcher
from countlens.datasets.detection.shapes import Kind, Shape, add_objects
from countlens.datasets.photos.question import Frame
from countlens.datasets.tables import PHOTO_NAME

_KINDS = {
    "points": Kind.POINTS,
    **dict.fromkeys(("polygon", "mask"), Kind.OUTLINE),
    **dict.fromkeys(("box", "ellipse", "polyline", "cuboid", "skeleton"), Kind.WHOLE),
}
_CUBOID_CORNERS = ("tl1", "bl1", "tr1", "br1", "tl2", "bl2", "tr2", "br2")
_FEWEST_KEYPOINT_SHAPES = 3
_KEYPOINTS = "all shapes of points of the class have equally many, which may be the keypoints of one object"
_ONLY_TAGGED = "the photo has the class as a tag, which gives no number"
_POINTS_NOTE = "Where a shape has several points, each counts as one object."

_Points = list[tuple[float, float]]


def find(folder: Folder) -> list[str]:
    return [file for file in folder.ending_in(".xml") if _is_cvat(folder, file)]


def _is_cvat(folder: Folder, file: str) -> bool:
    """Aperio's and ASAP's files have the same root, but regions below it."""
    has_root = folder.opens_with(file, rb"<(\w+:)?annotations[\s>]", within=2**12)
    return has_root and folder.opens_with(file, rb"<(\w+:)?(image|track|meta)[\s>]", within=2**16)


def read(folder: Folder, files: list[str]) -> Labels:
    labels = Labels()
    with_suffix, without_suffix = Matcher(folder), Matcher(folder, with_suffix=False)
    subfolders = {name for photo in folder.photos for name in photo.split("/")[:-1]}
    photos = []
    matches = []
    for file in files:
        for photo, subset in _read_file(folder.root / file, labels):
            # A project's export has a folder for each subset, which the photos' names leave out.
            is_in_subfolder = subset in subfolders and subset not in photo.file.split("/")
            written = f"{subset}/{photo.file}" if is_in_subfolder else photo.file
            matcher = with_suffix if PHOTO_NAME.fullmatch(written) else without_suffix
            photos.append(photo)
            matches.append(matcher.match(written, file))

    for photo, match, found in zip(photos, matches, namesakes.settle(folder, matches), strict=True):
        if found:
            photo.file = found
            photo.split = photo.split or split_named(match.label_file) or split_of(found)
            labels.photos.append(photo)
        else:
            labels.set_aside.add("Labelled photos that are not in the folder", match.written)
    return labels


def _read_file(path: Path, labels: Labels) -> list[tuple[Photo, str]]:
    """Each photo, under its name as the file writes it, and its subset. Classes and notes are added to `labels`."""
    root = xml_file.parse(path, "annotations", "CVAT's")
    if root.find("track") is not None:
        raise InputError(
            f'{path} holds the tracks of "CVAT for video", which countlens doesn\'t read. '
            'Export the task as "CVAT for images", with its images.'
        )
    _check_sources(root, path, labels)
    listed = {cells.optional_text(name.text) or "" for name in root.iterfind("meta//label/name")} - {""}
    labels.classes += sorted(listed)

    photos = []
    shapes_of_photos = []
    for number, image in enumerate(root.iterfind("image"), 1):
        name, subset = image.get("name", "").strip(), image.get("subset", "")
        if not name:
            raise InputError(f"{path}, image {number}: it has no name. Export the labels again.")
        photo = Photo(name, split_named(subset))
        place = f"{path}, image {name!r}"
        if image.get("width") and image.get("height"):
            photo.frame = Frame(*_numbers(image, place, "width", "height"))
        shapes = _read_shapes(image, photo, place)
        add_objects(photo, shapes, labels)
        photos.append((photo, subset))
        shapes_of_photos += shapes

    searched_for = listed | {shape.class_name for shape in shapes_of_photos}
    keypoint_classes = _keypoint_classes(shapes_of_photos, labels)
    for photo, _ in photos:
        photo.searched_for = searched_for
        photo.uncertain.update(dict.fromkeys(keypoint_classes & photo.present_classes, _KEYPOINTS))
    return photos


def _check_sources(root: Element, path: Path, labels: Labels) -> None:
    """CVAT gives a detector's shape the source "auto", until a person edits it."""
    sources = [element.get("source") for element in root.iterfind("image/*") if element.tag != "tag"]
    if set(sources) == {"auto"}:
        raise InputError(
            f'{path}: a detector drew every shape (source="auto"), and nobody has edited one. {marks.NOT_PREDICTIONS} '
            'If a person has checked them all, replace "auto" with "manual".'
        )
    if "auto" in sources:
        labels.notes.append(
            f"A detector drew {sources.count('auto'):,} of the {len(sources):,} shapes in {path.name}, and nobody has "
            "edited those. They are taken as checked."
        )


def _keypoint_classes(shapes: list[Shape], labels: Labels) -> set[str]:
    """People click all objects into one shape of points, but also the five landmarks of each face."""
    sizes: dict[str, list[int]] = defaultdict(list)
    for shape in shapes:
        if shape.kind is Kind.POINTS:
            sizes[shape.class_name].append(len(shape.points))
    classes = set()
    for class_name, numbers in sizes.items():
        if max(numbers) <= 1:
            continue
        if len(set(numbers)) == 1 and len(numbers) >= _FEWEST_KEYPOINT_SHAPES:
            classes.add(class_name)
        elif _POINTS_NOTE not in labels.notes:
            labels.notes.append(_POINTS_NOTE)
    return classes


def _read_shapes(image: Element, photo: Photo, image_place: str) -> list[Shape]:
    """The image's shapes. The classes that they or its tags leave in doubt are marked in `photo`."""
    shapes = []
    tags = set()
    for number, element in enumerate(image, 1):
        place = f"{image_place}, shape {number}"
        class_name = cells.optional_text(element.get("label"))
        if not class_name:
            raise InputError(f"{place}: <{element.tag}> has no label. Give it one, or remove it.")
        if element.tag == "tag":
            tags.add(class_name)
            continue
        if element.tag not in _KINDS:
            raise InputError(f"{place}: <{element.tag}> is no shape that countlens knows. Export the labels as COCO.")
        if _is_outside(element, place):
            continue
        said = element.attrib | {child.get("name", ""): child.text or "" for child in element.iterfind("attribute")}
        if doubt := marks.doubt(said, place) or marks.several(said):
            photo.uncertain[class_name] = doubt
        group = element.get("group_id", "").strip()
        content = element.get("rle"), element.get("rotation")
        points = tuple(_points(element, place))
        shapes.append(Shape(class_name, _KINDS[element.tag], points, None if group in ("", "0") else group, content))
    for tag in tags - {shape.class_name for shape in shapes}:
        photo.uncertain[tag] = _ONLY_TAGGED
    return shapes


def _is_outside(element: Element, place: str) -> bool:
    """A track's shape is `outside` in the frame in which its object has gone."""
    return marks.is_set("outside", element.get("outside", ""), place)


def _points(element: Element, place: str) -> _Points:
    """The points of a shape, or the corners of the box around it before any rotation."""
    match element.tag:
        case "box":
            left, top, right, bottom = _numbers(element, place, "xtl", "ytl", "xbr", "ybr")
            return [(left, top), (right, bottom)]
        case "ellipse":
            x, y, x_radius, y_radius = _numbers(element, place, "cx", "cy", "rx", "ry")
            return [(x - x_radius, y - y_radius), (x + x_radius, y + y_radius)]
        case "mask":
            left, top, width, height = _numbers(element, place, "left", "top", "width", "height")
            return [(left, top), (left + width, top + height)]
        case "cuboid":
            xs = _numbers(element, place, *(f"x{corner}" for corner in _CUBOID_CORNERS))
            ys = _numbers(element, place, *(f"y{corner}" for corner in _CUBOID_CORNERS))
            return list(zip(xs, ys, strict=True))
        case "skeleton":
            joints = [joint for joint in element.iterfind("points") if not _is_outside(joint, place)]
            return [point for joint in joints for point in _listed_points(joint, place)]
        case _:
            return _listed_points(element, place)


def _listed_points(element: Element, place: str) -> _Points:
    points = []
    for pair in element.get("points", "").split(";"):
        if not pair.strip():
            continue
        numbers = [_number(written, place, "points") for written in pair.split(",")]
        if len(numbers) != 2:
            raise InputError(f"{place}: {pair!r:.60} is no point. Write x,y for each, with semicolons between them.")
        points.append((numbers[0], numbers[1]))
    return points


def _numbers(element: Element, place: str, *names: str) -> list[float]:
    return [_number(element.get(name, "").replace(",", "."), place, name) for name in names]


def _number(written: str, place: str, name: str) -> float:
    try:
        number = float(written)
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f"{place}: {name} has {written!r:.60}. Write a number.")
    return number
