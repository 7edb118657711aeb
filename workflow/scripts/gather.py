from pathlib import Path

from countlens.inference.gather import gather_states, gather_tables
from countlens.jobs import launch


@launch
def main(answer_shards: list[Path], state_shards: list[Path], answers: Path, states: Path) -> None:
    gather_states(state_shards, states)
    gather_tables(answer_shards, answers)
