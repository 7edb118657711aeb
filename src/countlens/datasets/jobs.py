"""The jobs that write a dataset file."""

import json
from pathlib import Path
from typing import Any

from countlens.core.jobs import progress
from countlens.datasets.download import Limits
from countlens.datasets.file import write_dataset
from countlens.datasets.photos.asked import questions_about
from countlens.datasets.photos.bpc import build_bpc
from countlens.datasets.photos.countbenchqa import build_countbenchqa
from countlens.datasets.photos.folder import build_folder, folder_content
from countlens.datasets.photos.settings import PhotoSettings
from countlens.datasets.scenes.settings import design, draw


def draw_scenes(settings: dict[str, Any], output: Path) -> None:
    scenes = design(output.stem, settings)
    images = progress(draw(scenes, settings), f"drawing {output.stem}", len(scenes))
    write_dataset(output, scenes, images, {"settings": settings, "seed": settings["seed"]})


def read_photos(settings: dict[str, Any], output: Path) -> None:
    build_folder(PhotoSettings(**settings), output)


def download_photos(
    settings: dict[str, Any], limits: dict[str, Any], max_loss: float, images: str | None, output: Path
) -> None:
    cache = Path("results/downloads", output.stem)
    if output.stem == "bpc":
        build_bpc(output, cache, **settings, max_loss=max_loss, limits=Limits(**limits), at_hand=images)
    else:
        build_countbenchqa(output, cache, settings["source"])


def content_of(settings: str, dataset: str) -> str:
    return folder_content(PhotoSettings(**json.loads(settings)), Path(dataset))


def n_questions(settings: str) -> int:
    return len(questions_about(PhotoSettings(**json.loads(settings))).rows)
