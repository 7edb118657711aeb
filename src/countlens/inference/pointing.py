"""How each family of models is asked to point at objects, and on which scale it gives their places."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from countlens.models.families import model_type
from countlens.models.record import ADAPTER, base_of

Notation = Literal[
    "xml", "coords", "point_2d", "bbox_2d", "point", "box_2d", "named", "loc", "tokens", "point list", "box list"
]
"""The ways in which models write a place. `scoring/reading/places.py` has an example of each."""

Scale = float | Literal["resized"]
"""The coordinate of the image's right and lower edge, or "resized" for the pixels of the image that the model saw."""

GENERAL_SCALE = 1000
GENERAL_PROMPT = (
    'Point to all {label} in a JSON list like [{"point_2d": [x, y]}], where x runs from 0 at the left to '
    "1000 at the right, and y from 0 at the top to 1000 at the bottom. Then answer: {question}"
)
"""For a model of no family below. It names its scale, since such a model has none of its own."""


@dataclass(frozen=True)
class PointingFamily:
    names: str  # A pattern for the `model_type` of a checkpoint, or else its name
    prompt: str | None  # None if the family has no prompt for pointing
    scales: dict[Notation, Scale]  # Of the notations that it was trained to write


FAMILIES = (
    PointingFamily(r"rex.?omni", "Point to {label}.", {"tokens": 999}),
    PointingFamily(r"molmo(?!.?point)", "{question}", {"xml": 100, "coords": 1000}),  # It points whenever it counts.
    PointingFamily(
        r"qwen2[._]5.?vl",
        "Outline the position of each {label} and output all the coordinates in JSON format. Then answer: {question}",
        {"bbox_2d": "resized", "point_2d": "resized", "xml": "resized"},
    ),
    PointingFamily(
        r"qwen3.?vl",
        "Locate every {label} with points, report their point coordinates in JSON format like this: "
        '{"point_2d": [x, y], "label": "{label}"}. Then answer: {question}',
        {"bbox_2d": 1000, "point_2d": 1000},
    ),
    PointingFamily(
        r"internvl",
        "Please provide the bounding box coordinates of all regions this sentence describes: <ref>{label}</ref>",
        {"box list": 1000},
    ),
    PointingFamily(r"paligemma", "detect {label}", {"loc": 1024}),
    PointingFamily(
        r"gemini",
        'Point to all {label}. The answer should follow the json format: [{"point": <point>, "label": <label1>}, ...]. '
        "The points are in [y, x] format normalized to 0-1000. Then answer: {question}",
        {"point": 1000, "box_2d": 1000},
    ),
    PointingFamily(r"moondream", None, {"named": 1}),
)


def pointing_family(checkpoint: str) -> PointingFamily | None:
    """A folder's config.json tells its family. Of a model on a hub or a server, only the name tells."""
    folder = Path(checkpoint).expanduser()
    if (folder / ADAPTER).is_file() and (base := base_of(folder)):
        folder = Path(base.checkpoint).expanduser()
    own_name = Path(checkpoint).name
    kind = model_type(folder) or folder.name
    # Rex-Omni has the `model_type` of Qwen2.5-VL, from which it was trained.
    description = own_name if re.search(FAMILIES[0].names, own_name, re.IGNORECASE) else kind
    for family in FAMILIES:
        if re.search(family.names, description, re.IGNORECASE):
            return family
    return None
