from pathlib import Path
from typing import Any

from countlens.core.jobs import launch
from countlens.datasets.photos.folder import build_folder


@launch
def main(settings: Any, output: Path) -> None:
    build_folder(Path(settings["path"]).expanduser(), output, settings["seed"])
