"""What a model's job is told. Light enough for planning."""

from typing import Literal, NotRequired, TypedDict

from countlens.core.recipes import Version

INFERENCE = Version(1)

Keep = Literal["nothing", "encoder", "answer", "layers"]


class Asking(TypedDict):
    dtype: str
    kinds: list[str]
    wording: dict[str, str]
    max_new_tokens: NotRequired[int]
    keep: NotRequired[Keep]
