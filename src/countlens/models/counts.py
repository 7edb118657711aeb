"""A model's count of one label in one image."""

from dataclasses import dataclass

Point = tuple[float, float]


@dataclass(frozen=True)
class Count:
    """Only a counter gives more than the `value`."""

    value: int | None
    """None if the model's reply has no count in it."""

    low: int | None = None
    high: int | None = None
    """With `low`, a range that holds the true count in about 90% of photos like the labelled ones."""

    points: tuple[Point, ...] = ()
    """Where the objects are: x and y in the pixels of the upright image."""

    doubt: float = 0
    """The error to expect, in objects."""

    review: str = ""
    """Why the count needs a look, if it does."""
