"""How much of the last `make run` was spent outside models and training."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from benchmarks.timing import NONE, Result
from countlens.cli.workflow import TIMING
from countlens.core.files import read_json
from countlens.study.folder import LAST_CONFIG
from countlens.study.loading import load_config, workflow_root
from countlens.study.yaml_file import read_yaml

_CONFIG = workflow_root() / "config/first.yaml"
_FROM_THE_START = {"fetch_model", "draw_scenes", "infer", "record_anchors", "train_rows", "train_counter"}
_INSIDE = [
    *("infer", "record_anchors", "measure_side_effects", "generate_repaired", "answer_other_tasks", "try_gate"),
    *("train_rows", "train_counter", "probe_with_counter"),
]


def first_run(folder: Path = Path(), config: Path = _CONFIG) -> Iterator[Result]:
    """Inside is what the jobs that run or train a model do after their start-up, with their reading and writing."""
    jobs = _jobs_of_whole_run(folder, config)
    if jobs is None:
        print("The case first-run is left out: it reads the timing of a `make run` that began with no results.")
        return
    seconds = jobs["end_s"].max()
    cores = jobs["cores"].max()
    inside = jobs[jobs["rule"].isin(_INSIDE)]
    core_seconds_inside = (inside["worked_s"] * inside["threads"]).sum()
    share_outside = 1 - core_seconds_inside / (seconds * cores)
    first_answers = jobs.loc[jobs["rule"] == "gather", "end_s"].min()
    note = (
        f"{len(jobs)} jobs on {cores} cores; {100 * share_outside:.1f}% of their time outside models and training; "
        f"the first answers after {first_answers:.0f} s"
    )
    yield Result("first-run", NONE, seconds, NONE, note)


def _jobs_of_whole_run(folder: Path, config: Path) -> pd.DataFrame | None:
    """The times of the last run's jobs, if that run had this config and made everything."""
    has_config = read_json(folder / LAST_CONFIG) == load_config(read_yaml(config)).as_written()
    if not has_config or not (folder / TIMING).is_file():
        return None
    jobs = pd.read_csv(folder / TIMING)
    return jobs if _FROM_THE_START.issubset(jobs["rule"]) else None
