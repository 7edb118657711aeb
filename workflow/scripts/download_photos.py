from pathlib import Path
from typing import Any

from countlens.datasets.bpc import build_bpc
from countlens.datasets.countbenchqa import build_countbenchqa
from countlens.datasets.download import Limits
from countlens.jobs import launch


@launch
def main(settings: Any, limits: Any, output: Path) -> None:
    cache = Path("results/downloads", output.stem)
    if output.stem == "bpc":
        max_loss = limits.pop("max_loss")
        build_bpc(output, cache, settings["source"], settings["manifest"], settings["seed"], max_loss, Limits(**limits))
    else:
        build_countbenchqa(output, cache, settings["source"])
