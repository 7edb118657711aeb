from pathlib import Path
from typing import Any

from countlens.analyses.quantifiers.new_images import build_new_images
from countlens.core.jobs import launch
from countlens.models.local.segmentation import Segmenter
from countlens.models.record import ModelRecord


@launch
def main(dataset: Path, segmenter: Path, settings: Any, device: str, output: Path) -> None:
    segment = Segmenter(ModelRecord.read(segmenter).folder(), device, settings["segmenter"]["threshold"])
    norms = Path(settings["size_norms"]).expanduser() if settings["size_norms"] else None
    build_new_images(dataset, output, segment, norms, settings["bins"], settings["per_bin"], settings["seed"])
