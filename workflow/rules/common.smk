import gc
import inspect
import re
import sys
from functools import partial
from pathlib import Path

ROOT = Path(workflow.basedir)
sys.path.insert(0, str(ROOT / "src"))

from countlens.analyses.analysis import dataset_files, figure_files
from countlens.analyses.plan import RANDOM, Plan
from countlens.study import closing, opening, workload
from countlens.study.outline import CAPTIONS, Outline, category_of, topic_of

# Planning makes millions of objects that all stay, and Python would search them for garbage again and again.
gc.set_threshold(100_000)

freshness = opening.open_study(config, workflow.configfiles, workflow.is_main_process)
plan = freshness.plan
outline = Outline(plan)

JOB = str(ROOT / "workflow/scripts/job.py")
ANALYSIS, MODELS = (str(ROOT / f"envs/{name}.yaml") for name in ("analysis", "models"))
DATASET = "results/datasets/{dataset}.parquet"
# Which ready jobs start first: the answers, and then the long ones, so that a run doesn't end with idle cores.
LONG, LONGEST, ANSWERS, MAIN_ANSWERS, SHORT = range(1, 6)

shell.prefix(opening.job_shell(ROOT))


wildcard_constraints:
    model="[^/]+",
    dataset="[^/]+",
    train="[^/]+",
    test="[^/]+",
    shard=r"\d+",
    seed=r"\d+",


onstart:
    opening.begin(freshness, outline, workflow.local_exec)
    workload.announce(plan, workflow.dag.needrun_jobs(), workflow.cores)


onsuccess:
    print(closing.headlines(outline, {str(path) for job in workflow.dag.jobs for path in job.output}), file=sys.stderr)


onerror:
    print(closing.failures(), file=sys.stderr)


def told(function):
    """A rule's value, from a function of the plan and of the wildcards that it names."""
    names = inspect.signature(function).parameters

    def value(wildcards, under=plan):
        return function(under, **{name: text for name, text in wildcards.items() if name in names})

    return value


def shards(pattern, planned):
    """The files of all shards, and which of how many a job has."""

    def count(w):
        return freshness.n_shards(str(Path(pattern).parent).format(**w), partial(told(planned), w))

    def files(w, pattern=pattern):
        return [pattern.format(**w, shard=index) for index in range(count(w))]

    return files, lambda w: (int(w.shard), count(w))


def fetched(wildcards):
    return f"results/models/{wildcards.model.removesuffix(RANDOM)}.json"


def model_environment(wildcards):
    return str(ROOT / f"envs/{plan.family(wildcards.model).environment}.yaml")


def billions(wildcards):
    return plan.entry(wildcards.model).get("billions", 8)


def model_threads(wildcards):
    """Taking all cores keeps a second job off the GPU. Two small models fit anywhere, and overlap their start-ups."""
    return max(workflow.cores // 2, 1) if billions(wildcards) <= 1 else workflow.cores


def inference_threads(wildcards):
    """A model's only job may have none to run beside."""
    lone = len(plan.datasets) == 1 and plan.inference_shards(wildcards.dataset) == 1
    return workflow.cores if lone else model_threads(wildcards)


def model_resources(work=lambda plan: 0):
    """`work` is counted in images. Memory and minutes are generous for a data-centre GPU, and grow with each attempt."""
    images = told(work)

    def minutes(w):
        most = max(images(w), plan.config["inference"]["shard_size"])
        return 10 + billions(w) + most * (0.2 + 0.3 * billions(w)) / 60

    return {
        "images": lambda w: round(images(w)),
        "mem_mb": lambda w, attempt: round(attempt * (6500 + 2500 * billions(w))),
        "runtime": lambda w, attempt: round(attempt * minutes(w)),
        "batch_size": lambda w: plan.setting(w.model, "batch_size"),
        "check": int(plan.config["inference"]["check"]),
        "device": lambda w: plan.setting(w.model, "device"),
    }


def reported(path, topic, category, name):
    """For `snakemake --report`."""
    caption = CAPTIONS.get(topic, ROOT / f"workflow/report/{topic}.rst")
    return report(path, caption=str(caption), category=category, labels={"Name": name})


def reported_figures(names):
    pairs = ((name, *figure_files([name])) for name in names)
    return [file for name, png, pdf in pairs for file in (reported(png, topic_of(name), category_of(name), name), pdf)]


def reported_tables(paths):
    return [reported(path, "table", "Tables", Path(path).name) for path in paths]


def inference_priority(w):
    return MAIN_ANSWERS if w.dataset == "baseline" or plan.is_photos(w.dataset) else ANSWERS
