"""The tensors in a counter's file. Each name begins with the number of its finder."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor

from countlens.core.stamps import reading
from countlens.models.counter.file import COUNTER_FILE, read_settings
from countlens.models.counter.finder import Finder
from countlens.models.counter.head import Head, Projection
from countlens.models.counter.settings import FinderSettings


def tensors_of(finders: Sequence[Finder]) -> dict[str, Tensor]:
    tensors: dict[str, Tensor] = {}
    for number, finder in enumerate(finders):
        own = {"mean": finder.projection.mean, "matrix": finder.projection.matrix, "summaries": finder.summaries}
        for head_number, head in enumerate(finder.heads):
            own |= head.state_dict(prefix=f"heads.{head_number}.")
        tensors |= {f"{number}.{name}": tensor for name, tensor in own.items()}
    return tensors


def read_finders(folder: Path, device: torch.device) -> list[Finder]:
    settings = read_settings(folder)
    with reading(folder / COUNTER_FILE):
        tensors = load_file(folder / COUNTER_FILE)
        return [_finder(own, _under(f"{number}.", tensors), device) for number, own in enumerate(settings.finders)]


def _finder(settings: FinderSettings, tensors: Mapping[str, Tensor], device: torch.device) -> Finder:
    projection = Projection(tensors["mean"].to(device), tensors["matrix"].to(device))
    heads = []
    for number in range(settings.n_heads):
        head = Head(projection.matrix.shape[1], len(settings.classes), len(settings.colors), len(settings.shapes))
        head.load_state_dict(_under(f"heads.{number}.", tensors))
        heads.append(head.to(device).eval().requires_grad_(False))
    return Finder(settings, projection, heads, tensors["summaries"])


def _under(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}
