from pathlib import Path
from typing import Any

from countlens.jobs import launch
from countlens.models.runtime import choose_runtime
from countlens.repair.training import train_head


@launch
def main(
    original: Path,
    states: Path,
    dataset: Path,
    anchors: list[Path],
    method: str,
    seed: int,
    settings: Any,
    device: str,
    output: Path,
) -> None:
    held = anchors[0] if anchors else None
    train_head(original, states, dataset, held, method, seed, settings, choose_runtime(device).device).write(output)
