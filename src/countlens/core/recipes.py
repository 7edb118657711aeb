"""What a file was made from: a hash for each setting and each input. It is out of date when one of them differs.

A stamped file holds its own recipe. That of a table, a figure or a file of the first release is under results/records/.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from countlens.core.digests import digest, hash_files
from countlens.core.files import read_json, write_json
from countlens.core.stamps import STAMPED, Stamp, peek

RECORDS = Path("results/records")

Recipe = dict[str, str]


class Correction(NamedTuple):
    """Files from before `version` may be wrong. `why` says how, from a file's stamp, and nothing if it is sound."""

    version: int
    files: str  # A pattern below results/
    why: Callable[[Stamp], str]


@dataclass(frozen=True)
class Version:
    """Of one kind of expensive output. Raise it whenever that output would change; a golden test insists.

    That redoes nothing, but shards from before `joins` no longer gather with new ones. If the stored files are
    wrong, and not merely different, add a correction: every run then names them.
    """

    number: int
    joins: int = 0
    corrections: tuple[Correction, ...] = ()


def recipe(settings: Mapping[str, Any], inputs: Iterable[Path], cheap: bool) -> Recipe:
    """An input's entry ends in the hash of its own settings, which tells a change even after it is deleted."""
    made = {name: digest(value) for name, value in settings.items()} | ({"code": _code()} if cheap else {})
    kept = (path for path in inputs if not path.is_relative_to("results/shards") and path.exists())
    return made | {str(path): f"{identity(path)} {settings_hash(recorded(path) or {})}" for path in kept}


def settings_hash(made: Recipe) -> str:
    return digest({name: value for name, value in made.items() if "/" not in name and name != "code"})


@cache
def identity(path: Path) -> str:
    if path.parent == Path("results/datasets"):
        return digest(peek(path)["content"])
    if path.parent == Path("results/models"):  # Its revision stands for the files, wherever they lie.
        return digest({k: v for k, v in read_json(path).items() if v and k not in ("checkpoint", "files")})
    return digest(peek(path) if path.suffix in (".h5", ".safetensors") else hash_files([path]))


@cache
def recorded(path: Path) -> Recipe | None:
    return record_of(path).get("recipe") or (peek(path).get("recipe") if path.suffix in STAMPED else None)


def record_of(path: Path) -> dict[str, Any]:
    found = read_json(record_file(path))
    return found if found and found["of"] == identity(path) else {}


def record_file(path: Path) -> Path:
    return RECORDS / f"{path.relative_to('results')}.json"


def record(path: Path, made: Recipe, adopted: bool = False) -> None:
    if path.suffix in STAMPED and not adopted:
        record_file(path).unlink(missing_ok=True)
    else:
        write_json(record_file(path), {"of": identity(path), "recipe": made, "adopted": adopted})


@cache
def _code() -> str:
    """Any edit rebuilds the tables and figures."""
    package = Path(__file__).parents[1]
    return hash_files(sorted(file for file in package.rglob("[!.]*.*") if file.suffix in (".py", ".j2", ".rst")))
