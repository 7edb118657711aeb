"""Drawing true objects and found ones onto an image. Places are shares of its sides."""

from collections.abc import Iterable, Sequence

from PIL import Image, ImageDraw

_RING = 6  # The radius in pixels of the mark for a labelled point
_DOT = 4
_BLUE = "#0072B2"


def draw_boxes(image: Image.Image, boxes: Iterable[Sequence[float]]) -> None:
    """Each is left, top, right and bottom. One of no size is a labelled point, and becomes a ring."""
    pen = ImageDraw.Draw(image)
    for box in boxes:
        left, right = sorted([box[0] * image.width, box[2] * image.width])
        top, bottom = sorted([box[1] * image.height, box[3] * image.height])
        for color, width in (("black", 3), ("yellow", 2)):
            if (left, top) == (right, bottom):
                pen.circle((left, top), _RING, outline=color, width=width - 1)
            else:
                pen.rectangle((left, top, right, bottom), outline=color, width=width)


def draw_points(image: Image.Image, points: Iterable[Sequence[float]]) -> None:
    pen = ImageDraw.Draw(image)
    for x, y in points:
        pen.circle((x * image.width, y * image.height), _DOT, fill=_BLUE, outline="white")
