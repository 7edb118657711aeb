"""The types of the config's keys for a background, overlap and cut-outs."""

from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from countlens.core.specs import Numeric
from countlens.datasets.scenes.objects import is_picture

MOST_OVERLAP = 0.6


def _read_background(value: object) -> object:
    """People type "White" for white. YAML reads an unquoted #808080 as a comment, which leaves the key empty."""
    if value is None or (isinstance(value, str) and not value.strip()):
        raise ValueError("it is empty")
    if isinstance(value, str) and not is_picture(value.strip().lower()):
        return value.strip().lower()
    return value


def _tidy_labels(cutouts: dict[str, str]) -> dict[str, str]:
    tidied = {" ".join(label.split()): place for label, place in cutouts.items()}
    if not tidied:
        raise ValueError("it is empty")
    if len(tidied) < len(cutouts):
        raise ValueError("a label is given twice")
    for label in tidied:
        if not any(character.isalpha() for character in label):
            raise ValueError(f"{label!r} is no word that a question could ask about")
    return tidied


Background = Annotated[
    str | None,
    BeforeValidator(_read_background),
    Field(description='Give a colour such as white or "#808080" (in quotes), noise, texture, or a path of pictures.'),
]
Overlap = Annotated[
    float,
    Field(ge=0, le=MOST_OVERLAP, description=f"Give the share of an object that another hides, up to {MOST_OVERLAP}."),
    Numeric,
]
Cutouts = Annotated[
    dict[str, Annotated[str, Field(min_length=1)]],
    AfterValidator(_tidy_labels),
    Field(description="Give each label in the plural with a PNG or a folder of them, such as {apples: apple.png}."),
]
