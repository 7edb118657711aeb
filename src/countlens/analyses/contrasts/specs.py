"""What a study contrasts."""

from countlens.core.specs import Spec

SEPARATOR = "; "
"""Stands between the factors in the column `differs`."""


class SceneContrast(Spec):
    """A set of scenes of the user's against its reference."""

    dataset: str
    reference: str
    factors: tuple[str, ...]  # What differs by their settings, in words
    same_grid: bool  # Whether a cell's number means the same place in both

    # Where these are given, only such scenes are compared, since both sets have them.
    labels: tuple[str, ...] = ()
    counts: tuple[int, ...] = ()


class PhotoContrast(Spec):
    """Each value of a column of the user's photos against one of them."""

    dataset: str
    column: str
    reference: str | None = None  # By default the commonest value


class Contrasting(Spec):
    scenes: tuple[SceneContrast, ...] = ()
    photos: tuple[PhotoContrast, ...] = ()
