"""What a run and its jobs tell a command that follows them: one line of JSON at a time, in a file that it names."""

import json
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

FILE = "COUNTLENS_EVENTS"

Event = dict[str, Any]


def followed() -> bool:
    return FILE in os.environ


def tell(**event: Any) -> None:
    if followed():
        with suppress(OSError), Path(os.environ[FILE]).open("ab", buffering=0) as file:  # One write, so none mix.
            file.write(json.dumps(event | {"time": time.time()}).encode() + b"\n")


class Reader:
    def __init__(self, path: Path) -> None:
        self._path, self._read = path, 0
        path.write_bytes(b"")

    def news(self) -> list[Event]:
        with self._path.open("rb") as file:
            file.seek(self._read)
            whole = [line for line in file if line.endswith(b"\n")]
        self._read += sum(map(len, whole))
        return list(map(json.loads, whole))
