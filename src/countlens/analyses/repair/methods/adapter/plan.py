"""What the adapter's jobs are told."""

from typing import TypedDict, cast

from countlens.analyses.analysis import dataset_files
from countlens.analyses.plan import Config, Plan
from countlens.core.errors import InputError, require_known
from countlens.core.recipes import Version
from countlens.datasets.roles import NOT_TESTS

PRACTICE = "practice"

# Of the practice scenes, the trained adapter, and the answers to other tasks.
ADAPTERS = Version(2)


class Settings(TypedDict):
    dtype: str
    vision: list[float]
    connector: bool
    decoder: list[float]
    rank: int
    epochs: int
    batch_size: int
    learning_rate: float
    patience: int
    anchor_weight: float
    anchor_images: int
    anchor_texts: int


class Sweep(Settings):
    places: list[str]
    scenes: int
    parameters: int


def sweep(plan: Plan, model: str) -> Sweep:
    """One epoch. Of the adapter's own place, only the stretch of the vision encoder plays a part."""
    own = plan.config["repair"]["adapter"]["sweep"]
    fixed = {"epochs": 1, "connector": False, "decoder": [], "rank": 1, "patience": 1}
    return cast(
        Sweep, {**training(plan, model), **fixed, **{key: own[key] for key in ("places", "scenes", "parameters")}}
    )


def chosen_from(plan: Plan, model: str) -> list[str]:
    return plan.places(model) if plan.config["repair"]["adapter"]["sweep"]["choose"] else []


def training(plan: Plan, model: str) -> Settings:
    given = plan.config["repair"]["adapter"] | plan.dtype(model)
    return cast(Settings, {key: given[key] for key in Settings.__annotations__})


def training_work(plan: Plan) -> int:
    """In the time that counting one image takes."""
    own = plan.config["repair"]["adapter"]
    return int(2 * own["scenes"] * own["epochs"] + 4 * own["validation_scenes"] + 2 * own["anchor_images"])


def sweep_work(plan: Plan) -> int:
    own = plan.config["repair"]["adapter"]["sweep"]
    return int(2 * own["scenes"] * len(own["places"]))


def practice(plan: Plan) -> Config:
    """No scene has an object that a test could have, whichever of the tests the study runs today."""
    own, stimuli = plan.config["repair"]["adapter"], plan.config["stimuli"]
    tests = [stimuli[name] for name in stimuli if name not in (*NOT_TESTS, "quantifier-scenes")]
    held_out = {" ".join(text.split()[-2:]) for test in tests for text in [*test["objects"], *test.get("types", [])]}
    return {key: own[key] for key in ("scenes", "validation_scenes", "max_count")} | {
        "held_out": sorted(held_out),
        "image_size": stimuli["baseline"]["image_size"],
        "seed": stimuli["training"]["seed"],
    }


def cuts(plan: Plan) -> Config:
    return {"cuts": plan.config["repair"]["adapter"]["anchor_images"]}


def training_files(plan: Plan) -> list[str]:
    return dataset_files([PRACTICE]) + dataset_files(plan.config["repair"]["adapter"]["photos"])


def blind_files(plan: Plan) -> list[str]:
    return dataset_files(filter(plan.is_photos, plan.datasets))


def inputs(plan: Plan) -> dict[str, list[str]]:
    pairs = plan.adapted.values()
    return {
        "adapters": [f"results/adapters/{base}/{PRACTICE}/{seed}/adapter_model.safetensors" for base, seed in pairs],
        "other_tasks": [
            f"results/other_tasks/{model}.parquet" for model in sorted({*plan.adapted, *(base for base, _ in pairs)})
        ],
    }


def check(plan: Plan) -> None:
    own = plan.config["repair"]["adapter"]
    if PRACTICE in plan.config["photos"]:
        raise InputError(f"photos.{PRACTICE}: that is the name of the adapter's own scenes. Choose another.")
    trainable = [name for name in plan.datasets if name == "bpc" or name in plan.config["photos"]]
    require_known("repair.adapter.photos", own["photos"], trainable, "photo dataset of this study")
    for part in ("vision", "decoder"):
        if own[part] and not (len(own[part]) == 2 and own[part][0] < own[part][1]):
            raise InputError(f"repair.adapter.{part}: give a start and a larger end, such as [0.5, 1], or [] for none.")
    if not (own["vision"] or own["connector"] or own["decoder"]):
        raise InputError("repair.adapter: `vision`, `connector` and `decoder` are all off. Choose at least one.")
    if own["sweep"]["choose"] and not own["sweep"]["places"]:
        raise InputError("repair.adapter.sweep.choose: there is nothing to choose from. List some `places`.")
    if own["sweep"]["places"] and own["sweep"]["scenes"] > own["scenes"]:
        raise InputError(f"repair.adapter.sweep.scenes: the adapter has only {own['scenes']} `scenes`. Lower it.")
    if plan.adapted and not set(plan.datasets) - set(NOT_TESTS):
        raise InputError("repair.methods: nothing would test the adapter. Add `baseline` to `datasets`.")
