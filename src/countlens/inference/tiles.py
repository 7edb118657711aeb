"""An image's 2 x 2 tiles, and the replies about them as they are stored in the answers' column `tile_replies`."""

import json
from collections.abc import Iterable
from typing import NamedTuple

from PIL.Image import Image

N_TILES = 4


class TileReply(NamedTuple):
    raw: str
    cut_off: bool


def cut_tiles(image: Image) -> list[Image]:
    """Upper left, upper right, lower left and lower right. Every pixel is in exactly one, and none is scaled."""
    width, height = image.size
    x, y = width // 2, height // 2
    boxes = [(0, 0, x, y), (x, 0, width, y), (0, y, x, height), (x, y, width, height)]
    return [image.crop(box) for box in boxes]


def encode_tiles(replies: Iterable[TileReply]) -> str:
    return json.dumps([reply._asdict() for reply in replies])


def decode_tiles(cell: object) -> list[TileReply]:
    """The cell is empty in the rows of a way of asking without tiles."""
    if not isinstance(cell, str):
        return []
    return [TileReply(**fields) for fields in json.loads(cell)]
