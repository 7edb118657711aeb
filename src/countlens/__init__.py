"""How well a vision-language model counts, where the count gets lost, and how to repair it."""

from typing import TYPE_CHECKING

from countlens.core import __version__
from countlens.scoring.reading import read_count

if TYPE_CHECKING:
    from countlens.results import Study

__all__ = ["Study", "__version__", "read_count"]


def __getattr__(name: str) -> object:
    """Planning imports this package in a Python that may lack pandas."""
    if name != "Study":
        raise AttributeError(name)
    from countlens.results import Study

    return Study
