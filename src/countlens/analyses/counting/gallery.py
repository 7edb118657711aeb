"""Each model's worst misses, and some of its hits, with their images."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from PIL import Image, ImageDraw

from countlens.analyses.analysis import Inputs
from countlens.analyses.counting.errors import with_errors
from countlens.core.parquet import read_parquet
from countlens.core.stamps import peek
from countlens.datasets.file import read_rows, read_samples
from countlens.datasets.images import decode_image
from countlens.plots.templates import embed
from countlens.scoring.answers import load_datasets, load_scored

_OF_SCENES = 4
_MISSES, _HITS = 8, 4  # For each model and set of photographs, while there is room
_MOST_PHOTOS, _SIDE = 60, 400


def gallery(inputs: Inputs, models: Sequence[str]) -> dict[str, list[dict[str, Any]]]:
    """The pictures under each heading."""
    answers = with_errors(load_scored(inputs["answers"], load_datasets(inputs["datasets"])))
    answers = answers.assign(miss=answers["error"].abs().fillna(float("inf"))).sort_values(
        "miss", ascending=False, kind="stable"
    )
    datasets = {path.stem: path for path in inputs["datasets"]}
    photos = [name for name, path in datasets.items() if peek(path).get("photos")]
    room = min(_MOST_PHOTOS / max(len(photos) * len(models) * (_MISSES + _HITS), 1), 1)
    chosen = {}
    for model in models:
        own = answers[answers["model"] == model]
        for name in photos:
            misses = own[(own["dataset"] == name) & ~own["correct"]].drop_duplicates("group")
            hits = own[(own["dataset"] == name) & own["correct"]].sort_values("truth", ascending=False, kind="stable")
            # Unread answers come first, but must not crowd out the wrong numbers.
            misses = pd.concat([misses[~misses["parsed"]][:2], misses[misses["parsed"]]])
            chosen[f"{model} on {name}"] = pd.concat(
                [misses[: max(int(room * _MISSES), 1)], hits.drop_duplicates("group")[: int(room * _HITS)]]
            )
        scenes = own[~own["dataset"].isin(photos) & ~own["correct"]]
        chosen[f"{model} on scenes"] = scenes.drop_duplicates("dataset")[:_OF_SCENES]
    boxes = {path.stem: read_parquet(path)[0].set_index("id")["boxes"] for path in inputs["details"]}
    ids = {name: pd.Index(read_samples(path)[0]["id"]) for name, path in datasets.items()}
    return {
        title: [
            row
            | _picture(
                datasets[row["dataset"]],
                ids[row["dataset"]].get_loc(row["id"]),
                boxes.get(row["dataset"], {}).get(row["id"]),
            )
            for row in rows.to_dict("records")
        ]
        for title, rows in chosen.items()
        if len(rows)
    }


def _picture(dataset: Path, position: int, boxes: str | None) -> dict[str, str]:
    (row,) = read_rows(dataset, [position])
    image = decode_image(row["image"]["bytes"], _SIDE)
    image.thumbnail((_SIDE, _SIDE), Image.Resampling.LANCZOS)
    pen = ImageDraw.Draw(image)
    for left, top, right, bottom in json.loads(boxes or "[]"):
        xs, ys = sorted([left * image.width, right * image.width]), sorted([top * image.height, bottom * image.height])
        for color, width in (("black", 3), ("yellow", 2)):
            pen.rectangle((xs[0], ys[0], xs[1], ys[1]), outline=color, width=width)
    return {"source": embed(image, (_SIDE, _SIDE), quality=70), "file": row["image"]["path"]}
