"""The steps that all analyses build on: fetching a model, making a dataset, and putting the one to the other."""

from dataclasses import dataclass, replace
from pathlib import Path

from countlens.analyses.config import narrowed
from countlens.analyses.faults import lost_to_throttling, misread_replies, not_as_written, wrong_answers
from countlens.analyses.logged import logged_step
from countlens.analyses.paths import (
    ANSWERS,
    DATASET,
    MODEL,
    PHOTO_DETAILS,
    STATES,
    answers_file,
    dataset_file,
    model_file,
    states_file,
)
from countlens.analyses.plan import Plan
from countlens.core.digests import digest
from countlens.core.errors import InputError
from countlens.core.steps import Correction, Shards, Step, StepMaker, Version
from countlens.datasets.photos.checked import check_photos
from countlens.datasets.specs import BenchmarkScoring, CheckedPhotos
from countlens.inference.specs import Asking
from countlens.models.record import ModelRecord
from countlens.models.specs import ModelSource

DATASETS = Version(2, corrections=(Correction(2, "datasets/*.parquet", lost_to_throttling),))
INFERENCE = Version(
    3,
    joins=1,
    corrections=(
        Correction(2, "answers/*/*.parquet", wrong_answers),
        Correction(3, "answers/*/*.parquet", misread_replies),
        Correction(3, "answers/*/*.parquet", not_as_written),
    ),
)

ANSWERS_SHARD = "results/shards/answers/{model}/{dataset}/{shard}.parquet"
STATES_SHARD = "results/shards/states/{model}/{dataset}/{shard}.h5"


@dataclass(frozen=True, kw_only=True)
class Inference(Step):
    """A model's answers and states on a dataset. Only the ways of asking that the store lacks are asked."""

    asking: Asking
    main_ways: int  # So many of the first ways are always asked together, and give the states


def fetch_step(plan: Plan, name: str, source: ModelSource) -> Step:
    settings = plan.fetching(source)

    def is_pinned_commit(stored: Path) -> bool:
        """Pinning the commit that an earlier fetch found changes nothing."""
        record = replace(ModelRecord.read(stored), family_options=None, base=None)
        record = replace(record, learned_photos=(), learned_sketches=())
        return record == ModelRecord.of(name, source, source.revision or "", local=False)

    def is_same_server(stored: Path) -> bool:
        """Nor does a slash at the end of a URL."""
        return ModelRecord.read(stored).revision in source.served_revisions()

    recognises = is_pinned_commit if source.revision else None
    if source.model_kind.served:
        recognises = is_same_server
    return Step("fetch_model", [model_file(name)], settings, version=INFERENCE, recognises=recognises)


def model_step(plan: Plan, model: str) -> Step | None:
    if model not in plan.config.catalog or plan.kind(model).logged:
        return None
    return fetch_step(plan, model, plan.entry(model).source)


def dataset_step(plan: Plan, dataset: str) -> Step | None:
    outputs = [dataset_file(dataset)]
    if dataset in plan.config.stimuli:
        return Step("draw_scenes", outputs, plan.scenes(dataset), version=DATASETS)
    if dataset in plan.config.benchmarks:
        return Step("download_photos", outputs, plan.benchmark(dataset), version=DATASETS)
    if dataset in plan.config.photos:
        return _photos_step(plan, dataset)
    return None


def _photos_step(plan: Plan, dataset: str) -> Step:
    """Its key is a hash of the content: the photos, and the questions that the labels give.

    A later release may read the same files differently, or refuse them. The stored dataset then stays, and is named.
    """
    folder = plan.config.photos[dataset]
    origin = photos_origin(plan, dataset)
    read_before = [CheckedPhotos(folder=folder, content=content) for content in plan.fingerprints.readings(origin)]
    try:
        now = check_photos(dataset, folder)
    except InputError:
        if not read_before:
            raise
        now = read_before[0]
    plan.fingerprints.note_reading(origin, now.content)
    read_otherwise = [reading for reading in read_before if reading != now]
    return Step("read_photos", [dataset_file(dataset)], now, version=DATASETS, earlier_specs=read_otherwise)


def photos_origin(plan: Plan, dataset: str) -> str:
    """A hash of what a reader is given: a folder's files, and the config's settings for them."""
    return digest([dataset, plan.config.photos[dataset].identity(plan.fingerprints.of)])


def details_step(plan: Plan, dataset: str) -> Step | None:
    if dataset not in plan.described:
        return None
    outputs = [PHOTO_DETAILS.format(dataset=dataset)]
    settings = plan.config.photos.get(dataset) or narrowed(BenchmarkScoring, plan.benchmark(dataset))
    return Step("describe_photos", outputs, settings, {"dataset": dataset_file(dataset)})


def inference_step(plan: Plan, model: str, dataset: str) -> Step | None:
    if not (plan.has_model(model) and plan.has_dataset(dataset)):
        return None
    if plan.kind(model).logged:
        return logged_step(plan, model, dataset, INFERENCE)
    rule = "infer_served" if plan.kind(model).served else "infer"
    shards = [
        pattern.format(model=model, dataset=dataset, shard="{shard}") for pattern in (ANSWERS_SHARD, STATES_SHARD)
    ]
    return Inference(
        "gather",
        [answers_file(model, dataset), states_file(model, dataset)],
        plan.showing(model, dataset),
        {"record": model_file(model), "dataset": dataset_file(dataset)},
        INFERENCE,
        Shards(rule, shards, plan.n_shards(plan.size(dataset))),
        work=plan.size(dataset),
        rows=plan.size(dataset),
        asking=plan.inference(model, dataset),
        main_ways=len(plan.main_ways(model, dataset)),
    )


STEPS: dict[str, StepMaker] = {
    MODEL: model_step,
    DATASET: dataset_step,
    PHOTO_DETAILS: details_step,
    ANSWERS: inference_step,
    STATES: inference_step,
}
