# The workflow behind `countlens count`, which writes its shards and its config. It is no part of a study.
# Its rules have the names of a study's inference, so that a profile places and equips them alike.

import sys
from pathlib import Path

ROOT = Path(str(workflow.current_basedir)).parent
sys.path.insert(0, str(ROOT / "src"))

from countlens.core import claims, events
from countlens.new_photos.run import DONE, TASKS, CountRun
from countlens.study.cluster import model_megabytes, model_minutes
from countlens.study.order import library_function
from countlens.study.session import refusing

COUNT = CountRun.model_validate(config["count"])
CALLING = {
    "call": library_function(COUNT.function),
    "order": lambda wildcards: COUNT.order(wildcards.shard).model_dump_json(),
    "store": COUNT.store,
    "library": str(ROOT / "src"),
    "driver": sys.prefix,
    "on_cluster": lambda wildcards: workflow.remote_exec,
}

if workflow.is_main_process:
    with refusing():
        claims.claim_as_driver()


include: "rules/cluster.smk"


onstart:
    jobs = {str(job.log[0]): planned_job(job) for job in workflow.dag.needrun_jobs() if job.log}
    events.send(events.RunStarted(cores=workflow.cores, jobs=jobs))


def planned_job(job):
    photos = COUNT.shards[job.wildcards.shard]
    return events.PlannedJob(rule=job.rule.name, model=COUNT.model, work=photos, threads=job.threads, outputs=[])


rule all:
    input:
        expand(DONE, shard=COUNT.shards),


if COUNT.connection:
    # One job at a time asks a server, which keeps its requests within the model's `concurrency`.
    workflow.register_resource("servers", 1)

    rule infer_served:
        """Ask a served model about one shard of the photos. That needs the network, so it runs where the driver does."""
        input:
            record=[COUNT.record],
            tasks=TASKS,
        output:
            done=DONE,
        log:
            "logs/infer/{shard}.log",
        localrule: True
        conda:
            str(ROOT / "envs/models.yaml")
        threads: workflow.cores
        resources:
            servers=1,
            batch_size=COUNT.batch_size,
        params:
            **CALLING,
            connection=COUNT.connection.model_dump(),
        script:
            "scripts/job.py"

else:

    rule infer:
        """Count one shard of the photos. On one machine the jobs take turns, so that only one model is in memory."""
        input:
            record=[COUNT.record],
            tasks=TASKS,
        output:
            done=DONE,
        log:
            "logs/infer/{shard}.log",
        conda:
            str(ROOT / f"envs/{COUNT.environment}.yaml")
        threads: workflow.cores
        resources:
            mem_mb=lambda wildcards, attempt: model_megabytes(COUNT.billions, attempt),
            runtime=lambda wildcards, attempt: model_minutes(COUNT.billions, COUNT.shards[wildcards.shard], attempt),
            gpu=COUNT.gpus,
            device=COUNT.device,
            batch_size=COUNT.batch_size,
            check=int(COUNT.check),
        params:
            **CALLING,
        script:
            "scripts/job.py"
