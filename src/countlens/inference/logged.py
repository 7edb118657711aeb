"""What the job that reads a logged model's answers is told, and what it stamps on them."""

from collections.abc import Callable
from typing import Literal

from pydantic import JsonValue

from countlens.core.specs import Spec
from countlens.inference.specs import AnswersStamp, WayOfAsking
from countlens.models.logged import Log


class LogReading(Spec):
    """The log counts by its content, so that moving it changes no key."""

    log: Log
    content: str
    checkpoint: str
    way: WayOfAsking
    split: Literal["test"] | None  # The only one whose answers are kept
    required_split: Literal["test"] | None  # The only one that must be answered

    def identity(self, fingerprint: Callable[[str], str] = str) -> dict[str, JsonValue]:
        return self.model_dump(mode="json", exclude_defaults=True, exclude={"log": {"file", "place"}})


class LoggedStamp(AnswersStamp):
    log_content: str
    n_missing: int  # The questions without a row, which count as wrong
    n_extra: int  # The rows that answer no question of the dataset
    truth_column: str | None  # That of the log, which agrees with the dataset
