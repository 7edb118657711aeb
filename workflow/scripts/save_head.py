from pathlib import Path
from typing import Any

from countlens.analyses.repair.heads import save_original
from countlens.core.jobs import launch
from countlens.models.load import load_model


@launch
def main(model: Path, settings: Any, device: str, output: Path) -> None:
    save_original(load_model(model, device, settings["dtype"]), output)
