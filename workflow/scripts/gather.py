from pathlib import Path

from countlens.core.jobs import launch
from countlens.inference.gather import gather_states, gather_tables


@launch
def main(answer_shards: list[Path], state_shards: list[Path], answers: Path, states: Path) -> None:
    gather_states(state_shards, states)
    gather_tables(answer_shards, answers)
