"""Stamped safetensors files."""

from collections.abc import Mapping
from pathlib import Path

from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor

from countlens.core.files import atomic
from countlens.core.stamps import STAMP_KEY, Stamp, encode_stamp, reading


def write_tensors(path: Path, tensors: Mapping[str, Tensor], stamp: Stamp, **metadata: str) -> None:
    stored = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    with atomic(path) as scratch:
        save_file(stored, scratch, {STAMP_KEY: encode_stamp(stamp), **metadata})
        make_readable(scratch, like=path.parent)


def make_readable(file: Path, like: Path) -> None:
    """Let all who may use the folder `like` use `file` too. safetensors lets only the owner read what it writes."""
    file.chmod(like.stat().st_mode & 0o666)


def read_tensors(path: Path) -> dict[str, Tensor]:
    """As copies. Where a tensor begins in its file depends on the stamp's length, and would change how sums round."""
    with reading(path):
        return {name: tensor.clone() for name, tensor in load_file(path).items()}


def read_metadata(path: Path, name: str) -> str:
    """A text that `write_tensors` stored beside the stamp."""
    with reading(path), safe_open(path, "pt") as file:
        return str(file.metadata()[name])
