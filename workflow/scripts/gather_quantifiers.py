from pathlib import Path

from countlens.inference.gather import gather_tables
from countlens.jobs import launch


@launch
def main(shards: list[Path], output: Path) -> None:
    gather_tables(shards, output)
