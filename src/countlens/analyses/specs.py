"""The specs of the two jobs that every analysis has."""

from pydantic import JsonValue

from countlens.core.specs import Spec


class Tabulating(Spec):
    analysis: str
    published: dict[str, str]  # By our name for a model, its name in the papers
    options: JsonValue = None  # See `Analysis.options`


class Drawing(Spec):
    analysis: str
    models: tuple[str, ...]  # In the order that gives each its colour
