import asyncio
import re

from countlens.study.cluster import giving_up_on_preempted
from tests.workflow.studies import ROOT, snakemake, tiny_study


def test_a_preempted_job_fails_unless_it_is_requeued():
    script = iter([("PREEMPTED", "PREEMPTED"), ("PREEMPTED", "PENDING"), ("PREEMPTED", "PREEMPTED")])

    async def query(_command, _logger):
        return dict(zip("ab", next(script), strict=True)), 0.1

    times = []
    patient = giving_up_on_preempted(query, lambda: times[-1])
    seen = [times.append(now) or asyncio.run(patient("squeue", None))[0] for now in (0, 200, 400)]
    assert [list(one.values()) for one in seen[1:]] == [["PREEMPTED", "PENDING"], ["FAILED", "PREEMPTED"]]


def test_the_slurm_profile_gives_each_model_its_own_gpus_on_one_node(tiny, tmp_path):
    config = tiny_study(tiny, ["smolvlm-500m", "clip"], datasets=["baseline"])
    config["catalog"]["clip"]["gpus"] = 2
    config["catalog"]["far"] = {"kind": "served", "checkpoint": "seer", "url": "http://127.0.0.1:9/v1"}
    config["models"].append("far")

    def asked(*more):
        line = ["evaluate", "-n", "--profile", str(ROOT / "profiles/slurm"), "--executor", "dryrun", *more]
        jobs = re.findall(
            r"rule infer\w*:\n(?:    .*\n)*?    wildcards: model=([^,]+).*\n(?:    .*\n)*?    resources: (.*)",
            snakemake(tmp_path, config, *line, cores=8),
        )
        return {model: set(re.findall(r"\b(?:gpu|gres|nodes|device)=[^,]+", found)) for model, found in jobs}

    expected = {"smolvlm-500m": {"gpu=1", "nodes=1", "device=cpu"}, "clip": {"gpu=2", "nodes=1", "device=spread"}}
    assert asked() == expected | {"far": set()}
    assert "gres=gpu:a100:2" in asked("--set-resources", "infer:gres='gpu:a100:1'")["clip"]
