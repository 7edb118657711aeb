"""What a model gave for each photo, under the hash of the photo's file.

A photo has a small file of its own, written as soon as it is counted. So a kill loses only the batch that was under
way, and neither new photos nor new names make anything be counted again.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from countlens.core.files import write_text
from countlens.models.counts import Count
from countlens.scoring.reading import read_answer

_QUOTED_LETTERS = 60


class Reply(BaseModel):
    """A model's raw reply. It is read only when it is needed, so a better reading costs no inference."""

    raw: str
    cut_off: bool = False
    highest_option: int | None = None  # Of a dual encoder, which can only choose among counts

    def read(self, label: str) -> Count:
        value = read_answer(self.raw, label, self.cut_off)
        if value is None:
            why = "the reply was cut off before a count" if self.cut_off else "the reply has no count"
            words = " ".join(self.raw.split())
            quoted = words if len(words) <= _QUOTED_LETTERS else words[:_QUOTED_LETTERS] + "..."
            return Count(None, review=f'{why}: "{quoted}"')
        if value == self.highest_option:
            return Count(value, review="the highest count that this model can choose")
        return Count(value)


class PhotoResult(BaseModel):
    """By label, a counter's `counts` or any other model's `replies`. A photo with a `problem` has neither."""

    format: Literal[1] = 1
    problem: str = ""
    is_learned: bool = False  # Whether the model was trained on the photo, or on its original
    counts: dict[str, Count] = {}
    replies: dict[str, Reply] = {}

    def lacks(self, label: str) -> bool:
        return not (self.problem or label in self.counts or label in self.replies)

    def count(self, label: str) -> Count:
        if self.problem:
            return Count(None, review=f"not counted: {self.problem}")
        if label in self.counts:
            return self.counts[label]
        return self.replies[label].read(label)


@dataclass(frozen=True)
class CountStore:
    """The results of one model in one wording."""

    folder: Path

    def read(self, sha256: str) -> PhotoResult:
        """Empty for a photo that is new, or whose file here is damaged."""
        try:
            return PhotoResult.model_validate_json(self._file(sha256).read_bytes())
        except (FileNotFoundError, ValidationError):
            return PhotoResult()

    def add(self, sha256: str, new: PhotoResult) -> None:
        """The labels that were counted before stay."""
        old = self.read(sha256)
        both = new.model_copy(update={"counts": old.counts | new.counts, "replies": old.replies | new.replies})
        write_text(self._file(sha256), both.model_dump_json())

    def _file(self, sha256: str) -> Path:
        return self.folder / sha256[:2] / f"{sha256}.json"
