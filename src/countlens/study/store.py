"""The store: a folder under results/store/ for each expensive job, named by the job's key.

    results/store/KEY/answers/clip/baseline.parquet    a result, under its documented path
    results/store/KEY/made_from.json                   the spec and the inputs' keys that KEY is a hash of
    results/answers/clip/baseline.parquet              its view: a link to the result of the current config

A key is FAMILY[.ATTEMPT][-VARIANT][_IofN]. The family is the hash. ATTEMPT rises when the work is forced, VARIANT
tells apart results that can stand in for parts of each other, and IofN marks a shard.
"""

import os
import re
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import BaseModel, JsonValue

from countlens.core.files import write_text

STORE = Path("results/store")

ADOPTED = "adopted"
"""An empty file that marks a key's folder as coming from an earlier release. Such a folder has no made_from.json."""

_KEY = re.compile(
    r"(?P<family>[0-9a-f]{16})(\.(?P<attempt>\d+))?(-(?P<variant>[0-9a-z]+))?(_(?P<shard>\d+)of(?P<shards>\d+))?"
)


@dataclass(frozen=True)
class Key:
    """The parts of a key. As text it is the name of the key's folder."""

    family: str
    attempt: int = 1
    variant: str | None = None
    share: tuple[int, int] | None = None  # For a shard: which of how many it is

    @classmethod
    def parse(cls, key: str) -> "Key":
        match = _KEY.fullmatch(key)
        if match is None:
            raise ValueError(f"{key} is no key.")
        share = (int(match["shard"]), int(match["shards"])) if match["shards"] else None
        return cls(match["family"], int(match["attempt"] or 1), match["variant"], share)

    def __str__(self) -> str:
        variant = f"-{self.variant}" if self.variant else ""
        share = f"_{self.share[0]}of{self.share[1]}" if self.share else ""
        return self.stem + variant + share

    @property
    def stem(self) -> str:
        """FAMILY[.ATTEMPT], with which all keys of one attempt begin."""
        return self.family if self.attempt == 1 else f"{self.family}.{self.attempt}"


class MadeFrom(BaseModel):
    """Kept beside a result, so that a later run can say what has changed since."""

    spec: dict[str, JsonValue]
    inputs: dict[str, str]  # By its documented path, the key of each input

    @staticmethod
    def file(key: str) -> Path:
        return STORE / key / "made_from.json"

    @classmethod
    def read(cls, key: str) -> "MadeFrom | None":
        file = cls.file(key)
        return cls.model_validate_json(file.read_bytes()) if file.is_file() else None

    def write(self, key: str) -> None:
        write_text(self.file(key), self.model_dump_json(indent=1) + "\n")


def stored_path(key: str, documented: str) -> str:
    """Both may hold wildcards."""
    return f"{STORE}/{key}/{documented.removeprefix('results/')}"


def key_and_view(stored: str) -> tuple[str, Path] | None:
    """The reverse of `stored_path`. None for a path outside the store."""
    if not Path(stored).is_relative_to(STORE):
        return None
    key, *below = Path(stored).relative_to(STORE).parts
    return key, Path("results", *below)


def is_key(name: str) -> bool:
    return _KEY.fullmatch(name) is not None


def link_text(view: str, file: str) -> str:
    """What a view's link holds. It is relative, so that results/ can be moved or copied."""
    return os.path.relpath(os.path.realpath(file), os.path.realpath(Path(view).parent))


class Store:
    """What the store held when planning began."""

    def __init__(self) -> None:
        self._keys: dict[str, list[Key]] = defaultdict(list)  # By family
        self._elsewhere: dict[str, str] = {}
        for folder in sorted(STORE.glob("*")):
            if is_key(folder.name):
                self.add(folder.name)

    def add(self, key: str) -> None:
        parsed = Key.parse(key)
        same_family = self._keys[parsed.family]
        if parsed not in same_family:
            same_family.append(parsed)

    def stand_in(self, file: str, elsewhere: Path) -> None:
        """For a dry run: treat a file of an earlier release as if it had been moved to `file` already."""
        self._elsewhere[file] = str(elsewhere)

    def locate(self, file: str) -> str:
        return self._elsewhere.get(file, file)

    def has(self, file: str) -> bool:
        return Path(self.locate(file)).is_file()

    def has_finished(self, key: str) -> bool:
        """Whether a job ever finished under the key. Its outputs may have been deleted since."""
        return MadeFrom.file(key).exists() or (STORE / key / ADOPTED).exists()

    def latest_stem(self, family: str) -> str:
        return Key(family, self._latest_attempt(family)).stem

    def next_stem(self, family: str) -> str:
        """For work that is forced."""
        is_new = not self._keys[family]
        return family if is_new else Key(family, self._latest_attempt(family) + 1).stem

    def variants(self, stem: str) -> list[str]:
        """The keys STEM-VARIANT, without those of shards."""
        same_family = self._keys[Key.parse(stem).family]
        return [str(key) for key in same_family if key.stem == stem and key.variant and not key.share]

    def divisions(self, key: str) -> list[int]:
        """Into how many shards the work under `key` has been divided by any run."""
        whole = Key.parse(key)
        same_family = self._keys[whole.family]
        return sorted({one.share[1] for one in same_family if one.share and replace(one, share=None) == whole})

    def keys_with(self, documented: str) -> list[str]:
        """All keys that hold a result of this name."""
        every_key = [str(key) for same_family in self._keys.values() for key in same_family]
        return [key for key in every_key if self.has(stored_path(key, documented))]

    def _latest_attempt(self, family: str) -> int:
        """A forced job that failed or was stopped leaves a folder, which must not hide the attempt before it."""
        forced = [key for key in self._keys[family] if key.attempt > 1]
        return max((key.attempt for key in forced if self.has_finished(str(key))), default=1)
