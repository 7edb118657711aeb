from pathlib import Path
from typing import Any

from countlens.datasets.folder import build_folder
from countlens.jobs import launch


@launch
def main(settings: Any, output: Path) -> None:
    build_folder(Path(settings["path"]).expanduser(), output, settings["seed"])
