"""The jobs that prepare the quantifier study's data."""

from pathlib import Path
from typing import Any

from countlens.analyses.quantifiers.ratings import fetch_ratings
from countlens.analyses.quantifiers.vaquum import build_vaquum
from countlens.datasets.download import Limits

_CACHE = Path("results/downloads/vaquum")


def ratings(settings: dict[str, Any], output: Path) -> None:
    fetch_ratings(settings["ratings"], output, _CACHE)


def vaquum(ratings: Path, settings: dict[str, Any], limits: dict[str, Any], max_loss: float, output: Path) -> None:
    build_vaquum(ratings, output, _CACHE, **settings, limits=Limits(**limits), max_loss=max_loss)
