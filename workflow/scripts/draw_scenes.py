from pathlib import Path
from typing import Any

from countlens.core.jobs import launch, progress
from countlens.datasets.file import write_dataset
from countlens.datasets.scenes.settings import design, draw


@launch
def main(settings: Any, output: Path) -> None:
    scenes = design(output.stem, settings)
    images = progress(draw(scenes, settings), f"drawing {output.stem}", len(scenes))
    write_dataset(output, scenes, images, {"settings": settings, "seed": settings["seed"]})
