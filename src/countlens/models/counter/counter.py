"""A trained counter: from an image and some subjects to their counts, each with its points."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from PIL import Image, ImageStat

from countlens.models.counter.file import read_settings
from countlens.models.counter.finder import Finder, Found, Sighting
from countlens.models.counter.settings import ClassSettings, CounterSettings, FinderSettings
from countlens.models.counter.tiles import MOST_PATCHES
from countlens.models.counter.vocabulary import Subject, Vocabulary
from countlens.models.counter.weights import read_finders
from countlens.models.counts import Count
from countlens.models.local.patches import PatchEncoder
from countlens.models.local.runtime import Runtime
from countlens.models.record import ModelRecord

BLANK = "blank"
UNFAMILIAR = "unlike the labelled photos"
TOO_LARGE = "too large to be seen in full detail"
CROWDED = "far more than in any labelled photo"
UNSURE = "among the least sure"

_BLANK_SPREAD = 1.0  # In grey levels
_MOST_SHRINKING = 1.25
_FAR_MORE = 1.5  # Times the largest count in training, and one more


@dataclass(frozen=True)
class Counter:
    encoder: PatchEncoder
    finders: Sequence[Finder]

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return CounterSettings(finders=tuple(finder.settings for finder in self.finders)).vocabulary

    def count(self, image: Image.Image, subjects: Sequence[Subject]) -> list[Count]:
        """`image` is upright and in RGB. Each finder that is needed encodes it once."""
        counts: dict[Subject, Count] = {}
        for finder in self.finders:
            own = [subject for subject in subjects if finder.settings.class_index(subject) is not None]
            if own:
                counts.update(zip(own, self._count_with(finder, image, own), strict=True))
        return [counts[subject] for subject in subjects]

    def _count_with(self, finder: Finder, image: Image.Image, subjects: Sequence[Subject]) -> list[Count]:
        features = finder.features(self.encoder, image)
        sighting = Sighting.of(finder.heads, features)
        oddity = ""
        if _is_blank(image):
            oddity = BLANK
        elif finder.settings.scale.patches_along(max(image.size)) > _MOST_SHRINKING * MOST_PATCHES:
            oddity = TOO_LARGE
        elif finder.is_unfamiliar(features):
            oddity = UNFAMILIAR

        counts = []
        for subject in subjects:
            index = finder.settings.class_index(subject)
            assert index is not None
            of_class = finder.settings.classes[index]
            found = sighting.find(index, of_class.decision)
            if subject.label is None:
                found = _of_kind(found, sighting, subject, finder.settings)
            counts.append(_as_count(found, of_class, image.size, oddity))
        return counts


def load_counter(record: ModelRecord, runtime: Runtime) -> Counter:
    """The counter of a repaired model, with only as much of the base model as it needs."""
    folder = record.counter_folder()
    assert folder is not None
    encoder = PatchEncoder.load(record.without_counter(), runtime, read_settings(folder).depth)
    record.require_unchanged()
    return Counter(encoder, read_finders(folder, runtime.device))


def _of_kind(found: Found, sighting: Sighting, subject: Subject, settings: FinderSettings) -> Found:
    """Those drawn objects that have the subject's colour and shape."""
    colors, shapes = sighting.kinds(found.cells, len(settings.colors)).T
    fits = np.ones(len(found.cells), bool)
    if subject.color:
        fits &= colors == settings.colors.index(subject.color)
    if subject.shape:
        fits &= shapes == settings.shapes.index(subject.shape)
    return Found(found.points[fits], found.cells[fits], found.close_calls)


def _as_count(found: Found, settings: ClassSettings, image_size: tuple[int, int], oddity: str) -> Count:
    value = len(found.points)
    points = tuple((round(x, 1), round(y, 1)) for x, y in (found.points * image_size).tolist())
    review = oddity
    if not review and value > _FAR_MORE * settings.largest_count + 1:
        review = CROWDED
    calibration = settings.calibration
    if calibration is None or review in (BLANK, TOO_LARGE, CROWDED):
        return Count(value, points=points, doubt=found.close_calls, review=review)
    doubt = calibration.doubt(value, found.close_calls)
    if not review and doubt > calibration.high_doubt:
        review = UNSURE
    low, high = calibration.range(value, doubt)
    return Count(value, low, high, points, doubt, review)


def _is_blank(image: Image.Image) -> bool:
    return max(ImageStat.Stat(image).stddev) < _BLANK_SPREAD
