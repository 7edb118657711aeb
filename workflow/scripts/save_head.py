from pathlib import Path
from typing import Any

from countlens.jobs import launch
from countlens.models.load import load_model
from countlens.repair.heads import save_original


@launch
def main(model: Path, settings: Any, device: str, output: Path) -> None:
    save_original(load_model(model, device, settings["dtype"]), output)
