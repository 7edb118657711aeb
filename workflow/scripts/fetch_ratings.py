from pathlib import Path
from typing import Any

from countlens.analyses.quantifiers.ratings import fetch_ratings
from countlens.core.jobs import launch


@launch
def main(settings: Any, output: Path) -> None:
    fetch_ratings(settings["ratings"], output, Path("results/downloads/vaquum"))
