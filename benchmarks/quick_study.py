"""How much of the last `make run` was spent outside models and training."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from benchmarks.timing import NONE, Result
from countlens.cli.workflow import TIMING

_INSIDE = ["infer", "ask_quantifiers", "record_anchors", "measure_side_effects", "train_rows"]


def quick_study(timing: Path = TIMING) -> Iterator[Result]:
    """Planning, imports, loading, probes, tables, figures and idle cores all count as outside."""
    jobs = pd.read_csv(timing) if timing.is_file() else None
    if jobs is None or not {"fetch_model", "draw_scenes", *_INSIDE} <= set(jobs["rule"]):
        print("The case quick-study is left out: it reads the timing of a `make run` that began with no results.")
        return
    inside, seconds = jobs[jobs["rule"].isin(_INSIDE)], jobs["end_s"].max()
    share = 1 - (inside["worked_s"] * inside["threads"]).sum() / (seconds * jobs["cores"].max())
    note = f"{len(jobs)} jobs; {100 * share:.1f}% of the cores' time outside models and training"
    yield Result("quick-study", NONE, seconds, NONE, note)
