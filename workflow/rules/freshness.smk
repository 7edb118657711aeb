# Snakemake goes by file times and by its records in .snakemake, and has no setting that switches the first off.
# Here it is told instead which files' recipes are out of date. What depends on those, it works out as ever.

import snakemake.dag
import snakemake.jobs

from countlens.study.freshness import Job
from countlens.study.warnings import corrections


def settings_of(job, under):
    value = job.rule.params.get("settings", {})
    return value(job.wildcards, under) if callable(value) else value


def cause_of(dag, job):
    def upstream(path):
        makers = (maker for maker in dag.job_dependencies(job) if str(path) in maker.output)
        return next((settings_of(maker, plan) for maker in makers), {})

    if stored := [path for path in map(Path, job.output) if path.exists()]:
        expensive, inputs = "version" in job.rule.params.keys(), list(map(Path, job.input))
        return freshness.cause(Job(job.rule.name, inputs, stored, expensive, partial(settings_of, job), upstream))


@opening.refusing()
def force_outdated(dag):
    causes = {job: cause_of(dag, job) for job in dag.jobs}
    notes = []
    for job in filter(causes.get, causes):
        if job.output[0].startswith("results/shards/"):  # A leftover shard is no reason to redo what is gathered.
            if all(not causes[whole] and all(map(os.path.exists, whole.output)) for whole in dag.depending[job]):
                continue
        elif "version" in job.rule.params.keys():
            notes.append(f"{job.output[0]} is out of date. What changed: {causes[job]}.")
        dag.forcefiles.update(job.output)
    for note in [*notes, *corrections(outline, set(map(str, dag.forcefiles)))]:
        logger.warning(note)


async def update_needrun(dag, create_inventory=False, original=snakemake.dag.DAG.update_needrun):
    if create_inventory and workflow.is_main_process:  # Only in the first pass.
        workflow.dag_settings.rerun_triggers = frozenset()
        force_outdated(dag)
    await original(dag, create_inventory)


async def no_time(job):
    return None


assert isinstance(snakemake.jobs.Job.output_mintime, property), "This version of Snakemake is not supported."
snakemake.jobs.Job.output_mintime = property(no_time)
snakemake.dag.DAG.update_needrun = update_needrun
