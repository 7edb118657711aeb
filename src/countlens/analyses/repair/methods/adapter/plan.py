"""The steps that make an adapter: its scenes, its anchor photos, a sweep over places, and its training."""

from pathlib import Path

from countlens.analyses.config import narrowed
from countlens.analyses.paths import DATASET, MODEL, PLACES, dataset_file, dataset_files, model_file
from countlens.analyses.plan import Plan
from countlens.analyses.repair.methods import MODEL_REPAIRS
from countlens.analyses.repair.methods.method import OwnResults
from countlens.analyses.repair.practice import practice_scenes
from countlens.analyses.repair.specs import AdapterTraining, Sweep
from countlens.core.errors import InputError, require_known
from countlens.core.steps import Step, StepMaker, Version
from countlens.datasets.specs import PhotoCuts, PracticeScenes

METHOD = MODEL_REPAIRS["adapter"]
PRACTICE = METHOD.train

ADAPTERS = Version(2)
"""Of the practice scenes, the anchor photos, the sweep and the trained adapter."""

CUTS = "results/anchors/photos.parquet"
PEFT_CONFIG = str(Path(METHOD.weights).with_name("adapter_config.json"))


def training_sets(plan: Plan) -> list[str]:
    return [PRACTICE, *plan.config.repair.adapter.photos]


def own_results(plan: Plan) -> OwnResults:
    return OwnResults(tables=METHOD.tables)


def training(plan: Plan, model: str) -> AdapterTraining:
    return narrowed(AdapterTraining, plan.config.repair.adapter, dtype=plan.precision(model).dtype)


def sweep(plan: Plan, model: str) -> Sweep:
    """One epoch. Of the adapter's own place, only the stretch of the vision encoder plays a part."""
    keys = plan.config.repair.adapter.sweep
    unused = {"connector": False, "decoder": (), "rank": 1, "patience": 1}
    sizes = {"epochs": 1, "places": keys.places, "scenes": keys.scenes, "parameters": keys.parameters}
    return narrowed(Sweep, training(plan, model), **unused, **sizes)


def practice(plan: Plan) -> PracticeScenes:
    return practice_scenes(plan, plan.config.repair.adapter)


def practice_step(plan: Plan, dataset: str) -> Step | None:
    if dataset != PRACTICE:
        return None
    return Step("draw_practice", [dataset_file(PRACTICE)], practice(plan), version=ADAPTERS)


def cuts_step(plan: Plan) -> Step:
    return Step("cut_photos", [CUTS], PhotoCuts(cuts=plan.config.repair.adapter.anchor_images), version=ADAPTERS)


def _training_inputs(plan: Plan, model: str) -> dict[str, str | list[str]]:
    datasets = [dataset_file(PRACTICE), *dataset_files(plan.config.repair.adapter.photos)]
    return {"record": model_file(model), "datasets": datasets, "cuts": CUTS}


def sweep_step(plan: Plan, model: str) -> Step | None:
    if not (model in plan.config.catalog and plan.places(model)):
        return None
    settings = sweep(plan, model)
    work = 2 * settings.scenes * len(settings.places)
    return Step("sweep_places", plan.places(model), settings, _training_inputs(plan, model), ADAPTERS, work=work)


def training_step(plan: Plan, model: str, seed: str) -> Step | None:
    repaired = METHOD.model_name(model, int(seed))
    if repaired not in plan.repaired:
        return None
    section = plan.config.repair.adapter
    files = [pattern.format(model=model, seed=seed) for pattern in (METHOD.weights, PEFT_CONFIG)]
    inputs = _training_inputs(plan, model) | {"places": plan.places(model) if section.sweep.choose else []}
    work = 2 * section.scenes * section.epochs + 4 * section.validation_scenes + 2 * section.anchor_images
    outputs = [*files, model_file(repaired)]
    return Step("train_adapter", outputs, training(plan, model), inputs, ADAPTERS, work=work, trains=True)


def record_step(plan: Plan, model: str) -> Step | None:
    """The record of an adapted model is written by its training."""
    repaired = plan.repaired.get(model)
    if repaired is None or repaired.method != METHOD:
        return None
    return training_step(plan, repaired.base, str(repaired.seed))


STEPS: dict[str, StepMaker] = {
    DATASET: practice_step,
    CUTS: cuts_step,
    PLACES: sweep_step,
    METHOD.weights: training_step,
    PEFT_CONFIG: training_step,
    MODEL: record_step,
}


def check(plan: Plan) -> None:
    section = plan.config.repair.adapter
    if METHOD.name not in plan.config.repair.methods and not section.sweep.places:
        return
    for place, name in plan.dataset_entries():
        if name == PRACTICE:
            raise InputError(f"{place}.{PRACTICE}: that is the name of the adapter's own scenes. Choose another.")
    trainable = [name for name in plan.datasets if plan.is_photos(name) and plan.can_train_on(name)]
    require_known("repair.adapter.photos", section.photos, trainable, "photo dataset of this study")
    for part, stretch in {"vision": section.vision, "decoder": section.decoder}.items():
        if stretch and not (len(stretch) == 2 and stretch[0] < stretch[1]):
            raise InputError(f"repair.adapter.{part}: give a start and a larger end, such as [0.5, 1], or [] for none.")
    if not (section.vision or section.connector or section.decoder):
        raise InputError("repair.adapter: `vision`, `connector` and `decoder` are all off. Choose at least one.")
    if section.sweep.choose and not section.sweep.places:
        raise InputError("repair.adapter.sweep.choose: there is nothing to choose from. List some `places`.")
    if section.sweep.places and section.sweep.scenes > section.scenes:
        raise InputError(f"repair.adapter.sweep.scenes: the adapter has only {section.scenes} `scenes`. Lower it.")
