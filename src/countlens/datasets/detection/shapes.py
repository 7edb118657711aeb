"""From the shapes that a person drew in LabelMe or CVAT to objects. One object may have several shapes."""

from collections import defaultdict
from collections.abc import Hashable
from enum import Enum, auto
from typing import NamedTuple

from countlens.datasets.detection.labels import Box, Labels, Photo
from countlens.datasets.photos.question import Corners
from countlens.datasets.photos.wording import class_key

NO_POINTS = "a shape without points may stand for an object or for none"
_GROUPED = "points or boxes of one class share a group, and may be one object or several"
_MARKED_TWICE = "a point lies within a shape of its class, and both may mark one object"
_JOINED_NOTE = "Outlines of one class that share a group count as one object."


class Kind(Enum):
    POINTS = auto()
    """Each of its points is an object."""
    OUTLINE = auto()
    """A polygon or a mask, which may be one piece of a half-hidden object."""
    WHOLE = auto()
    """A box, a circle, a line or a skeleton."""


class Shape(NamedTuple):
    class_name: str
    kind: Kind
    points: tuple[tuple[float, float], ...]
    group: Hashable = None
    content: Hashable = None
    """What tells it from another shape with the same points, such as a mask's pixels."""


def add_objects(photo: Photo, shapes: list[Shape], labels: Labels) -> None:
    """Give the photo a box for each object, and mark the classes whose shapes leave the count open."""
    groups: dict[tuple[str, Hashable], list[Shape]] = defaultdict(list)
    for shape in shapes:
        labels.classes.append(shape.class_name)
        if not shape.points:
            photo.uncertain[shape.class_name] = NO_POINTS
        elif shape.group is None:
            photo.boxes += _boxes([shape])
        else:
            groups[class_key(shape.class_name), shape.group].append(shape)

    for group in groups.values():
        photo.boxes += _boxes(group)
        if len(group) > 1 and not _is_one_object(group):
            photo.uncertain[group[0].class_name] = _GROUPED
        elif len(group) > 1 and _JOINED_NOTE not in labels.notes:
            labels.notes.append(_JOINED_NOTE)
    for class_name in _marked_twice(photo.boxes):
        photo.uncertain[class_name] = _MARKED_TWICE


def _is_one_object(group: list[Shape]) -> bool:
    """Outlines are the pieces of an object, which may also have one box."""
    others = [shape.kind for shape in group if shape.kind is not Kind.OUTLINE]
    return others in ([], [Kind.WHOLE])


def _boxes(shapes: list[Shape]) -> list[Box]:
    """A box for each point of a lone shape of points, and otherwise one around all the shapes."""
    first = shapes[0]
    if len(shapes) == 1 and first.kind is Kind.POINTS:
        return [Box(first.class_name, Corners.around([point])) for point in first.points]
    points = [point for shape in shapes for point in shape.points]
    outline = hash((frozenset(points), *(shape.content for shape in shapes)))
    return [Box(first.class_name, Corners.around(points), outline)]


def _marked_twice(boxes: list[Box]) -> set[str]:
    """The classes that have a point within one of their other shapes."""
    points: dict[str, list[Corners]] = defaultdict(list)
    for box in boxes:
        if box.corners and box.corners.is_point:
            points[class_key(box.class_name)].append(box.corners)
    classes = set()
    for box in boxes:
        if box.corners is None or box.corners.is_point:
            continue
        left, top, right, bottom = box.corners
        if any(
            left <= point.left <= right and top <= point.top <= bottom for point in points[class_key(box.class_name)]
        ):
            classes.add(box.class_name)
    return classes
