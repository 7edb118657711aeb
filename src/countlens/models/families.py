"""The adapters, and what each can do. Light enough for planning."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

Ability = Literal["answers", "scores", "opens", "matches"]
"""The three protocols; and a dual encoder matches images to captions."""


class Family(NamedTuple):
    adapter: str  # Below countlens.models.local
    abilities: tuple[Ability, ...]
    environment: str = "models"


FAMILIES = {
    ("generative", "transformers"): Family("generative:GenerativeModel", ("answers", "scores", "opens")),
    ("generative", "molmo"): Family("molmo:Molmo", ("answers", "scores"), "molmo"),
    ("dual-encoder", "transformers"): Family("dual:TransformersEncoder", ("matches",)),
    ("dual-encoder", "open_clip"): Family("dual:OpenClipEncoder", ("matches",)),
}


def family_key(entry: Mapping[str, Any]) -> tuple[str, str]:
    return entry.get("kind", "generative"), entry.get("library", "transformers")
