from pathlib import Path
from typing import Any

from countlens.analyses.repair.generation import record_anchors
from countlens.core.jobs import launch
from countlens.models.load import load_model


@launch
def main(model: Path, dataset: Path, settings: Any, device: str, batch_size: int, output: Path) -> None:
    record_anchors(load_model(model, device, settings["dtype"]), dataset, settings, batch_size, output)
