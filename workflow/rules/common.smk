# The study's plan, and the functions with which the rules take their inputs and params from it.

import gc
import os
import re
import sys

sys.path.insert(0, str(ROOT / "src"))

from countlens.analyses import paths
from countlens.core import events
from countlens.study import closing
from countlens.study.jobs import Redo
from countlens.study.order import library_function
from countlens.study.outline import CAPTIONS, category_of, topic_of
from countlens.study.session import Session, refusing
from countlens.study.store import STORE, link_text, stored_path

# Planning makes millions of objects that all stay, and Python would search them for garbage again and again.
gc.set_threshold(100_000)

JOB = str(ROOT / "workflow/scripts/job.py")
ANALYSIS = str(ROOT / "envs/analysis.yaml")
MODELS = str(ROOT / "envs/models.yaml")

# No such file exists. A rule that asks for it can't run, so Snakemake takes an output that is there as a given file.
NOTHING_TO_MAKE = {"impossible": local(".snakemake/countlens/not-a-result-that-this-study-lacks")}

with refusing():
    session = Session(
        user_config,
        [file for file in workflow.configfiles if Path(file) != ROOT / "config/config.yaml"],
        driver=workflow.is_main_process,
        dry_run=workflow.output_settings.dryrun,
        say=logger.warning,
    )
plan, outline = session.plan, session.outline


wildcard_constraints:
    key="[^/]+",
    model="[^/]+",
    dataset="[^/]+",
    train="[^/]+",
    test="[^/]+",
    shard=r"\d+",
    part=r"\d+",
    seed=r"\d+",


onstart:
    session.jobs_begin(planned_run(), workflow.local_exec)


onsuccess:
    print(closing.headlines(outline, {str(path) for job in workflow.dag.jobs for path in job.output}), file=sys.stderr)


onerror:
    print(closing.failures(), file=sys.stderr)


def started():
    """The session. Snakemake knows what it was asked to do only once it builds the DAG, so the start waits till then."""
    asked = workflow.dag_settings
    forced = {*asked.forcerun, *(asked.targets if asked.forcetargets else ())}
    names = frozenset(map(own_name, forced))
    session.start(workflow.executor_plugin is not None and not workflow.dryrun, Redo(names, asked.forceall))
    return session


def own_name(forced):
    """A path from the study's folder on, or a rule's name without what `use rule * as prefix_*` has added to it."""
    prefix, _, suffix = rules.publish.rule.name.partition("publish")
    return os.path.relpath(forced) if "/" in forced else forced.removeprefix(prefix).removesuffix(suffix)


def stored(pattern):
    """An output in the store. `pattern` is its documented path."""
    return stored_path("{key}", pattern)


def one_of(names):
    """A wildcard constraint."""
    return "|".join(map(re.escape, names)) or "(?!)"


def job_behind(pattern, wildcards):
    """The job of a rule whose result has the documented path `pattern`. For a shard, that is the gathered result."""
    with refusing():
        return started().job(pattern.format(**{**wildcards, "part": "{part}"}), wildcards.get("key"))


def inputs_of(pattern):
    """A rule's inputs. Its step in the library names them, since the key of its output is made from theirs."""

    def inputs(wildcards):
        with refusing():
            job = job_behind(pattern, wildcards)
            return as_named_inputs(job and session.inputs(job))

    return unpack(inputs)


def as_named_inputs(inputs):
    """Mark no input as ancient(): Snakemake would overlook the jobs behind it whenever the job that makes it runs."""
    if inputs is None:
        return NOTHING_TO_MAKE
    named = dict(inputs.files)
    if inputs.trigger:
        named["trigger"] = local(inputs.trigger)
    return named


def calling(function, pattern):
    """A rule's params: the library function that its script calls, and the job's key and spec."""
    return {
        "call": library_function(function),
        "key": lambda wildcards: job_behind(pattern, wildcards).key,
        "order": untracked(lambda wildcards: session.order(job_behind(pattern, wildcards)).model_dump_json()),
        "library": untracked(lambda wildcards: str(ROOT / "src")),
        "driver": untracked(lambda wildcards: sys.prefix),
        "on_cluster": untracked(lambda wildcards: workflow.remote_exec),
    }


def untracked(param):
    """A param whose change redoes nothing. Snakemake doesn't track those that take the argument `output`."""
    return lambda wildcards, output: param(wildcards)


def view_inputs(wildcards):
    with refusing():
        return as_named_inputs(started().view_inputs(f"results/{wildcards.view}"))


def publishing(wildcards, input, output):
    """The command that makes a view. A storage plugin can't keep links, so there a view is a copy."""
    if not input.stored:  # In a dry run, where the file of an earlier release has yet to move.
        return ["true"]
    if str(output[0]) != f"results/{wildcards.view}":
        return ["cp", str(input.stored[0]), str(output[0])]
    return ["ln", "-s", link_text(output[0], input.stored[0]), str(output[0])]


def gathered_shards(wildcards, output):
    return [str(STORE / shard.key) for shard in job_behind("results/{view}", wildcards).discards]


def planned_run():
    """For `countlens study`, which shows the time left."""
    jobs = [job for job in workflow.dag.needrun_jobs() if events.followed() and "call" in job.params.keys()]
    return events.RunStarted(cores=workflow.cores, jobs={str(job.log[0]): planned_job(job) for job in jobs})


def planned_job(job):
    model, work = "", job.resources.get("images", 0)
    if work:
        model = job.wildcards.model.partition("+")[0]
        work *= plan.entry(model).billions * plan.kind(model).relative_cost
    outputs = list(map(str, job.output))
    return events.PlannedJob(rule=job.rule.name, model=model, work=work, threads=job.threads, outputs=outputs)


def reported(path, topic, category, name):
    """An output that `snakemake --report` shows."""
    caption = CAPTIONS.get(topic, ROOT / f"workflow/report/{topic}.rst")
    return report(path, caption=str(caption), category=category, labels={"Name": name})


def reported_figures(names):
    files = []
    for name in names:
        png, *other_forms = paths.figure_files([name])
        files += [reported(png, topic_of(name), category_of(name), name), *other_forms]
    return files


def reported_tables(files):
    return [reported(path, "table", "Tables", Path(path).name) for path in files]


def tables_of(name):
    """The table files of an analysis. None where the study leaves it out."""
    analysis = outline.analysis(name)
    return analysis.table_files() if analysis.inputs() else []


def figures_of(name):
    analysis = outline.analysis(name)
    return analysis.figures() if analysis.inputs() else []


def first_table(name):
    return next(iter(tables_of(name)), "")


def first_figure(name):
    return next(iter(paths.figure_files(figures_of(name))), "")
