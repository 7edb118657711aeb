"""The part of a study that one `countlens evaluate` runs: its model on its photos, and all that is already answered.

The working directory is the study's folder.
"""

from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from countlens.analyses.paths import answers_file
from countlens.analyses.plan import Plan
from countlens.analyses.steps import dataset_step
from countlens.cli.additions import study_plan
from countlens.core.errors import InputError
from countlens.study.graph import Graph
from countlens.study.loading import load_config, merge
from countlens.study.session import dry_graph
from countlens.study.yaml_file import Keys


@dataclass(frozen=True)
class Scope:
    keys: Keys  # The config to run
    notes: list[str]  # What it leaves out of the study, and why
    is_answered: bool  # Whether the model's answers about the photos are stored already


class _Pair(NamedTuple):
    model: str
    dataset: str


def narrow_to(keys: Keys, model: str, dataset: str, source: str) -> Scope:
    """A config under which no other model is asked anything, and `model` is asked about no other photos."""
    keys, notes = _without_faulty_photos(keys, dataset, source)
    plan = Plan(load_config(keys, source))
    named = _Pair(model, dataset)
    unanswered = _unanswered(dry_graph(plan))
    waiting = [pair for pair in unanswered if not _is_named(pair, named, plan)]
    for pair in waiting:
        notes.append(
            f"The report leaves out {pair.model} on {pair.dataset}: it has answers still to give, and this command "
            "doesn't name it. `countlens study` on the study's config asks for them."
        )
    keys = _without_pairs(keys, plan, waiting)

    plan = Plan(load_config(keys, source))
    sending = _sending_for_quantifiers(dry_graph(plan))
    for other in sending:
        notes.append(f"The report leaves out the quantifiers of {other}. `countlens study` asks its server for them.")
    if sending:
        staying = [other for other in plan.config.quantifiers.models if other not in sending]
        keys = merge(keys, {"quantifiers": {"models": staying}})
    return Scope(keys, notes, is_answered=named not in unanswered)


def _without_faulty_photos(keys: Keys, named: str, source: str) -> tuple[Keys, list[str]]:
    """Another folder of the study may have gone, or have a fault in its labels by now."""
    plan = study_plan(keys, source)
    config = plan.config
    faults = {}
    for name, entry in config.photos.items():
        if name == named:
            continue
        try:
            if not entry.is_there:
                raise InputError(f"there is no folder {entry.path}.")
            dataset_step(plan, name)  # It reads the labels and the photos.
        except InputError as error:
            faults[name] = f"The report leaves out the photos called {name}: {error}"
    if not faults:
        return keys, []

    def sound(names: tuple[str, ...]) -> list[str]:
        return [name for name in names if name not in faults]

    photos = {name: entry for name, entry in keys["photos"].items() if str(name) not in faults}
    lists = {
        "datasets": sound(config.datasets),
        "asked_about": {model: sound(names) for model, names in config.asked_about.items()},
        "probes": {"datasets": sound(config.probes.datasets)},
        "quantifiers": {"datasets": sound(config.quantifiers.datasets)},
    }
    return merge(keys | {"photos": photos}, lists), list(faults.values())


def _unanswered(graph: Graph) -> list[_Pair]:
    plan = graph.outline.plan
    pairs = [_Pair(model, dataset) for model, dataset in plan.evaluated if model in plan.named]
    return [pair for pair in pairs if not all(map(graph.is_stored, graph.files(answers_file(*pair))))]


def _is_named(pair: _Pair, named: _Pair, plan: Plan) -> bool:
    """A local model also gets the study's drawn scenes, which its probes and repairs may need."""
    if pair.model != named.model:
        return False
    is_local_scene = not plan.is_photos(pair.dataset) and not plan.kind(pair.model).served
    return pair.dataset == named.dataset or is_local_scene


def _without_pairs(keys: Keys, plan: Plan, waiting: list[_Pair]) -> Keys:
    """A model goes altogether if nothing is left of it, or if it waits for scenes that no list can keep from it."""
    models, lists = list(plan.named), {}
    for model in dict.fromkeys(pair.model for pair in waiting):
        lacking = [pair.dataset for pair in waiting if pair.model == model]
        lists[model] = [dataset for dataset in plan.shown_to(model) if dataset not in lacking]
        can_be_listed = plan.kind(model).served or all(map(plan.is_photos, lacking))
        if not (lists[model] and can_be_listed):
            models.remove(model)
    gone = set(plan.named) - set(models)
    patched = [model for model in plan.config.causal.models if model.partition("+")[0] not in gone]
    return merge(keys, {"models": models, "asked_about": lists, "causal": {"models": patched}})


def _sending_for_quantifiers(graph: Graph) -> list[str]:
    """The served models that would get requests for another purpose than counting."""
    paths = chain.from_iterable(graph.outline.analysis("quantifiers").inputs().values())
    sources = [file for path in paths for file in graph.files(path)]
    served_jobs = [job for job in graph.to_run(sources) if job.rule.endswith("_served")]
    return sorted({Path(job.inputs["record"][0].path).stem for job in served_jobs})
