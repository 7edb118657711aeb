from pathlib import Path
from typing import Any

from countlens.core.jobs import launch
from countlens.models.local.fetch import fetch_model


@launch
def main(settings: Any, output: Path) -> None:
    fetch_model(output.stem, settings["entry"]).write(output)
