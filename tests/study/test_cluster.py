import asyncio
import re
import time
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest
import snakemake_executor_plugin_slurm as plugin
import yaml

from countlens.study.cluster import giving_up_on_lost_jobs
from tests.workflow.studies import ROOT, snakemake, tiny_study


class Unlimited:
    async def __aenter__(self):
        pass

    async def __aexit__(self, *error):
        pass


def poll(monkeypatch, states, wrapped):
    """Run the plugin's own polling on one job, with a poll every 200 s. Returns the poll at which it gives up."""
    now = [0]

    async def query(_command, _logger):
        state = states[min(now[0] // 200, len(states) - 1)]
        return ({"7": state} if state else {}), 0.1

    monkeypatch.setattr(plugin, "query_job_status", giving_up_on_lost_jobs(query, lambda: now[0]) if wrapped else query)
    monkeypatch.setattr(plugin, "is_query_tool_available", lambda _: False)
    monkeypatch.setattr(plugin, "get_min_job_age", lambda: 300)
    executor = MagicMock(status_rate_limiter=Unlimited(), run_uuid="run", _preemption_warning=False)
    executor.configure_mock(_status_query_calls=0, _status_query_total_seconds=0, _status_query_failures=0)
    executor.configure_mock(_status_query_min_seconds=None, _status_query_max_seconds=0, _status_query_cycle_rows=[])
    executor.configure_mock(next_seconds_between_status_checks=10, get_status_command=lambda: "squeue")
    executor.workflow.executor_settings.configure_mock(
        status_attempts=1, requeue=True, status_command="squeue", init_seconds_before_status_checks=10
    )
    job = SimpleNamespace(external_jobid="7", aux={"slurm_logfile": None, "submitted": time.time()})

    async def still_awaited():
        return [one async for one in plugin.Executor.check_active_jobs(executor, [job])]

    for index in range(6):
        now[0] = 200 * index
        if not asyncio.run(still_awaited()):
            assert executor.report_job_error.called
            return index
    return None


@pytest.mark.parametrize(
    ("states", "given_up_at"),
    [(["RUNNING", "CANCELLED by 1000"], 1), (["PREEMPTED"], 2), (["NODE_FAIL"], 2), (["PREEMPTED", None], 2),
     (["PREEMPTED", "PENDING", "PREEMPTED", "RUNNING"], None)],
)  # fmt: skip
def test_the_plugin_gives_up_on_a_job_that_will_never_finish(monkeypatch, states, given_up_at):
    assert poll(monkeypatch, states, wrapped=False) is None
    assert poll(monkeypatch, states, wrapped=True) == given_up_at


def test_the_slurm_profile_gives_each_model_its_own_gpus_on_one_node(tiny, tmp_path):
    config = tiny_study(tiny, ["smolvlm-500m", "clip"], datasets=["baseline"])
    config["catalog"]["clip"]["gpus"] = 2
    config["catalog"]["far"] = {"kind": "served", "checkpoint": "seer", "url": "http://127.0.0.1:9/v1"}
    config["models"].append("far")
    line = ["evaluate", "-n", "--profile", str(ROOT / "profiles/slurm"), "--executor", "dryrun"]
    jobs = re.findall(
        r"rule infer\w*:\n(?:    .*\n)*?    wildcards: .*model=([^,]+).*\n(?:    .*\n)*?    resources: (.*)",
        snakemake(tmp_path, config, *line, cores=8),
    )
    assert {model: set(re.findall(r"\b(?:gpu|gres|nodes|device)=[^,]+", found)) for model, found in jobs} == {
        "smolvlm-500m": {"gpu=1", "nodes=1", "device=cpu"},
        "clip": {"gpu=2", "nodes=1", "device=spread"},
        "far": set(),
    }


@pytest.mark.parametrize("profile", ["slurm", "local-gpus"])
def test_a_profile_names_every_rule_that_asks_for_a_gpu(profile):
    text = "".join(file.read_text() for file in ROOT.glob("workflow/rules/*.smk"))
    rules = re.findall(r"^rule (\w+):\n((?:    .*\n|\n(?=    ))*)", text, re.M)
    on_gpu = {name for name, body in rules if re.search(r"model_resources\([\w.]+\),|gpu=1", body)}
    keys = yaml.safe_load((ROOT / f"profiles/{profile}/config.yaml").read_text())
    assert set(keys["set-resources"]) == on_gpu <= set(keys["set-threads"]) and len(on_gpu) == 15


def test_every_run_is_scheduled_without_the_solver_that_apple_silicon_lacks():
    profile = yaml.safe_load((ROOT / "profiles/default/config.yaml").read_text())
    assert profile["scheduler"] == "greedy"
