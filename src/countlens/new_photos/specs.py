"""What a job that counts new photos is told."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

from countlens.core.files import write_json
from countlens.core.specs import Precision
from countlens.inference.specs import WayOfAsking
from countlens.new_photos.listing import Photo

CAPTION_COUNTS = range(10)
"""The counts among whose captions a dual encoder chooses."""


class Counting(Precision):
    """How a model is asked."""

    way: WayOfAsking | None = None  # A counter needs no words.


class Task(NamedTuple):
    """A photo, and the labels that are still to be counted in it."""

    photo: Photo
    labels: list[str]


def write_tasks(file: Path, tasks: list[Task]) -> None:
    write_json(file, [[asdict(task.photo), task.labels] for task in tasks])


def read_tasks(file: Path) -> list[Task]:
    """Not through pydantic, which refuses a path that isn't UTF-8."""
    return [Task(Photo(**photo), labels) for photo, labels in json.loads(file.read_bytes())]
