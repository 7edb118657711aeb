"""Count identical boxes once, and keep one entry for a photo that is labelled twice."""

from collections import Counter

from countlens.datasets.detection.labels import Box, Labels, Photo
from countlens.datasets.photos.splits import split_rank
from countlens.datasets.photos.wording import class_key, spelling_key


def merge_repeats(labels: Labels) -> None:
    merged: dict[str, Photo] = {}
    for photo in labels.photos:
        boxes = _distinct_boxes(photo.boxes)
        if len(boxes) < len(photo.boxes):
            labels.set_aside.add("Repeats of an identical box, which counts once", photo.file)
            photo.boxes = boxes
        if photo.file in merged:
            _merge_photo(photo, into=merged[photo.file])
        else:
            merged[photo.file] = photo
    labels.photos = list(merged.values())


def _distinct_boxes(boxes: list[Box]) -> list[Box]:
    """Objects with neither corners nor an outline can't be told apart, so each of them counts."""
    seen = set()
    distinct = []
    for box in boxes:
        identity = spelling_key(box.class_name), box.corners, box.outline
        has_no_place = box.corners is None and box.outline is None
        if has_no_place or identity not in seen:
            seen.add(identity)
            distinct.append(box)
    return distinct


def _merge_photo(photo: Photo, into: Photo) -> None:
    """A class that only one of the two was searched for has that one's count. On the others, both must agree."""
    counts = Counter(class_key(box.class_name) for box in photo.boxes)
    earlier_counts = Counter(class_key(box.class_name) for box in into.boxes)
    searched_once = _searched_by_one(photo, into)
    into.uncertain |= photo.uncertain
    for name in photo.present_classes | into.present_classes:
        key = class_key(name)
        if counts[key] != earlier_counts[key] and key not in searched_once:
            into.uncertain[name] = "two sets of labels give different counts"
    if searched_once:
        into.boxes += [box for box in photo.boxes if class_key(box.class_name) in searched_once]
        ruled_out = [name for name in photo.searched_for or () if photo.rules_out(name)]
        into.searched_for = {*(into.searched_for or ()), *ruled_out, *photo.present_classes}
    into.stated_absent |= photo.stated_absent
    into.split = max(into.split, photo.split, key=split_rank)


def _searched_by_one(one: Photo, other: Photo) -> set[str]:
    """The keys of the classes that only one of the two label files lists."""
    if one.searched_for is None or other.searched_for is None or one.searched_for == other.searched_for:
        return set()
    return set(map(class_key, one.searched_for)) ^ set(map(class_key, other.searched_for))
