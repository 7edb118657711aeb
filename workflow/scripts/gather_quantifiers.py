from pathlib import Path

from countlens.core.jobs import launch
from countlens.inference.gather import gather_tables


@launch
def main(shards: list[Path], output: Path) -> None:
    gather_tables(shards, output)
