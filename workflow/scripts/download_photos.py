from pathlib import Path
from typing import Any

from countlens.core.jobs import launch
from countlens.datasets.download import Limits
from countlens.datasets.photos.bpc import build_bpc
from countlens.datasets.photos.countbenchqa import build_countbenchqa


@launch
def main(settings: Any, limits: Any, output: Path) -> None:
    cache = Path("results/downloads", output.stem)
    if output.stem == "bpc":
        max_loss = limits.pop("max_loss")
        build_bpc(output, cache, settings["source"], settings["manifest"], settings["seed"], max_loss, Limits(**limits))
    else:
        build_countbenchqa(output, cache, settings["source"])
