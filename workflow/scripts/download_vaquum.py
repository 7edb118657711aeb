from pathlib import Path
from typing import Any

from countlens.analyses.quantifiers.vaquum import build_vaquum
from countlens.core.jobs import launch
from countlens.datasets.download import Limits


@launch
def main(ratings: Path, settings: Any, limits: Any, output: Path) -> None:
    cache = Path("results/downloads/vaquum")
    build_vaquum(ratings, output, cache, settings["fsc147"], settings["visual_genome"], Limits(**limits))
