"""How well a vision-language model counts, where the count gets lost, and how to repair it."""

from typing import TYPE_CHECKING

from countlens.core import __version__
from countlens.scoring.reading import read_count

if TYPE_CHECKING:
    from countlens.api import load
    from countlens.results import Study

__all__ = ["Study", "__version__", "load", "read_count"]


def __getattr__(name: str) -> object:
    """These are imported on first use, so that importing the package loads neither torch nor pandas."""
    if name == "load":
        from countlens.api import load

        return load
    if name != "Study":
        raise AttributeError(name)
    from countlens.results import Study

    return Study
