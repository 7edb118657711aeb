# Snakemake goes by file times and by its records in .snakemake, and has no setting that switches the first off.
# Here it is told instead which files' recipes are out of date. What depends on those, it works out as ever.

import snakemake.dag
import snakemake.jobs

from countlens.study.job import Job
from countlens.study.requests import planned_requests
from countlens.study.warnings import corrections

causes = {}


def is_expensive(job):
    return "version" in job.rule.params.keys()


def settings_of(job, under):
    value = job.rule.params.get("settings", {}) if job else {}
    return value(job.wildcards, under) if callable(value) else value


def cause_of(dag, job):
    def upstream(path, under):
        return settings_of(next((one for one in dag.job_dependencies(job) if str(path) in one.output), None), under)

    def finished(path):
        file = next(file for file in (*job.input, *job.output) if file == str(path))
        return getattr(workflow.persistence.metadata(file), "endtime", None)

    if stored := [path for path in map(Path, job.output) if path.exists()]:
        files = list(map(Path, job.input)), stored
        return freshness.cause(
            Job(job.rule.name, *files, is_expensive(job), partial(settings_of, job), upstream, finished)
        )


def is_settled(dag, job):
    """Whether its files are there and current. A shard is needed no more once the whole is."""
    if job.output and job.output[0].startswith("results/shards/") and dag.depending[job]:
        return all(is_settled(dag, whole) for whole in dag.depending[job])
    return not causes.get(job) and all(map(os.path.exists, job.output))


async def update_needrun(dag, create_inventory=False, original=snakemake.dag.DAG.update_needrun):
    if not workflow.is_main_process:
        return await original(dag, create_inventory)
    if create_inventory:  # The first pass.
        workflow.dag_settings.rerun_triggers = frozenset()
        with opening.refusing():
            causes.update((job, cause_of(dag, job)) for job in dag.jobs)
        dag.forcefiles.update(path for job in causes if causes[job] and not is_settled(dag, job) for path in job.output)

    # Making a deleted file again is no reason to redo what was made from it, as long as its settings are the same.
    forced = (job for job in dag.jobs if job.rule in dag.forcerules or not dag.forcefiles.isdisjoint(job.output))
    changing = set(dag.bfs(dag.depending, *forced))
    edges = {
        (source, job): dag.depending[source].pop(job)
        for source in set(dag.jobs) - changing
        if not any(os.path.exists(path) or path.startswith("results/shards/") for path in source.output)
        for job in list(dag.depending[source])
        if is_expensive(job) and is_settled(dag, job)
    }
    await original(dag, create_inventory)
    for (source, job), files in edges.items():
        dag.depending[source][job] = files
    if create_inventory:
        announce(dag)


def announce(dag):
    redone = {
        job.output[0]: causes[job] for job in dag.needrun_jobs() if is_expensive(job) and os.path.exists(job.output[0])
    }
    notes = [f"{path} is out of date. What changed: {cause}." for path, cause in sorted(redone.items()) if cause]
    if following := sorted(path for path in redone if not redone[path]):
        notes.append(f"These {len(following)} stored results will be redone too: {', '.join(following)}")
    asking = (job for job in dag.needrun_jobs() if job.rule.name.endswith("_served"))
    with opening.refusing():
        notes += planned_requests(
            outline, ((job.rule.name, job.wildcards.model, job.wildcards.dataset, job.params.shard) for job in asking)
        )
        for note in [*notes, *freshness.notes, *corrections(outline, redone)]:
            logger.warning(note)


async def no_time(job):
    return None


assert isinstance(snakemake.jobs.Job.output_mintime, property), "This version of Snakemake is not supported."
snakemake.jobs.Job.output_mintime = property(no_time)
snakemake.dag.DAG.update_needrun = update_needrun
