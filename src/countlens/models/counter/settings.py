"""All that a counter's training chose or measured, apart from its weights. It needs no torch."""

import math
from typing import Literal

from pydantic import BaseModel, ConfigDict

from countlens.models.counter.vocabulary import PhotoClass, Subject, Vocabulary


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)


class Scale(_Frozen):
    """How large an image is shown to the encoder.

    Per `image`, its longer side is so many patches long, whatever its resolution. That suits photos of a like view.
    Per `pixel`, a larger image has more patches. That suits a microscope, where an object keeps its size in pixels.
    """

    patches: float
    per: Literal["image", "pixel"] = "image"

    def patches_along(self, longer_side: int) -> float:
        return self.patches * longer_side if self.per == "pixel" else self.patches

    def times(self, factor: float) -> "Scale":
        return Scale(patches=factor * self.patches, per=self.per)

    def describe(self) -> str:
        if self.per == "pixel":
            return f"{1 / self.patches:.3g} pixels for each patch"
        return f"{self.patches:.0f} patches along the longer side"


class Decision(_Frozen):
    """Which peaks of a map are objects."""

    threshold: float  # The least score
    spacing: float  # The least distance from a stronger peak, as a share of the side of that one's object


class Calibration(_Frozen):
    """What errors on held-out photos say about the next count."""

    base_error: float
    error_per_object: float
    error_per_close_call: float  # A close call is a peak whose score is near the threshold
    margin: float | None  # Nine in ten errors are at most so many times the doubt's `spread`; None if unknown
    margin_at_zero: float | None  # The same for a count of 0
    high_doubt: float  # One held-out photo in ten has a higher doubt

    def doubt(self, count: int, close_calls: float) -> float:
        """The error to expect, in objects."""
        return self.base_error + self.error_per_object * count + self.error_per_close_call * close_calls

    def range(self, count: int, doubt: float) -> tuple[int, int] | tuple[None, None]:
        margin = self.margin if count else self.margin_at_zero
        if margin is None:
            return None, None
        reach = math.floor(margin * spread(doubt) + 1e-9)
        return max(count - reach, 0), count + reach


def spread(doubt: float) -> float:
    """The unit in which errors are ranked. It never reaches 0, since no count is beyond doubt."""
    return doubt + 0.25


class ClassSettings(_Frozen):
    """Of one map of centres: that of a class of photos, or that of all drawn shapes."""

    photo_class: PhotoClass | None
    decision: Decision
    smallest_count: int  # In one training image
    largest_count: int
    calibration: Calibration | None = None


class FinderSettings(_Frozen):
    """A counter has one finder for drawn scenes, and one for each kind of photo."""

    name: str  # The datasets that it learned from
    blocks: tuple[int, ...]
    scale: Scale
    n_heads: int
    classes: tuple[ClassSettings, ...]
    colors: tuple[str, ...] = ()
    shapes: tuple[str, ...] = ()
    unfamiliar_from: float | None = None  # The distance from the nearest training image at which an image is flagged

    def class_index(self, subject: Subject) -> int | None:
        for index, one in enumerate(self.classes):
            if subject.label == (one.photo_class.label if one.photo_class else None):
                return index
        return None


class CounterSettings(_Frozen):
    finders: tuple[FinderSettings, ...]

    @property
    def depth(self) -> int:
        """How many of the encoder's blocks it needs."""
        return max(max(finder.blocks) for finder in self.finders)

    @property
    def vocabulary(self) -> Vocabulary:
        classes: list[PhotoClass] = []
        colors: list[str] = []
        shapes: list[str] = []
        for finder in self.finders:
            classes += [one.photo_class for one in finder.classes if one.photo_class]
            colors += finder.colors
            shapes += finder.shapes
        return Vocabulary(classes=tuple(classes), colors=tuple(colors), shapes=tuple(shapes))
