"""How well a vision-language model counts, where the count gets lost, and how to repair it."""

from countlens.scoring.reading import read_count

__all__ = ["read_count"]
__version__ = "0.1.0"
