import gc
import sys
import time
from pathlib import Path

ROOT = Path(workflow.basedir)
SCRIPTS = ROOT / "workflow/scripts"
sys.path.insert(0, str(ROOT / "src"))

from countlens.study import closing, opening, outputs, priority
from countlens.study.fingerprint import code_hash, stable
from countlens.analyses.plan import RANDOM
from countlens.study.settings import SEGMENTER, Settings

# Planning makes millions of objects that all stay, and Python would search them for garbage again and again.
gc.set_threshold(100_000)

plan = opening.open_study(config, workflow.configfiles)
settings = Settings(plan)
TARGETS = outputs.targets(plan)
STARTED = time.time()

shell.prefix(opening.prepare_jobs(ROOT))


wildcard_constraints:
    model="[^/]+",
    dataset="[^/]+",
    train="[^/]+",
    test="[^/]+",
    shard=r"\d+",
    part=r"\d+",
    seed=r"\d+",


onstart:
    opening.record_study(plan.config)


onsuccess:
    print(closing.headlines(plan, STARTED), file=sys.stderr)


onerror:
    print(closing.failures(STARTED), file=sys.stderr)


def fingerprint(script, *modules):
    return code_hash(SCRIPTS / f"{script}.py", *modules)


def model_job(script, values, model):
    """A model job's settings with the code that shapes its output. Its files are stamped with both."""
    return stable(values | {"code": fingerprint(script, settings.adapter(model))})


def inference_settings(w):
    return model_job("infer", settings.inference(w.model, w.dataset), w.model)


def asking_settings(w):
    values = settings.quantifiers("prompts", "rotations", "max_new_tokens")
    return model_job("ask_quantifiers", values | settings.dtype(w.model), w.model)


def generation_settings(w):
    return model_job("generate_repaired", settings.questions(w.model, w.test), w.model)


def shards(pattern):
    return lambda w: expand(pattern, shard=range(plan.n_shards(w.dataset)), **w)


def probe_parts(model, dataset):
    parts = range(plan.n_probe_parts(model, dataset))
    return [f"results/probes/{model}/{dataset}/{part}.parquet" for part in parts]


def fetched(wildcards):
    return f"results/models/{wildcards.model.removesuffix(RANDOM)}.json"


def model_environment(wildcards):
    return str(ROOT / f"envs/{'molmo' if plan.is_molmo(wildcards.model) else 'models'}.yaml")


def model_threads(wildcards):
    """Taking all cores keeps a second job off the GPU. Two small models fit anywhere, and overlap their start-ups."""
    return max(workflow.cores // 2, 1) if plan.billions(wildcards.model) <= 1 else workflow.cores


def model_resources(images):
    """Batch size and device are resources because, unlike params, changing those reruns nothing."""

    def need(name):
        return lambda wildcards, attempt: settings.resources(wildcards.model, attempt, images)[name]

    return {
        "mem_mb": need("mem_mb"),
        "runtime": need("runtime"),
        "batch_size": lambda wildcards: plan.setting(wildcards.model, "batch_size"),
        "device": lambda wildcards: plan.setting(wildcards.model, "device"),
    }


SHARD_RESOURCES = model_resources(plan.config["inference"]["shard_size"])


def probe_memory(wildcards, attempt):
    """A Gram matrix in float64 and a fold's part of it."""
    samples = min(plan.size(wildcards.dataset), plan.config["probes"]["max_samples"])
    return attempt * round(2000 + 20 * samples**2 / 1e6)
