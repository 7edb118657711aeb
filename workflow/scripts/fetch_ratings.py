from pathlib import Path
from typing import Any

from countlens.jobs import launch
from countlens.quantifiers.ratings import fetch_ratings


@launch
def main(settings: Any, output: Path) -> None:
    fetch_ratings(settings["ratings"], output, Path("results/downloads/vaquum"))
