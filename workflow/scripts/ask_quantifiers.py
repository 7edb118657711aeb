from pathlib import Path
from typing import Any

from countlens.analyses.quantifiers.asking import ask_shard
from countlens.core.jobs import launch
from countlens.models.load import load_model


@launch
def main(model: Path, dataset: Path, settings: Any, shard: Any, device: str, batch_size: int, output: Path) -> None:
    ask_shard(load_model(model, device, settings["dtype"]), dataset, settings, shard, batch_size, output)
