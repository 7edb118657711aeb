from pathlib import Path
from typing import Any

from countlens.analyses.repair.training import train_head
from countlens.core.jobs import launch
from countlens.models.local.runtime import choose_runtime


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
