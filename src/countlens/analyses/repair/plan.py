"""Which heads are trained, and where they are tested."""

from collections.abc import Iterator
from typing import ClassVar

from countlens.analyses.analysis import Analysis, Rows, dataset_files, with_interval
from countlens.analyses.plan import Config, Plan
from countlens.analyses.repair.methods import METHODS, Settings
from countlens.core.errors import InputError, require_known
from countlens.core.recipes import Version
from countlens.datasets.roles import NOT_TESTS, main_test
from countlens.inference.settings import Asking

TRAINING = Version(1)  # The original head, the anchors and the trained heads
GENERATION = Version(1)  # What the heads generate


def training(plan: Plan, model: str, dataset: str, method: str) -> Settings:
    repair, needs = plan.config["repair"], METHODS[method]
    rate = plan.entry(model).get("learning_rates", {}).get("photos" if plan.is_photos(dataset) else "scenes")
    rates = [rate] if rate and needs.papers_rates else repair["learning_rates"]
    settings = Settings(epochs=repair["epochs"], batch_size=repair["batch_size"], learning_rates=rates)
    return {**settings, "anchor_weight": repair["anchor_weight"]} if needs.anchors else settings


def anchoring(plan: Plan, model: str) -> Config:
    return plan.dtype(model) | {key: plan.config["repair"][key] for key in ("anchor_images", "anchor_texts")}


def generation(plan: Plan, model: str, test: str = "side-effects") -> Asking:
    return plan.questions(model, test)


def generation_shards(plan: Plan, train: str, test: str) -> int:
    """0 where no count can pass 9, so that stored states tell what a head answers."""

    def may_pass_nine(dataset: str) -> bool:
        return dataset != "bpc" if plan.is_photos(dataset) else max(plan.scenes(dataset)["counts"]) > 9

    return plan.inference_shards(test) if may_pass_nine(train) or may_pass_nine(test) else 0


def heads(plan: Plan, model: str, train: str) -> list[str]:
    repair = plan.config["repair"]
    names = (f"{method}-{seed}" for method in sorted(repair["methods"]) for seed in sorted(repair["seeds"]))
    return [f"results/heads/{model}/{train}/{name}.safetensors" for name in names]


class Repair(Analysis):
    name, target, rules = "repair", "repair", ("repair_tables", "draw_repair")
    tables = dict.fromkeys(["repair", "repair_by_count", "repair_by_label", "side_effects", "published_repair"], False)
    tables |= {"repair_summary": True, "learning_rates": True}
    sections: ClassVar = {"Does the repair help, and at what cost?": ["repair", "repair_by_count", "side_effects"]}
    versions = (TRAINING, GENERATION)
    gpu_rules: ClassVar[tuple[str, ...]] = ("save_head", "record_anchors", "generate_repaired", "measure_side_effects")
    gpu_rules += tuple(f"train_{name}" for name, needs in METHODS.items() if needs.gpu)

    def inputs(self) -> dict[str, list[str]]:
        plan = self.plan
        sources = [d for d in plan.datasets if d in ("training", "bpc") or d in plan.config["photos"]]
        trained = sorted((model, train) for model in plan.models if plan.can(model, "opens") for train in sources)
        tests = sorted(dataset for dataset in plan.datasets if dataset not in NOT_TESTS)
        if not (trained and tests and plan.config["repair"]["methods"]):
            return {}
        return {
            "readouts": [f"results/readouts/{m}/{train}/{test}.parquet" for m, train in trained for test in tests],
            "answers": sorted({f"results/answers/{model}/{test}.parquet" for model, _ in trained for test in tests}),
            "side_effects": [f"results/side_effects/{model}/{train}.parquet" for model, train in trained],
            "heads": [head for case in trained for head in heads(plan, *case)],
            "datasets": dataset_files([*plan.datasets, "side-effects"]),
        }

    def figures(self) -> list[str]:
        return ["repair", "repair_by_count", "side_effects"]

    def check(self) -> None:
        require_known("repair.methods", self.plan.config["repair"]["methods"], METHODS, "method")
        stimuli = self.plan.config["stimuli"]
        tests = [name for name in (*self.plan.datasets, "side-effects") if name in stimuli and name not in NOT_TESTS]
        for name in tests if "training" in self.plan.datasets else []:
            if shared := set(stimuli["training"]["objects"]) & set(stimuli[name]["objects"]):
                raise InputError(
                    f"stimuli.training and stimuli.{name} both have the {min(shared)}, so the repair would be tested "
                    "on what it was trained on. Remove it from one of them."
                )

    def left_out(self) -> Iterator[tuple[str, str]]:
        for model in self.plan.models:
            if not self.plan.can(model, "opens"):
                dual = self.plan.can(model, "matches")
                yield model, "a dual encoder has no output head" if dual else "its adapter records no states"

    def headlines(self, rows: Rows) -> Iterator[str]:
        lowest = min(self.plan.config["repair"]["seeds"])
        for row in rows("repair"):
            if row["test"] == main_test(row["train"]) and row["method"] in METHODS and int(row["seed"]) == lowest:
                yield (
                    f"{row['model']} on {row['test']}, head repaired ({row['method']}): {float(row['before']):.1f} -> "
                    f"{float(row['after']):.1f}, a gain of {with_interval(row, 'gain')}; "
                    f"generated answers before: {float(row['before_generated']):.1f}"
                    + " (they often differ from the answer position's)"
                    * (row["readouts_disagree"] == "True")
                )


ANALYSIS = Repair
