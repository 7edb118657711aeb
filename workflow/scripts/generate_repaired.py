from functools import partial
from pathlib import Path
from typing import Any

from countlens.analyses.repair.generation import generate_shard
from countlens.core.jobs import launch
from countlens.models.load import load_model


@launch
def main(
    model: Path,
    heads: list[Path],
    states: Path,
    dataset: Path,
    settings: Any,
    shard: Any,
    device: str,
    batch_size: int,
    output: Path,
) -> None:
    load = partial(load_model, model, device, settings["dtype"])
    generate_shard(load, heads, (states, dataset), settings, shard, batch_size, output)
