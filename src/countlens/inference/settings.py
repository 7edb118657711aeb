"""What a model's job is told. Light enough for planning."""

from typing import Literal, NotRequired, TypedDict

from countlens.core.recipes import Correction, Version
from countlens.models.faults import wrong_answers

INFERENCE = Version(2, joins=1, corrections=(Correction(2, "answers/*/*.parquet", wrong_answers),))

Keep = Literal["nothing", "encoder", "answer", "layers"]


class Asking(TypedDict):
    dtype: str
    kinds: list[str]
    wording: dict[str, str]
    max_new_tokens: NotRequired[int]
    keep: NotRequired[Keep]
