"""A question for each photo and class whose count is known, and for a sample of the absent classes."""

import math
import posixpath
import random
import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from countlens.core.errors import InputError
from countlens.datasets.detection import masks
from countlens.datasets.detection.formats import read_labels
from countlens.datasets.detection.labels import PARTLY_LABELLED, Labels, Photo
from countlens.datasets.photos.plurals import plural
from countlens.datasets.photos.question import Question, QuestionSet, SetAside
from countlens.datasets.photos.wording import Wanted, class_key, spelling_key, word_classes
from countlens.datasets.specs import PhotoFolder

_MAX_NOTED_TARGETS = 100
# A class is usual if it is in this share of the other labelled photos, and in at least so many.
_USUAL_SHARE = 0.85
_USUAL_PHOTOS = 5
_LACKS_USUAL = "a class that nearly every other photo has is without a box, and may be unlabelled"
# Roboflow makes several versions of one photo, and names them ORIGINAL_jpg.rf.HASH.jpg.
_ROBOFLOW_VERSION = re.compile(r"(?P<original>.+?)(_(?:jpe?g|png))*\.rf\.[0-9a-f]{32}", re.IGNORECASE)


class _Class(NamedTuple):
    """A class under all the names that the labels give it, such as "dog", "Dog" and "dogs"."""

    names: list[str]
    is_usual: bool

    def doubt_of_absence(self, photo: Photo) -> str | None:
        """Why the class may be in a photo that has no box of it. None if it is absent."""
        if any(photo.is_stated_absent(name) for name in self.names):
            return None
        if not any(photo.rules_out(name) for name in self.names):
            return PARTLY_LABELLED
        is_declared_absent = photo.known_absent is not None or not photo.boxes  # By LVIS, or by `unlabelled: empty`
        return _LACKS_USUAL if self.is_usual and not is_declared_absent else None


class _Target(NamedTuple):
    """What one question counts: all the classes that have the same label."""

    label: str
    names: list[str]
    classes: list[_Class]

    @property
    def name(self) -> str:
        return "+".join(self.names)

    def is_mentioned(self, photo: Photo) -> bool:
        """Whether the photo's labels have an object of it, or say that there is none."""
        return not photo.present_classes.isdisjoint(self.names) or any(map(photo.is_stated_absent, self.names))


def read_questions(spec: PhotoFolder) -> QuestionSet:
    """The questions that a folder's detection labels answer, in the order of their ids."""
    label_format, labels = read_labels(spec)
    targets = _choose_targets(labels, spec.labels)
    photos = labels.photos if spec.unlabelled == "empty" else _labelled_photos(labels)

    questions = list(_present_questions(photos, targets, labels.set_aside))
    masks.refuse_pieces(labels.set_aside, spec)
    if not questions:
        raise _nothing_to_ask(targets, labels.set_aside, spec)
    n_absent = round(len(questions) * spec.absent / (1 - spec.absent))
    if n_absent:
        questions += _absent_questions(photos, targets, n_absent, spec.seed)
        labels.set_aside.extend(f"Questions where {_LACKS_USUAL}", _unlikely_zeros(photos, targets))
    questions.sort(key=lambda question: str(question.id))

    notes = _notes(label_format.title, targets, spec) + labels.notes
    absent_from = partial(_absent_labels, {photo.file: photo for photo in photos}, targets, spec)
    return QuestionSet(
        questions, notes, from_detection_labels=True, absent_from=absent_from, set_aside=labels.set_aside
    )


def _absent_labels(photos: dict[str, Photo], targets: list[_Target], spec: PhotoFolder, file: str) -> list[str]:
    """With `absent: 0` objects may lack a box, so a class is absent only where the labels say so."""
    photo = photos[file]
    present = photo.present_classes
    absent = []
    for target in targets:
        may_be_absent = present.isdisjoint(target.names) and (spec.absent or target.is_mentioned(photo))
        if may_be_absent and not _doubt(photo, target):
            absent.append(target.label)
    return sorted(absent)


def _nothing_to_ask(targets: list[_Target], set_aside: SetAside, spec: PhotoFolder) -> InputError:
    asked_about = ", ".join(target.label for target in targets[:_MAX_NOTED_TARGETS])
    if set_aside.by_reason.get(f"Questions where {masks.CROWD}"):
        advice = f"If each such region is one object, {masks.how_to_count(spec)}."
    elif any(reason.startswith("Questions") for reason in set_aside.by_reason):
        advice = "Correct the labels, or give the counts in a metadata.csv with file_name, label and count."
    else:
        advice = "Choose other `labels`."
    return InputError(
        " ".join([f"{spec.folder}: no photo has a known number of {asked_about}.", *set_aside.notes(), advice])
    )


def _choose_targets(labels: Labels, wanted: Wanted) -> list[_Target]:
    """A class with no box in any photo is asked about only if the user names it."""
    classes = list(dict.fromkeys(labels.classes))
    photos_with: Counter[str] = Counter()
    for photo in labels.photos:
        photos_with.update({box.class_name for box in photo.boxes})
    if not wanted:
        unboxed = [name for name in classes if not photos_with[name]]
        labels.set_aside.extend("Classes with no object in any photo", unboxed)
        classes = [name for name in classes if photos_with[name]]

    wording = word_classes(classes, wanted, default=plural)
    names_by_label: dict[str, list[str]] = {}
    for name in sorted(wording):
        names_by_label.setdefault(spelling_key(wording[name]), []).append(name)
    n_others = sum(bool(photo.boxes) for photo in labels.photos) - 1
    usual_from = max(_USUAL_PHOTOS, _USUAL_SHARE * n_others)
    targets = []
    for names in names_by_label.values():
        label = max((wording[name] for name in names), key=len)  # "traffic lights" rather than "trafficlights"
        targets.append(_Target(label, names, _join_spellings(names, photos_with, usual_from)))
    return targets


def _join_spellings(names: list[str], photos_with: Counter[str], usual_from: float) -> list[_Class]:
    spellings: dict[str, list[str]] = {}
    for name in names:
        key = class_key(name) if len(names) > 1 else name
        spellings.setdefault(key, []).append(name)
    return [_Class(same, sum(photos_with[name] for name in same) >= usual_from) for same in spellings.values()]


def _labelled_photos(labels: Labels) -> list[Photo]:
    """Set aside the photos about which the labels say nothing."""
    labelled = []
    for photo in labels.photos:
        if photo.boxes or photo.stated_absent or photo.known_absent is not None:
            labelled.append(photo)
        elif photo.has_label_file:
            labels.set_aside.add("Photos with no object", photo.file)
        else:
            labels.set_aside.add("Photos with no label file", photo.file)
    return labelled


def _present_questions(photos: list[Photo], targets: list[_Target], set_aside: SetAside) -> Iterator[Question]:
    """One for each photo and each target that its labels mention, unless its count is in doubt."""
    label_of: dict[str, str] = {}
    for target in targets:
        label_of.update(dict.fromkeys(target.names, target.label))
    by_label = {target.label: target for target in targets}
    for photo in photos:
        present_labels = {label_of[name] for name in photo.present_classes if name in label_of}
        if photo.stated_absent:
            present_labels.update(target.label for target in targets if target.is_mentioned(photo))
        for label in sorted(present_labels):
            question = _question(photo, by_label[label])
            if doubt := _doubt(photo, by_label[label]):
                set_aside.add(f"Questions where {doubt}", str(question.id))
            else:
                yield question


def _doubt(photo: Photo, target: _Target) -> str | None:
    """Why the target's count in the photo is not known, if it isn't."""
    for name in target.names:
        if name in photo.uncertain:
            return photo.uncertain[name]
    present = photo.present_classes
    for one_class in target.classes:
        if present.isdisjoint(one_class.names) and (doubt := one_class.doubt_of_absence(photo)):
            return doubt
    return None


def _unlikely_zeros(photos: list[Photo], targets: list[_Target]) -> Iterator[str]:
    """The ids of the questions that are not asked with the count 0, because their class is usual."""
    for target in targets:
        if not any(one_class.is_usual for one_class in target.classes):
            continue
        for photo in photos:
            if photo.present_classes.isdisjoint(target.names) and _doubt(photo, target) == _LACKS_USUAL:
                yield f"{photo.file}#{target.name}"


def _absent_questions(photos: list[Photo], targets: list[_Target], number: int, seed: int) -> list[Question]:
    """Up to `number` questions whose count is 0, dealt out over the photos in rounds.

    Each photo draws its targets and its turn within a round for itself, so a change to one hardly moves the others'.
    """
    if number == 0:
        return []
    by_label = sorted(targets)
    most_per_photo = 1 + math.ceil(number / len(photos))
    drawn: list[tuple[float, Photo, _Target]] = []
    for photo in photos:
        rng = random.Random(f"{seed} {photo.file}")
        turn = rng.random()
        for round_number, target in enumerate(_draw_absent(photo, by_label, most_per_photo, rng)):
            drawn.append((round_number + turn, photo, target))
    drawn.sort(key=lambda draw: draw[0])
    return [_question(photo, target) for _, photo, target in drawn[:number]]


def _draw_absent(photo: Photo, targets: list[_Target], most: int, rng: random.Random) -> list[_Target]:
    """Up to `most` random targets that are known to be absent from the photo."""
    present = photo.present_classes
    n_tried = len(targets)
    if photo.known_absent is None:  # Then any class that isn't present will do, so a few tries are enough.
        n_tried = min(n_tried, len(present) + most)
    absent = []
    for target in rng.sample(targets, n_tried):
        if not target.is_mentioned(photo) and not _doubt(photo, target):
            absent.append(target)
    return absent[:most]


def _question(photo: Photo, target: _Target) -> Question:
    boxes = [box for box in photo.boxes if box.class_name in target.names]
    version = _ROBOFLOW_VERSION.match(posixpath.basename(photo.file))
    return Question(
        id=f"{photo.file}#{target.name}",
        place=photo.file,
        file_name=photo.file,
        class_name=target.name,
        class_names=tuple(target.names),
        label=target.label,
        count=len(boxes),
        split=photo.split,
        group=photo.group or (version["original"] if version else None),
        boxes=[box.corners for box in boxes if box.corners],
        frame=photo.frame,
        is_correction=photo.is_correction,
        own_columns=photo.own_columns,
    )


def _notes(format_title: str, targets: list[_Target], spec: PhotoFolder) -> list[str]:
    """How the labels were turned into questions, since each choice changes what the scores mean."""
    wording = ", ".join(f'{target.name} as "{target.label}"' for target in targets[:_MAX_NOTED_TARGETS])
    if len(targets) > _MAX_NOTED_TARGETS:
        wording += ", and more"
    notes = [f"Read as {format_title}. The classes are asked about so: {wording}."]
    if spec.absent:
        notes.append(
            f"Up to {100 * spec.absent:g}% of the questions are about a class with no box in the photo, whose count "
            "is taken as 0. If objects may lack a box, set `absent: 0`."
        )
    else:
        notes.append("A class with no box in a photo is not taken for absent, unless the labels say so (`absent: 0`).")
    if spec.unlabelled == "skip":
        notes.append("A photo with no label file or no object is set aside (`unlabelled: skip`).")
    else:
        notes.append("A photo with no label file or no object is taken as empty (`unlabelled: empty`).")
    return notes
