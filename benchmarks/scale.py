"""How time and memory grow.

Each measurement has a process of its own, for its peak memory, and imports there only what it needs.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import torch

from benchmarks.timing import NONE, Result, timed
from countlens.models.specs import ModelSource
from countlens.study.loading import workflow_root
from countlens.study.yaml_file import read_yaml


class _Cost(NamedTuple):
    seconds: float
    peak_gigabytes: float


def scale(source: ModelSource) -> Iterator[Result]:
    small = _in_own_process(partial(infer, source, chains=1))
    large = _in_own_process(partial(infer, source, chains=8))
    peaks = f"peak {small.peak_gigabytes:.2f} and {large.peak_gigabytes:.2f} GB in all"
    note = f"eight times the time of 2 images, against 16; {peaks}"
    yield Result("scale-inference", 8 * small.seconds, large.seconds, NONE, note)

    probe = _in_own_process(_probe)
    note = f"17,496 x 3,584 with the paper's folds; peak {probe.peak_gigabytes:.1f} GB"
    yield Result("scale-probe", NONE, probe.seconds, NONE, note)

    yield plan(n_models=50)


def infer(source: ModelSource, chains: int) -> _Cost:
    """One shard with two images for each chain."""
    from benchmarks.subjects import default_questions, load, scene_set
    from countlens.datasets.jobs import draw_scenes
    from countlens.inference.shard import infer_shard
    from countlens.inference.specs import CLOSED, OPEN, Asking

    scenes = scene_set("baseline", objects=["red star"], counts=[3, 7], chains=chains)
    model = load(source, "auto")
    settings = Asking(dtype="auto", ways=tuple(default_questions(CLOSED, OPEN).ways), keep="layers")
    with tempfile.TemporaryDirectory() as folder:
        dataset = Path(folder, "baseline.parquet")
        draw_scenes(scenes, dataset)

        def first_shard(n_shards: int) -> None:
            answers, states = Path(folder, "answers.parquet"), Path(folder, "states.h5")
            infer_shard(model, dataset, settings, (0, n_shards), batch_size=2, answers=answers, states=states)

        first_shard(n_shards=2 * chains)  # Warms up, on one image.
        _, seconds = timed(lambda: first_shard(n_shards=1))
    return _Cost(seconds, _peak_gigabytes() + torch.cuda.max_memory_allocated() / 1e9)


def plan(n_models: int) -> Result:
    """A dry run of the paper's study."""
    catalog = {f"model-{number}": {"checkpoint": f"org/model-{number}"} for number in range(n_models)}
    config = read_yaml(workflow_root() / "config/paper.yaml") | {"catalog": catalog, "models": list(catalog)}
    offline = os.environ | {"HF_HUB_OFFLINE": "1"}
    with tempfile.TemporaryDirectory() as folder:
        config_file = Path(folder, "study.json")
        config_file.write_text(json.dumps(config))
        command = [sys.executable, "-m", "snakemake", "-s", str(workflow_root() / "Snakefile"), "-d", folder]
        command += ["-n", "--cores", "1", "--quiet", "rules", "--configfile", str(config_file)]
        dry_run = partial(subprocess.check_output, command, env=offline, stderr=subprocess.STDOUT, text=True)
        output, seconds = timed(dry_run)
    after_total = output.rsplit("total", 1)[1]  # The last row of Snakemake's table of jobs
    n_jobs = after_total.split()[0]
    return Result("scale-plan", NONE, seconds, NONE, f"paper.yaml with {n_models} models: {n_jobs} jobs")


def _probe() -> _Cost:
    from benchmarks.probes import paper_probing, run_seconds
    from benchmarks.states import constructed

    samples, states = constructed(colors=6, chains=81, width=3584)
    seconds = run_seconds(paper_probing(samples), states)
    return _Cost(seconds, _peak_gigabytes())


def _in_own_process(work: Callable[[], _Cost]) -> _Cost:
    with ProcessPoolExecutor(1, get_context("forkserver")) as process:
        return process.submit(work).result()


def _peak_gigabytes() -> float:
    """Linux hands getrusage's peak down to child processes, so there it is read from /proc."""
    if sys.platform != "linux":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e9
    status = Path("/proc/self/status").read_text()
    kibibytes = int(status.split("VmHWM:")[1].split()[0])
    return kibibytes * 1024 / 1e9
