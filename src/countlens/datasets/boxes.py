"""Where the counted objects of a dataset's samples are, for scenes and photographs alike."""

import json
from pathlib import Path

import pandas as pd

from countlens.core.parquet import read_frame
from countlens.datasets.file import DatasetStamp

Box = list[float]
"""Left, top, right and bottom, as shares of the upright image's sides. A labelled point is a box of no size."""


def true_boxes(samples: pd.DataFrame, stamp: DatasetStamp, details: Path | None) -> dict[str, list[Box]]:
    """By id, a box for each counted object. Samples whose objects have no known places are missing."""
    if "tiles" in samples and stamp.settings:
        return dict(zip(samples["id"], map(json.loads, samples["tiles"]), strict=True))
    if "cells" in samples and stamp.settings:
        grid, side = int(str(stamp.settings["grid"])), int(str(stamp.settings["image_size"]))
        rows = zip(samples["id"], samples["cells"], samples["object_size"], strict=True)
        return {name: [_tile(cell, size, grid, side) for cell in cells] for name, cells, size in rows}
    if details is None:
        return {}
    boxes = read_frame(details).set_index("id")["boxes"].map(json.loads)
    counts = samples.set_index("id")["count"]
    return {name: own for name, own in boxes.items() if len(own) == counts[name]}


def _tile(cell: int, size: float, grid: int, image_side: int) -> Box:
    """The square within a scene's cell that its object is drawn in. `size` is its share of the cell's side."""
    cell_side = image_side // grid
    margin = (image_side - cell_side * grid) // 2
    row, column = divmod(cell, grid)
    x, y = (margin + cell_side * (index + 0.5) for index in (column, row))
    half = size * cell_side / 2
    return [edge / image_side for edge in (x - half, y - half, x + half, y + half)]
