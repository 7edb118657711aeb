"""The steps that make a counter and test it: its scenes and boxes, its training, its gate, and the probe of depth."""

import math

from countlens.analyses.config import narrowed
from countlens.analyses.paths import (
    DATASET,
    MODEL,
    PHOTO_DETAILS,
    RANDOM,
    dataset_file,
    dataset_files,
    model_file,
)
from countlens.analyses.plan import Plan
from countlens.analyses.repair.methods import MODEL_REPAIRS
from countlens.analyses.repair.methods.method import OwnResults
from countlens.analyses.repair.practice import practice_scenes
from countlens.analyses.repair.specs import CounterTraining, DepthProbe
from countlens.core.errors import InputError, require_known
from countlens.core.steps import Step, StepMaker, Version
from countlens.datasets.photos.checked import has_places
from countlens.datasets.roles import BASELINE
from countlens.datasets.specs import BenchmarkScoring, PhotoFolder
from countlens.models.families import why_no_patch_grid

METHOD = MODEL_REPAIRS["counter"]
CROWDED = METHOD.train

COUNTERS = Version(1)
"""Of the crowded scenes, the trained counter, the trial of its gate and the probe."""

OBJECTS = "results/objects/{dataset}.parquet"
GATE = "results/counter_gate/{model}.parquet"
DEPTH = "results/counter_depth/{model}.parquet"

NEEDS_PLACES = (
    "A counter learns from where each object is, and these labels give only counts. Click a point on each object, "
    "for example in LabelMe or CVAT, or add a table with the columns file_name, label, x and y."
)

_GATE_WORK = 50  # Its trial takes about as long as counting so many images.
_TILES_FOR_A_CLASS = 100  # With fewer, the photos that `max_tiles` leaves may hold none of a class.


def training_sets(plan: Plan) -> list[str]:
    """By default the crowded scenes if the study tests on scenes, and each set of photos whose labels have places."""
    listed = plan.config.repair.counter.datasets
    if listed is None:
        listed = tuple(name for name, folder in plan.config.photos.items() if has_places(folder))
        listed += tuple(name for name in plan.datasets if name in _benchmarks_with_places(plan))
        listed += (CROWDED,) if plan.has_scenes else ()
    return sorted(listed, key=lambda name: (name != CROWDED, name))


def _benchmarks_with_places(plan: Plan) -> list[str]:
    """Those that hold out a test of their own classes, since a counter can't be tested on any other."""
    return [name for name, entry in plan.config.benchmarks.items() if entry.has_places and entry.hold_out]


def _counter_models(plan: Plan) -> dict[str, str]:
    """Each model with a counter, and its base."""
    return {name: repaired.base for name, repaired in plan.repaired.items() if repaired.method == METHOD}


def _probed(plan: Plan) -> list[str]:
    """The base models, each also with a random encoder."""
    can_probe = CROWDED in training_sets(plan) and BASELINE in plan.datasets
    if not (can_probe and plan.config.repair.counter.probe_scenes):
        return []
    return [base + suffix for base in dict.fromkeys(_counter_models(plan).values()) for suffix in ("", RANDOM)]


def _gated(plan: Plan) -> list[str]:
    """The gate is the same for every seed, so each base model's first counter stands for the others."""
    if not plan.config.repair.counter.other_answers:
        return []
    first_of_base = {base: name for name, base in reversed(_counter_models(plan).items())}
    return sorted(name for name in first_of_base.values() if plan.kind(name).writes)


def own_results(plan: Plan) -> OwnResults:
    inputs = {
        "details": [PHOTO_DETAILS.format(dataset=name) for name in plan.described],
        "counter_gate": [GATE.format(model=model) for model in _gated(plan)],
        "counter_depth": [DEPTH.format(model=model) for model in _probed(plan)],
    }
    optional = tuple(name for name in ("counter_gate", "counter_depth") if inputs[name])
    return OwnResults(
        tables=("counter", "counter_training", *optional),
        figures=("counter_depth",) if inputs["counter_depth"] else (),
        inputs=inputs,
        other_tasks=plan.config.repair.counter.other_answers,
    )


def crowded_step(plan: Plan, dataset: str) -> Step | None:
    if dataset != CROWDED:
        return None
    scenes = practice_scenes(plan, plan.config.repair.counter)
    return Step("draw_crowded", [dataset_file(CROWDED)], scenes, version=COUNTERS)


def objects_step(plan: Plan, dataset: str) -> Step | None:
    """Its key is that of the folder's files, so a release that reads them otherwise doesn't train again by itself."""
    settings: PhotoFolder | BenchmarkScoring
    if dataset in plan.config.photos:
        settings = plan.config.photos[dataset].model_copy(update={"split": None, "evaluation": "all"})
    elif dataset in _benchmarks_with_places(plan):
        settings = BenchmarkScoring()  # Its places are in its dataset.
    else:
        return None
    inputs = {"dataset": dataset_file(dataset)}
    return Step("locate_objects", [OBJECTS.format(dataset=dataset)], settings, inputs, COUNTERS)


def training_step(plan: Plan, model: str, seed: str) -> Step | None:
    repaired = METHOD.model_name(model, int(seed))
    if repaired not in plan.repaired:
        return None
    section = plan.config.repair.counter
    photos = plan.learned_photos(repaired)
    scenes = [CROWDED] if CROWDED in training_sets(plan) else []
    inputs = {
        "record": [model_file(model)],
        "scenes": dataset_files(scenes),
        "photos": dataset_files(photos),
        "details": [OBJECTS.format(dataset=name) for name in sorted(photos)],
    }
    n_images = [section.scenes + section.validation_scenes for _ in scenes] + list(map(plan.size, photos))
    work = sum(min(n, section.max_tiles) / 3 + section.steps / 10 for n in n_images)
    settings = narrowed(CounterTraining, section, dtype=plan.precision(model).dtype)
    outputs = [METHOD.weights.format(model=model, seed=seed), model_file(repaired)]
    return Step("train_counter", outputs, settings, inputs, COUNTERS, work=work, trains=True)


def record_step(plan: Plan, model: str) -> Step | None:
    """The record of a model with a counter is written by its training."""
    if model not in _counter_models(plan):
        return None
    repaired = plan.repaired[model]
    return training_step(plan, repaired.base, str(repaired.seed))


def gate_step(plan: Plan, model: str) -> Step | None:
    if model not in _counter_models(plan):
        return None
    inputs = {"record": model_file(model), "dataset": dataset_file(training_sets(plan)[0])}
    return Step("try_gate", [GATE.format(model=model)], plan.precision(model), inputs, COUNTERS, work=_GATE_WORK)


def depth_step(plan: Plan, model: str) -> Step | None:
    if model not in _probed(plan):
        return None
    section = plan.config.repair.counter
    settings = DepthProbe(
        dtype=plan.precision(model).dtype,
        scenes=section.probe_scenes,
        steps=math.ceil(0.8 * section.steps),
        keep="encoder" if model.endswith(RANDOM) else "nothing",
    )
    inputs = {"record": model_file(model), "scenes": dataset_file(CROWDED), "test": dataset_file(BASELINE)}
    work = 1.5 * settings.scenes + settings.steps / 10
    return Step("probe_with_counter", [DEPTH.format(model=model)], settings, inputs, COUNTERS, work=work)


STEPS: dict[str, StepMaker] = {
    DATASET: crowded_step,
    OBJECTS: objects_step,
    METHOD.weights: training_step,
    MODEL: record_step,
    GATE: gate_step,
    DEPTH: depth_step,
}


def check(plan: Plan) -> None:
    if METHOD.name not in plan.config.repair.methods:
        return
    for place, name in plan.dataset_entries():
        if name == CROWDED:
            raise InputError(f"{place}.{CROWDED}: that is the name of the counter's own scenes. Choose another.")
    _check_models(plan)
    listed = plan.config.repair.counter.datasets or ()
    _check_benchmarks(plan, listed)
    known = [CROWDED, *plan.config.photos, *_benchmarks_with_places(plan)]
    require_known("repair.counter.datasets", listed, known, "dataset to learn from")
    _check_room_for_classes(plan)
    wanted = listed if training_sets(plan) else plan.config.photos
    for name in wanted:
        if name in plan.config.photos and not has_places(plan.config.photos[name]):
            raise InputError(f"photos.{name}: {NEEDS_PLACES}")
    if not training_sets(plan):
        raise InputError(
            f"repair.counter.datasets: the counter has nothing to learn from. List `{CROWDED}` for drawn scenes, or "
            "add a folder with boxes or points under `photos`, or add fsc147-train to `datasets`."
        )


def _check_benchmarks(plan: Plan, listed: tuple[str, ...]) -> None:
    for name in filter(plan.config.benchmarks.__contains__, listed):
        place = f"repair.counter.datasets: {name}"
        if not plan.config.benchmarks[name].has_places:
            raise InputError(f"{place} is read without points, and a counter learns from where each object is.")
        if name not in _benchmarks_with_places(plan):
            raise InputError(
                f"{place} holds nothing out for a test. List fsc147-train instead. A counter knows only the classes "
                "that it learned, so it can't be tested on FSC-147's other splits, which have other classes."
            )
        if name not in plan.datasets:
            raise InputError(f"{place} must be under `datasets` too, so that the counter is tested on it.")


def _check_room_for_classes(plan: Plan) -> None:
    """A benchmark has far more photos than a counter learns from, and it would answer for classes it never saw."""
    max_tiles = plan.config.repair.counter.max_tiles
    most_classes = max(max_tiles // _TILES_FOR_A_CLASS, 1)
    for name in filter(plan.config.benchmarks.__contains__, training_sets(plan)):
        benchmark = plan.config.benchmarks[name]
        n_classes = len(benchmark.labels) or benchmark.most_labels
        if n_classes is None or n_classes > most_classes:
            raise InputError(
                f"benchmarks.{name}: a counter that learns from {max_tiles:,} tiles has room for {most_classes} of its "
                f"classes. Choose fewer with `labels` or `most_labels`, or give repair.counter.max_tiles "
                f"{_TILES_FOR_A_CLASS} for each."
            )


def _check_models(plan: Plan) -> None:
    """A served model may stand beside the local ones, for comparison, as it may with any repair."""
    has_local_model = any(plan.kind(model).is_local for model in plan.named)
    for model in plan.named:
        kind = plan.kind(model)
        if kind.has_counter or (has_local_model and not kind.is_local):
            continue
        if reason := why_no_patch_grid(plan.entry(model).checkpoint, kind):
            raise InputError(
                f"repair.methods: {model} can't get a counter, since {reason}. Take it off `models`, or take "
                "`counter` off `repair.methods`."
            )
