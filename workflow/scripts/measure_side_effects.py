from functools import partial
from pathlib import Path
from typing import Any

from countlens.analyses.repair.generation import measure_side_effects
from countlens.core.jobs import launch
from countlens.models.load import load_model


@launch
def main(
    model: Path, heads: list[Path], dataset: Path, settings: Any, device: str, batch_size: int, output: Path
) -> None:
    load = partial(load_model, model, device, settings["dtype"])
    measure_side_effects(load, heads, dataset, settings, batch_size, output)
