"""What a run says before its first job: which results are made anew and why, and how many requests it will send."""

from collections.abc import Mapping
from pathlib import Path

from countlens.analyses.plan import Plan
from countlens.core.records import key_behind
from countlens.datasets.photos.asked import count_questions
from countlens.datasets.specs import CheckedPhotos
from countlens.inference.specs import Asking
from countlens.study.graph import Graph
from countlens.study.jobs import File, Job
from countlens.study.store import MadeFrom

_PLAIN_NAMES = {"content": "its photos or their labels", "ways": "the ways of asking", "keep": "the states to keep"}


def made_from(job: Job, plan: Plan) -> MadeFrom:
    """Without shards and reused answers, which are only the means."""
    named = [file for name, files in job.inputs.items() if name in job.step.inputs for file in files]
    return MadeFrom(spec=job.spec.identity(plan.fingerprints.of), inputs={file.path: file.job.key for file in named})


def made_anew(file: File, plan: Plan) -> str | None:
    """For a result that the store lacks, while its view shows another."""
    shown = key_behind(Path(file.path))
    if shown is None or shown == file.job.key or file != file.job.files[0]:
        return None
    cause = ""
    if before := MadeFrom.read(shown):
        now = made_from(file.job, plan)
        settings = [_PLAIN_NAMES.get(name, name) for name in _differing(before.spec, now.spec)]
        if changed := settings or _differing(before.inputs, now.inputs):
            cause = f" What changed: {', '.join(changed[:3])}."
    return f"{file.path} will be made anew, and the earlier one is kept.{cause}"


def kept_from_earlier_code(file: File) -> str:
    return f"{file.path} stays as earlier code made it, since the deleted states would have to be redone."


def inherited_quantifier_models(plan: Plan) -> str | None:
    """For a config that doesn't set `quantifiers.models`."""
    section = plan.config.quantifiers
    unnamed = [model for model in section.models if model not in plan.named]
    if not (unnamed and section.datasets):
        return None
    return (
        f"Note: this study also runs {', '.join(unnamed)}, the default of `quantifiers.models`. To leave it out, "
        "set `quantifiers: {models: []}`, or name your own model there."
    )


def planned_requests(graph: Graph, model: str) -> str:
    """Of the whole study, to one served model."""
    plan = graph.outline.plan
    jobs = [job for job in graph.to_run_for_tables() if job.is_shard and Path(job.outputs[0]).parts[3] == model]
    notice = (
        f"{model} will get up to {sum(_requests(job, plan) for job in jobs):,} requests at {plan.entry(model).url}."
    )
    if datasets := sorted({Path(job.inputs["dataset"][0].path).stem for job in jobs}):
        notice += f" They hold the images of {', '.join(datasets)}."
    if Path(f"results/served/{model}").exists():
        notice += " Those that it has answered before are not sent again."
    return notice


def _requests(shard: Job, plan: Plan) -> int:
    (dataset,) = shard.inputs["dataset"]
    name = Path(dataset.path).stem
    for_each_row = shard.step.requests
    if isinstance(shard.spec, Asking):  # Photographs seldom bring the options for a closed question.
        for_each_row = sum(not (way.needs_options and plan.is_photos(name)) for way in shard.spec.ways)
    index, count = shard.share
    rows = _rows(dataset.job, shard)
    return for_each_row * (rows * (index + 1) // count - rows * index // count)


def _rows(dataset: Job, shard: Job) -> int:
    """The labels of a user's photos say how many questions there are. A sample of them has no more."""
    for job in [dataset, *(file.job for file in dataset.inputs.get("dataset", []))]:
        if isinstance(job.spec, CheckedPhotos):
            return count_questions(job.spec.folder)
    return shard.step.rows


def _differing(before: Mapping[str, object], now: Mapping[str, object]) -> list[str]:
    return sorted(name for name in before.keys() | now.keys() if before.get(name) != now.get(name))
