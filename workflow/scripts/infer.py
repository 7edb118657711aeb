from pathlib import Path
from typing import Any

from countlens.core.jobs import launch
from countlens.inference.shard import infer_shard
from countlens.models.load import load_model


@launch
def main(
    model: Path, dataset: Path, settings: Any, shard: Any, device: str, batch_size: int, answers: Path, states: Path
) -> None:
    adapter = load_model(model, device, settings["dtype"], random_encoder=settings["keep"] == "encoder")
    infer_shard(adapter, dataset, settings, shard, batch_size, answers, states)
