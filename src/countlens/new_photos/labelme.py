"""A model's points as a LabelMe file, which a labelling tool opens and the label reader takes once it is ticked."""

import json
from collections.abc import Mapping
from pathlib import Path

from countlens.core.digests import digest
from countlens.models.counts import Count

_SEAL = "countlens"
"""The key that holds a hash of the rest of the file, by which an untouched file is told from a corrected one."""


def labelme_text(image_name: str, size: tuple[int, int], counts: Mapping[str, Count]) -> str:
    """`size` is that of the upright photo, which is how LabelMe shows it."""
    shapes: list[dict[str, object]] = []
    for label, count in counts.items():
        for x, y in count.points:
            point = [round(x, 1), round(y, 1)]
            shapes.append({"label": label, "points": [point], "group_id": None, "shape_type": "point", "flags": {}})
    content = {
        "version": "5.4.1",
        "flags": {"checked": False},
        "counted": list(counts),  # So that a class without a point is known to be absent
        "shapes": shapes,
        "imagePath": image_name,
        "imageData": None,
        "imageHeight": size[1],
        "imageWidth": size[0],
    }
    return json.dumps(content | {_SEAL: digest(content)}) + "\n"


def is_edited(file: Path) -> bool:
    """Whether a file is there that isn't as `labelme_text` gave it."""
    if not file.exists():
        return False
    try:
        content = json.loads(file.read_bytes())
    except ValueError:
        return True
    return not isinstance(content, dict) or content.pop(_SEAL, None) != digest(content)
