"""The steps that train and test a head, and the one that tests any repaired model on other tasks."""

from countlens.analyses.config import narrowed
from countlens.analyses.faults import seen_other_tasks, wrong_end_token
from countlens.analyses.paths import dataset_file, dataset_files, model_file, states_file
from countlens.analyses.plan import Plan
from countlens.analyses.repair.methods import HEAD_REPAIRS
from countlens.analyses.repair.methods.method import HeadRepair
from countlens.analyses.repair.specs import Anchoring, HeadTraining
from countlens.core.steps import Correction, Step, StepMaker, Version
from countlens.datasets.roles import SIDE_EFFECTS

TRAINED = Version(2, corrections=(Correction(2, "heads/*/original.safetensors", wrong_end_token),))
"""Of the original head, the anchors and the trained heads."""

GENERATION = Version(2, joins=1, corrections=(Correction(2, "side_effects/*/*.parquet", seen_other_tasks),))
"""Of what a repaired model generates."""

ORIGINAL_HEAD = "results/heads/{model}/original.safetensors"
ANCHORS = "results/anchors/{model}/{dataset}.safetensors"
HEAD = "results/heads/{model}/{dataset}/{method}-{seed}.safetensors"
GENERATED = "results/generated/{model}/{train}/{test}/{part}.parquet"
READOUT = "results/readouts/{model}/{train}/{test}.parquet"
SIDE_EFFECT_ANSWERS = "results/side_effects/{model}/{train}.parquet"
OTHER_TASKS = "results/other_tasks/{model}.parquet"

_HELD_OUT_WORK = 60  # The held-out tasks take about as long as counting so many images.


def heads(plan: Plan, model: str, train: str) -> list[str]:
    """The files of all heads that are trained for a model on one dataset."""
    methods = sorted(HEAD_REPAIRS.keys() & plan.config.repair.methods)
    seeds = sorted(plan.config.repair.seeds)
    return [HEAD.format(model=model, dataset=train, method=method, seed=seed) for method in methods for seed in seeds]


def head_training(plan: Plan, model: str, dataset: str, method: HeadRepair) -> HeadTraining:
    section, papers = plan.config.repair, plan.entry(model).learning_rates
    papers_rate = papers.photos if plan.is_photos(dataset) else papers.scenes
    rates = [papers_rate] if papers_rate and method.papers_rates else section.learning_rates
    anchor_weight = section.anchor_weight if method.anchors else 0
    return narrowed(HeadTraining, section, learning_rates=rates, anchor_weight=anchor_weight)


def _applies(plan: Plan, model: str, *datasets: str) -> bool:
    return plan.has_model(model) and plan.is_white_box(model) and all(map(plan.has_dataset, datasets))


def original_step(plan: Plan, model: str) -> Step | None:
    if not _applies(plan, model):
        return None
    outputs = [ORIGINAL_HEAD.format(model=model)]
    return Step("save_head", outputs, plan.precision(model), {"record": model_file(model)}, TRAINED)


def anchors_step(plan: Plan, model: str, dataset: str) -> Step | None:
    if not _applies(plan, model, dataset):
        return None
    settings = narrowed(Anchoring, plan.config.repair, dtype=plan.precision(model).dtype)
    inputs = {"record": model_file(model), "dataset": dataset_file(dataset)}
    work = 4 * settings.anchor_images + settings.anchor_texts / 8
    return Step("record_anchors", [ANCHORS.format(model=model, dataset=dataset)], settings, inputs, TRAINED, work=work)


def head_step(plan: Plan, model: str, dataset: str, method: str, seed: str) -> Step | None:
    if not (_applies(plan, model, dataset) and method in HEAD_REPAIRS):
        return None
    settings = head_training(plan, model, dataset, HEAD_REPAIRS[method])
    inputs = {
        "original": ORIGINAL_HEAD.format(model=model),
        "states": states_file(model, dataset),
        "dataset": dataset_file(dataset),
        "anchors": [ANCHORS.format(model=model, dataset=dataset)] if settings.anchor_weight else [],
    }
    rule = "train_full" if HEAD_REPAIRS[method].gpu else "train_rows"
    outputs = [HEAD.format(model=model, dataset=dataset, method=method, seed=seed)]
    return Step(rule, outputs, settings, inputs, TRAINED, trains=True)


def _may_pass_nine(plan: Plan, dataset: str) -> bool:
    """Whether a count may take several tokens. Otherwise the stored states tell what a head answers."""
    if dataset in plan.config.stimuli:
        return max(plan.scenes(dataset).counts) > 9
    if dataset in plan.config.benchmarks:
        largest = plan.benchmark(dataset).largest_count
        return largest is None or largest > 9
    return True


def _generated(model: str, train: str, test: str) -> str:
    return GENERATED.format(model=model, train=train, test=test, part="{part}")


def generation_step(plan: Plan, model: str, train: str, test: str) -> Step | None:
    if not _applies(plan, model, train, test):
        return None
    inputs = {
        "record": model_file(model),
        "trained": heads(plan, model, train),
        "states": states_file(model, test),
        "dataset": dataset_file(test),
    }
    return Step(
        "generate_repaired",
        [_generated(model, train, test)],
        plan.main_asking(model, test),
        inputs,
        GENERATION,
        work=plan.size(test),
        parts=plan.n_shards(plan.size(test)),
    )


def readout_step(plan: Plan, model: str, train: str, test: str) -> Step | None:
    """It is cheap, but reads the states. So it is stored, and outlasts their deletion."""
    if not _applies(plan, model, train, test):
        return None
    generates = _may_pass_nine(plan, train) or _may_pass_nine(plan, test)
    inputs = {
        "original": ORIGINAL_HEAD.format(model=model),
        "trained": heads(plan, model, train),
        "generated": [_generated(model, train, test)] if generates else [],
        "train": [states_file(model, train), dataset_file(train)],
        "test": [states_file(model, test), dataset_file(test)],
    }
    outputs = [READOUT.format(model=model, train=train, test=test)]
    return Step("read_out", outputs, inputs=inputs, version=GENERATION, follows_code=True)


def _side_effect_work(plan: Plan) -> float:
    return _HELD_OUT_WORK + 1.5 * plan.size(SIDE_EFFECTS)


def side_effects_step(plan: Plan, model: str, train: str) -> Step | None:
    if not _applies(plan, model, train):
        return None
    outputs = [SIDE_EFFECT_ANSWERS.format(model=model, train=train)]
    inputs = {"record": model_file(model), "trained": heads(plan, model, train), "dataset": dataset_file(SIDE_EFFECTS)}
    settings = plan.main_asking(model, SIDE_EFFECTS)
    return Step("measure_side_effects", outputs, settings, inputs, GENERATION, work=_side_effect_work(plan))


def other_tasks_step(plan: Plan, model: str) -> Step | None:
    if not (plan.has_model(model) and plan.kind(model).writes and not plan.kind(model).served):
        return None
    photos = dataset_files(filter(plan.is_photos, plan.shown_to(model)))
    inputs = {"record": model_file(model), "dataset": dataset_file(SIDE_EFFECTS), "photos": photos}
    outputs, settings = [OTHER_TASKS.format(model=model)], plan.main_asking(model, SIDE_EFFECTS)
    return Step("answer_other_tasks", outputs, settings, inputs, GENERATION, work=_side_effect_work(plan))


STEPS: dict[str, StepMaker] = {
    ORIGINAL_HEAD: original_step,
    ANCHORS: anchors_step,
    HEAD: head_step,
    GENERATED: generation_step,
    READOUT: readout_step,
    SIDE_EFFECT_ANSWERS: side_effects_step,
    OTHER_TASKS: other_tasks_step,
}
