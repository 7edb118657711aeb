"""A photo at a size for the screen, and a model's points on it."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from PIL import Image, ImageDraw

from countlens.models.counts import Point

_LONG_SIDE = (800, 2000)  # The least and the most pixels
_COLORS = ("#ffe119", "#00e5ff", "#ff4fd8", "#7cff4f", "#ff8a00", "#ffffff", "#7aa2ff")
_CORNERS = (24, 4, 3)


class Marker(NamedTuple):
    """How a label's points look. Their shapes differ too, for those who can't tell the colours apart."""

    color: str
    corners: int

    @classmethod
    def number(cls, index: int) -> "Marker":
        return cls(_COLORS[index % len(_COLORS)], _CORNERS[index % len(_CORNERS)])

    def outline(self, x: float, y: float, radius: float) -> list[Point]:
        """A polygon with a corner at the top, and with the area of a circle of that radius."""
        step = 2 * math.pi / self.corners
        reach = radius * math.sqrt(step / math.sin(step))
        angles = [step * corner for corner in range(self.corners)]
        return [(x + reach * math.sin(angle), y - reach * math.cos(angle)) for angle in angles]


def for_screen(image: Image.Image) -> Image.Image:
    least, most = _LONG_SIDE
    scale = min(max(max(image.size), least), most) / max(image.size)
    size = max(round(image.width * scale), 1), max(round(image.height * scale), 1)
    return image.resize(size, Image.Resampling.BICUBIC, reducing_gap=2)


def with_points(view: Image.Image, photo_size: tuple[int, int], points: Sequence[Sequence[Point]]) -> Image.Image:
    """A copy of `view`, which shows a photo of `photo_size`. `points` has each label's, in the photo's pixels."""
    n_points = sum(map(len, points))
    spacing = math.sqrt(view.width * view.height / max(n_points, 1))
    radius = max(min(max(view.size) / 110, spacing / 9), 2)
    scale_x, scale_y = view.width / photo_size[0], view.height / photo_size[1]
    drawn = view.copy()
    pen = ImageDraw.Draw(drawn)
    for index, of_label in enumerate(points):
        marker = Marker.number(index)
        for x, y in of_label:
            pen.polygon(marker.outline(x * scale_x, y * scale_y, 1.3 * radius), fill="black")
            pen.polygon(marker.outline(x * scale_x, y * scale_y, radius), fill=marker.color)
    return drawn
