"""The tiny study on SLURM, under conda, installed, and killed: each must end as a plain local run does."""

import fcntl
import os
import random
import re
import shlex
import shutil
import signal
import site
import subprocess
import sys
import sysconfig
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pytest

from countlens.study.loading import merge
from countlens.study.yaml_file import read_yaml
from tests.datasets.test_countbenchqa import FILE as COUNTBENCHQA_FILE
from tests.datasets.test_countbenchqa import TABLE as COUNTBENCHQA
from tests.server import serve
from tests.workflow.studies import (
    MODEL,
    RATINGS,
    ROOT,
    command,
    expensive,
    jobs_in,
    linked_photos,
    rated_stand_ins,
    run,
    snakemake,
    tiny_study,
)

pytestmark = pytest.mark.system


@pytest.fixture(scope="module")
def config(tiny):
    config = tiny_study(tiny)
    config["inference"]["shard_size"] = 40  # Few jobs, since each one imports its libraries anew under conda
    return config


@pytest.fixture(scope="module")
def same_as_local(config, tmp_path_factory):
    """The local run is made once, by whichever worker first needs it."""
    base = tmp_path_factory.getbasetemp()
    local = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "local"

    def compare(folder, patterns=("answers/*/*", "tables/*.csv", "probes/*/*.csv"), more_than=15):
        with local.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not local.exists():
                snakemake(local, config)
        names = [path.relative_to(local) for pattern in patterns for path in local.glob(f"results/{pattern}")]
        assert len(names) > more_than
        for name in names:
            read = pd.read_csv if name.suffix == ".csv" else pd.read_parquet
            pd.testing.assert_frame_equal(read(folder / name), read(local / name), obj=str(name))
        assert (folder / "results/report.html").is_file()

    return compare


def needs(*programs):
    missing = [program for program in programs if not shutil.which(program)]
    if missing and not os.environ.get("CI"):
        pytest.skip(f"{', '.join(missing)} not installed; see .ci/run")


def new_environment(folder):
    run([sys.executable, "-m", "venv", str(folder)])
    return folder / "bin/python"


def install(python, source, folder):
    """Without dependencies, and built by this environment's tools."""
    run(
        [
            sys.executable,
            "-m",
            "pip",
            "wheel",
            "--quiet",
            "--no-deps",
            "--no-build-isolation",
            "-w",
            str(folder),
            source,
        ]
    )
    (wheel,) = folder.glob("countlens-*.whl")
    run([str(python), "-m", "pip", "install", "--quiet", "--no-deps", "--force-reinstall", str(wheel)])


def lend_torch(folder):
    """A user site with this environment's torch and CUDA libraries, so that pip needn't unpack them again."""
    (packages := folder / f"lib/python{sysconfig.get_python_version()}/site-packages").mkdir(parents=True)
    for path in Path(site.getsitepackages()[0]).iterdir():
        if path.name.startswith(("torch", "functorch", "nvidia", "triton", "cuda")):
            (packages / path.name).symlink_to(path)
    return {"PYTHONUSERBASE": str(folder), "PIP_NO_COMPILE": "0"}


def test_an_installation_without_torch_runs_under_conda_in_an_empty_folder(config, tmp_path, same_as_local):
    needs("conda")
    driver = new_environment(tmp_path / "driver")
    pins = ["--constraint", str(ROOT / "requirements.txt")]
    packages = read_yaml(ROOT / "envs/driver.yaml")["dependencies"][-1]["pip"]
    run([str(driver), "-m", "pip", "install", "--quiet", "--no-compile", *pins, *packages])
    assert "torch" in run([str(driver), "-c", "import torch"], succeeds=False)
    command(tmp_path / "run", config, python=driver)
    line = [str(driver.with_name("countlens")), "run", "--cores", "2", "--configfile", "study.yaml"]
    install(driver, f"git+{ROOT.as_uri()}", tmp_path / "from git")
    assert "write_report" in run([*line, "-n"], cwd=tmp_path / "run")
    install(driver, str(ROOT), tmp_path / "from a folder")
    output = run([*line, "--sdm", "conda"], cwd=tmp_path / "run", env=os.environ | lend_torch(tmp_path / "lent"))
    assert "site-packages/countlens/_workflow/Snakefile" in output
    same_as_local(tmp_path / "run")
    # Without conda the software differs, for which Snakemake redoes the tables and figures.
    assert not expensive(jobs_in(run([*line, "-n"], cwd=tmp_path / "run")))


def rehearsal(config, tiny, folder):
    """config/paper.yaml with a tiny model of each kind, few scenes, and stand-ins for its downloads."""
    small = {key: config[key] for key in ("stimuli", "inference", "probes", "repair")}
    paper = merge(
        read_yaml(ROOT / "config/paper.yaml"),
        small | {"models": [MODEL, "clip"], "inference": config["inference"] | {"shard_size": 2000}},
    )
    paper["stimuli"], paper["probes"]["datasets"] = config["stimuli"], ["baseline"]
    # The other sets of scenes go through the same rules, and a job on the cluster costs several times a local one.
    paper["datasets"] = ["baseline", "training", "bpc", "countbenchqa"]
    paper["catalog"] = {name: tiny(name) | {"billions": 0.1} for name in paper["models"]}
    paper["quantifiers"] |= {"models": [MODEL], "rotations": 1, "max_new_tokens": 2} | rated_stand_ins(folder, 40)
    paper["quantifiers"]["datasets"] = ["vaquum" if RATINGS.is_file() else "quantifier-scenes"]
    (folder / "copy/data").mkdir(parents=True)
    COUNTBENCHQA.to_parquet(folder / "copy" / COUNTBENCHQA_FILE)
    with serve() as server:
        paper |= {"countbenchqa": {"source": str(folder / "copy")}, "bpc": linked_photos(server, folder)}
        snakemake(folder / "run", paper, "fetch", "results/datasets/baseline.parquet")
    return paper


def repeated_work():
    """Results whose rules the cluster also runs for another dataset."""
    sheets = [f"results/figures/datasets/{dataset}.png" for dataset in ("training", "bpc", "countbenchqa")]
    return [*sheets, "results/answers/clip/bpc.parquet"]


def test_the_papers_study_runs_on_slurm_with_a_gpu_for_model_rules_only(config, tiny, tmp_path, same_as_local):
    needs("slurmctld", "slurmd", "munged", "ip")
    config = rehearsal(config, tiny, tmp_path)
    snakemake(tmp_path / "run", config, *repeated_work())
    private = ["unshare", "--net", "--mount", "--pid", "--fork", "--mount-proc", "--kill-child"]
    # This cluster keeps no accounts, and its jobs take seconds.
    quick = (
        "--slurm-status-command squeue --slurm-init-seconds-before-status-checks 2 --seconds-between-status-checks 2"
    )
    line = command(
        tmp_path / "run",
        config,
        "--profile",
        str(ROOT / "profiles/slurm"),
        *quick.split(),
        "--retries",
        "0",
        "--forcerun",  # Its jobs have keys that the store doesn't know yet.
        "results/datasets/baseline.parquet",
        python=tmp_path / "checkout-python",
    )
    line = [sys.executable, str(ROOT / "tests/workflow/warm.py"), str(tmp_path), *line]
    run([*private, "bash", str(Path(__file__).with_name("one_node.sh")), str(tmp_path / "node"), *line], timeout=2400)

    jobs = (tmp_path / "node/jobs").read_text().splitlines()
    asked = {
        (
            re.search(r"Comment=rule_(\w+?)(_wildcards|\s)", job)[1],
            "Partition=gpu" in job,
            bool(re.search("TresPerJob=.*gpu", job)),
        )
        for job in jobs
    }
    gpu_rules = {"infer", "save_head", "record_anchors", "measure_side_effects", "train_full", "ask_quantifiers"}
    gpu_rules |= {"generate_repaired"}
    assert {(rule, True, True) for rule in gpu_rules} | {("probe_layers", False, False)} <= asked
    assert all(partition == gpu == (rule in gpu_rules) for rule, partition, gpu in asked)
    assert "fetch_model" not in {rule for rule, _, _ in asked} and all("Requeue=1" in job for job in jobs)
    accuracy = pd.read_csv(tmp_path / "run/results/tables/accuracy.csv")
    assert list(accuracy.query("dataset == 'countbenchqa'")["n"]) == [2, 2]
    same_as_local(tmp_path / "run", ("answers/*/*", "probes/*/*.csv"), 2)


def test_a_run_killed_five_times_ends_as_an_undisturbed_one(config, tmp_path, same_as_local):
    rng = random.Random(0)
    for kill in range(5):
        line = command(tmp_path, config, "--cores", "1")
        with subprocess.Popen(
            line, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, start_new_session=True
        ) as process:
            finished = (text for text in process.stderr if text.startswith("Finished jobid") and "publish" not in text)
            for _ in range(rng.randint(2, 4)):
                next(finished)
            if kill == 0:
                assert "cannot be locked" in snakemake(tmp_path, config, succeeds=False)
            with suppress(subprocess.TimeoutExpired):
                process.wait(rng.uniform(0, 0.5))
            os.killpg(process.pid, signal.SIGKILL)
        assert process.returncode == -signal.SIGKILL
        with (tmp_path / ".snakemake/countlens.lock").open() as claim:
            fcntl.flock(claim, fcntl.LOCK_EX)  # Until its last job has gone too.
    snakemake(tmp_path, config)
    same_as_local(tmp_path)


def test_a_full_disk_is_named_and_leaves_no_file(config, tmp_path):
    needs("unshare")
    (small := tmp_path / "results/store").mkdir(parents=True)
    line = shlex.join(
        command(tmp_path, config, "results/datasets/baseline.parquet", "--cores", "1", python=sys.executable)
    )
    script = f'mount -t tmpfs -o size=4k tmpfs "$0" && ! {line} && echo "left: $(find "$0" -type f)."'
    output = run(["unshare", "--mount", "bash", "-c", script, str(small)])
    assert "the disk is full" in output
    assert "left: ." in output
