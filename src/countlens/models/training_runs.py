"""Finds the checkpoints that a training run has saved, and tells those that are complete from the others."""

import glob
import re
import zipfile
from pathlib import Path
from typing import NamedTuple

from safetensors import SafetensorError, safe_open

from countlens.core.errors import InputError
from countlens.core.files import read_json

_CONFIGS = ("config.json", "adapter_config.json", "open_clip_config.json")
_WRITTEN_LAST = "trainer_state.json"  # By the Trainer of transformers


class Found(NamedTuple):
    """The folders that a pattern matches."""

    complete: dict[int, str]  # By step, in ascending order
    passed_over: dict[str, str]  # By folder, the reason


def find_checkpoints(pattern: str) -> Found:
    """The one * of `pattern` stands for the step."""
    before, after = str(Path(pattern).expanduser()).split("*")
    by_step: dict[int, str] = {}
    passed_over = {}
    for folder in _matches(before, after):
        if not Path(folder).is_dir():
            continue
        digits = folder.removeprefix(before).removesuffix(after)
        if not re.fullmatch(r"[0-9]+", digits):
            passed_over[folder] = "its name has no step where the pattern has its *"
        elif int(digits) in by_step:
            raise InputError(f"{by_step[int(digits)]} and {folder} are both step {int(digits)}. Move one away.")
        else:
            by_step[int(digits)] = folder

    complete = {}
    earlier = [Path(by_step[step]) for step in sorted(by_step)[:-1]]
    has_last_file = bool(earlier) and (earlier[-1] / _WRITTEN_LAST).is_file()
    for step, folder in sorted(by_step.items()):
        fault = _fault(Path(folder), needs_last_file=has_last_file and step == max(by_step))
        if fault:
            passed_over[folder] = f"it is damaged or still being written: {fault}"
        else:
            complete[step] = folder
    return Found(complete, passed_over)


def _matches(before: str, after: str) -> list[str]:
    """The paths that have any one name's worth of text between `before` and `after`."""
    pattern = Path(f"{glob.escape(before)}*{glob.escape(after)}")
    root = Path(pattern.anchor)
    return sorted(map(str, root.glob(str(pattern.relative_to(root)))))


def _fault(folder: Path, needs_last_file: bool) -> str | None:
    """Only the files' headers are read. Whether a complete file holds every weight shows when the model is loaded."""
    if not any((folder / name).is_file() for name in _CONFIGS):
        return "it has no config.json or adapter_config.json"
    weights = sorted(folder.glob("*.safetensors")) or sorted(folder.glob("*model*.bin"))
    if not weights:
        return "it has no weights"
    for file in weights:
        if not _is_whole(file):
            return f"{file.name} is cut short"
    if lacking := _lacking_shard(folder, weights):
        return f"it lacks {lacking}"
    if needs_last_file and not (folder / _WRITTEN_LAST).is_file():
        return f"it lacks {_WRITTEN_LAST}, which the checkpoint before it has"
    return None


def _is_whole(weights: Path) -> bool:
    """A safetensors file begins with its own length, and PyTorch's zip archive ends with its directory."""
    if weights.suffix == ".bin":
        return zipfile.is_zipfile(weights)
    try:
        with safe_open(weights, "numpy"):
            return True
    except (SafetensorError, OSError):
        return False


def _lacking_shard(folder: Path, weights: list[Path]) -> str | None:
    """Weights in several files, such as model-00001-of-00004.safetensors, come with an index of them all."""
    for file in weights:
        shard = re.fullmatch(r"(.+)-\d+-of-\d+(\.\w+)", file.name)
        if not shard:
            continue
        index = folder / f"{shard[1]}{shard[2]}.index.json"
        try:
            names = set(read_json(index)["weight_map"].values())
        except (KeyError, ValueError):
            return f"a complete {index.name}"
        return next((name for name in sorted(names) if not (folder / name).is_file()), None)
    return None
