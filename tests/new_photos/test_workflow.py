"""`countlens count` through Snakemake itself."""

import fcntl
import json
import os
import re
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from countlens.cli import count as command
from countlens.cli import main
from countlens.cli.workflow import snakemake_command
from tests.models.test_served import PATH
from tests.new_photos.conftest import add_photos, by_width, table
from tests.tiny import reciting
from tests.workflow.studies import run, warm_python

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("evaluate")]


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    add_photos("photos", range(6))


def wait_until_free(lock):
    """A killed process holds its lock until the system has cleared it away, which may be after its parent."""
    with lock.open() as file:
        fcntl.flock(file, fcntl.LOCK_EX)


def test_a_killed_run_goes_on_where_it_was(served, monkeypatch):
    entry = {"kind": "served", "checkpoint": "seer", "url": served.url, "concurrency": 1}
    Path("far.yaml").write_text(json.dumps({"catalog": {"far": entry}, "inference": {"shard_size": 4}}))
    line = ["count", "far", "photos", "--label", "dots", "--config", "far.yaml", "-o", "out.csv", "--cores", "1"]
    killed = threading.Event()

    def kill(body):
        os.killpg(first.pid, signal.SIGKILL)
        killed.set()
        return by_width(body)

    served.server.add(PATH, by_width, by_width, kill, by_width)
    first = subprocess.Popen([sys.executable, Path(sys.executable).with_name("countlens"), *line], process_group=0)
    assert first.wait() == -signal.SIGKILL and killed.wait()
    for lock in ("countlens/driver.lock", "countlens.lock"):
        wait_until_free(Path("runs/photos-counts/.snakemake", lock))

    monkeypatch.setattr(sys, "executable", str(warm_python()))
    assert main(line) == 0
    assert list(table("out.csv")["count"]) == list("012345") and len(served.posts) == 6 + 1


def test_each_shard_gets_a_gpu_under_the_slurm_profile_and_runs_here_without_one(monkeypatch):
    monkeypatch.setattr(sys, "executable", str(warm_python()))
    Path("small.yaml").write_text("inference: {shard_size: 4, check: false}")
    line = ["count", reciting(Path("three"), " 3</s>"), "photos", "--label", "dots", "--config", "small.yaml"]
    dry_runs = []

    def dry_run(arguments, _doing, snakefile, describe):
        dry_runs.append(run([*snakemake_command(arguments, snakefile), "-n", "--executor", "dryrun"]))
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(command, "run_quietly", dry_run)
        main([*line, "--profile", "profiles/slurm"])
    jobs = re.findall(r"rule infer:\n(?:    .*\n)*?    threads: 4\n    resources: (.*)", dry_runs[0])
    assert len(jobs) == 2 and all("gpu=1" in job and "slurm_partition=gpu" in job for job in jobs)

    assert main([*line, "--cores", "1"]) == 0
    assert list(table("runs/photos-counts/counts.csv")["count"]) == ["3"] * 6
