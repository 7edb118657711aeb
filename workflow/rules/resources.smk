# What a job with a model asks for, from the model's entry in the catalog. A profile can change any of it.

from countlens.study.cluster import model_megabytes, model_minutes

# Which ready jobs start first: the answers, and then the long ones, so that a run doesn't end with idle cores.
# Before all come those that the main answers wait for, since a long job would take any core that is free meanwhile.
LONG, LONGEST, ANSWERS, MAIN_ANSWERS, SHORT, FIRST = range(1, 7)

SERVED = [model for model in plan.config.catalog if plan.kind(model).served]
SERVED_MODEL = one_of(SERVED)
LOCAL_MODEL = f"(?!(?:{SERVED_MODEL})/)[^/]+"


# One job at a time asks a server, which keeps its requests within the model's `concurrency`.
workflow.register_resource("servers", 1)


def model_environment(wildcards):
    return str(ROOT / f"envs/{plan.kind(wildcards.model).environment}.yaml")


def billions(wildcards):
    return plan.entry(wildcards.model).billions


def model_threads(wildcards):
    """Taking all cores keeps a second job off the GPU. Two small models fit anywhere, and overlap their start-ups."""
    return max(workflow.cores // 2, 1) if billions(wildcards) <= 1 else workflow.cores


def inference_threads(wildcards):
    """A model's only job may have none to run beside."""
    is_only_job = len(plan.datasets) == 1 and wildcards.key.endswith("_0of1")
    return workflow.cores if is_only_job else model_threads(wildcards)


def training_threads(pattern):
    """A job with all cores starts only once no other is left, so a brief one runs beside the study's other repairs."""

    def threads(wildcards):
        is_brief = job_behind(pattern, wildcards).work <= sum(map(plan.size, plan.datasets))
        return model_threads(wildcards) if is_brief and len(plan.config.repair.methods) > 1 else workflow.cores

    return threads


def scenes_priority(wildcards):
    return FIRST if wildcards.dataset == "baseline" else SHORT


def inference_priority(wildcards):
    return MAIN_ANSWERS if wildcards.dataset == "baseline" or plan.is_photos(wildcards.dataset) else ANSWERS


def model_memory(wildcards, attempt):
    return model_megabytes(billions(wildcards), attempt)


def images_of(pattern):
    """A job's work, in units of the time that counting one image takes."""
    return lambda wildcards: round(job_behind(pattern, wildcards).work)


def model_resources(pattern):
    """Memory and minutes are generous for a data-centre GPU, and grow with each attempt."""
    images = images_of(pattern)

    def minutes(wildcards, attempt):
        most_images = max(images(wildcards), plan.config.inference.shard_size)
        return model_minutes(billions(wildcards), most_images, attempt)

    return {
        "images": images,
        "mem_mb": model_memory,
        "runtime": minutes,
        "gpu": lambda wildcards: plan.entry(wildcards.model).gpus,
        "device": lambda wildcards: plan.device(wildcards.model),
        "batch_size": lambda wildcards: plan.batch_size(wildcards.model),
        "check": int(plan.config.inference.check),
    }


def served_resources(pattern):
    def batch_size(wildcards):
        return 4 * plan.entry(wildcards.model).concurrency

    return {"servers": 1, "images": images_of(pattern), "batch_size": batch_size}


def connection(wildcards):
    return plan.entry(wildcards.model).connection.model_dump()


def probe_memory(wildcards, attempt):
    """For a Gram matrix in float64, and a fold's part of it."""
    samples = min(plan.size(wildcards.dataset), plan.config.probes.max_samples)
    return attempt * round(2000 + 20 * samples**2 / 1e6)
