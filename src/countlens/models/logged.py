"""The keys of a logged model: one whose answers another tool has written into a file."""

from typing import Literal

from pydantic import Field, ValidationError

from countlens.core.specs import Name, Spec

LIMITATION = "its answers come from a log, and countlens can't run it"

Missing = Literal["refuse", "wrong"]
"""What becomes of a question that the log has no row for."""


class LogColumns(Spec):
    """The log's own names for its columns, as {id: file_name, answer: prediction}."""

    id: str = Field(min_length=1, description="The photo's file name, the question's id, or its row number.")
    answer: str = Field(min_length=1, description="The model's reply.")
    label: str | None = Field(default=None, description="What was to be counted, or the question.")
    truth: str | Literal[False] | None = Field(
        default=None, description="The true count, which must agree with the dataset's. Write false to check none."
    )


class LogFile(Spec):
    """The log of one dataset, where it differs from the model's others in more than its path."""

    file: str = Field(min_length=1)
    columns: LogColumns | None = None
    prompt: Name | None = None


def refuse_faulty_files(log: object) -> object:
    """Each value under `log` is a path or a `LogFile`. pydantic would report a faulty one only as being no path."""
    entries = log if isinstance(log, dict) else {}
    for dataset, entry in entries.items():
        if isinstance(entry, str | LogFile):
            continue
        try:
            LogFile.model_validate(entry)
        except ValidationError:
            raise ValueError(
                f"the log of {dataset} is neither a path nor like "
                "{file: a.csv, columns: {id: file_name, answer: prediction}, prompt: open}"
            ) from None
    return log


class Log(Spec):
    """All that says how the log of one dataset is read."""

    place: str  # Of its keys in the config, as a message names it
    file: str
    columns: LogColumns
    prompt: str  # The way of asking that its answers stand under
    missing: Missing
