"""How well a vision-language model counts, where the count gets lost, and how to repair it."""

from countlens.core import __version__
from countlens.scoring.reading import read_count

__all__ = ["__version__", "read_count"]
