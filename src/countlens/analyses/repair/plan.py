"""Which repairs are trained, and where they are tested."""

from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from typing import ClassVar

from countlens.analyses.analysis import Analysis, Rows, dataset_files
from countlens.analyses.plan import Config, Plan
from countlens.analyses.repair.methods import ADAPTER, METHODS, REPAIRS, Settings
from countlens.analyses.repair.methods.adapter import plan as adapter
from countlens.analyses.repair.summary import summary, verdict
from countlens.core.errors import InputError, require_known
from countlens.core.recipes import Correction, Version
from countlens.core.stamps import Stamp
from countlens.datasets.roles import NOT_TESTS
from countlens.inference.settings import Asking
from countlens.models.faults import wrong_end_token


def _not_blind(stamp: Stamp) -> str:
    return (
        ""
        if "skipped" in stamp
        else "its other prompts paraphrase those that training held still, so `unchanged` is no blind test"
    )


# Of the original head, the anchors and the trained heads; and of what those generate.
TRAINING = Version(2, corrections=(Correction(2, "heads/*/original.safetensors", wrong_end_token),))
GENERATION = Version(2, joins=1, corrections=(Correction(2, "side_effects/*/*.parquet", _not_blind),))

_BLIND_SET_WORK = 60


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


def anchor_work(plan: Plan) -> float:
    """Like the next two, in the time that counting one image takes."""
    return float(4 * plan.config["repair"]["anchor_images"] + plan.config["repair"]["anchor_texts"] / 8)


def side_effect_work(plan: Plan) -> float:
    return _BLIND_SET_WORK + 1.5 * plan.size("side-effects")


def generation_work(plan: Plan, test: str) -> float:
    return plan.shard_images(test)


def heads(plan: Plan, model: str, train: str) -> list[str]:
    repair = plan.config["repair"]
    methods = sorted(METHODS.keys() & repair["methods"])
    names = (f"{method}-{seed}" for method in methods for seed in sorted(repair["seeds"]))
    return [f"results/heads/{model}/{train}/{name}.safetensors" for name in names]


class Repair(Analysis):
    name, target, rules = "repair", "repair", ("repair_tables", "draw_repair")
    tables = dict.fromkeys(["repair", "repair_by_count", "repair_by_label", "side_effects", "published_repair"], False)
    tables |= {"repair_summary": True, "learning_rates": True, "shared_photos": False, "adapter_training": False}
    sections: ClassVar = {"Does the repair help, and at what cost?": ["repair", "repair_by_count", "side_effects"]}
    numbers: ClassVar = {
        "repair": "repair model train test prompt method seed n groups before after gain ci_low ci_high p_value "
        "clamped",
        "repair_by_count": "repair_by_count model test method count n f1_before f1_after mae_before mae_after",
        "side_effects": "side_effects model train method seed prompt counts n groups before after unchanged",
    }
    terms: ClassVar = {
        "Head": "The model's last matrix, which turns its final state into a score for each token.",
        "rows, full": "Two repairs that retrain the head on one dataset, by default the scenes called training: just "
        "its rows for the digits, or all of it as in the paper.",
        "adapter": "A repair by small changes to many layers (LoRA), trained on the scenes called practice. The result "
        "is a model of its own, whose name ends in +adapter and the seed.",
        "clamped, restricted, bias": "Baselines that train no head: the answer moved into the training range, chosen "
        "among the listed or trained counts only, or chosen with one fitted offset for each count.",
    }
    versions = (TRAINING, GENERATION, adapter.ADAPTERS)
    gpu_rules: ClassVar[tuple[str, ...]] = ("save_head", "record_anchors", "generate_repaired", "measure_side_effects")
    gpu_rules += ("sweep_places", "train_adapter", "answer_other_tasks")
    gpu_rules += tuple(f"train_{name}" for name, needs in METHODS.items() if needs.gpu)

    def inputs(self) -> dict[str, list[str]]:
        plan = self.plan
        sources = [d for d in plan.datasets if d in ("training", "bpc") or d in plan.config["photos"]]
        opening = [model for model in plan.named if plan.can(model, "opens")]
        trained = sorted((model, train) for model in opening for train in sources if heads(plan, model, train))
        tests = sorted(dataset for dataset in plan.datasets if dataset not in NOT_TESTS)
        if not (tests and (trained or plan.adapted)):
            return {}
        return adapter.inputs(plan) | {
            "readouts": [f"results/readouts/{m}/{train}/{test}.parquet" for m, train in trained for test in tests],
            "answers": sorted(
                f"results/answers/{m}/{test}.parquet" for m in [*opening, *plan.adapted] for test in tests
            ),
            "side_effects": [f"results/side_effects/{model}/{train}.parquet" for model, train in trained],
            "heads": [head for case in trained for head in heads(plan, *case)],
            "datasets": dataset_files([*plan.datasets, *self.datasets(), "side-effects"]),
        }

    def datasets(self) -> list[str]:
        return [adapter.PRACTICE] if self.plan.adapted else []

    def needs(self) -> dict[str, object]:
        datasets = set(self.plan.datasets)
        papers = dict.fromkeys(["repair_summary", "published_repair"], self.plan.has_scenes or "bpc" in datasets)
        photos = any(map(self.plan.is_photos, datasets))
        heads = METHODS.keys() & self.plan.config["repair"]["methods"]
        return papers | {"learning_rates": heads, "shared_photos": photos, "adapter_training": self.plan.adapted}

    def figures(self) -> list[str]:
        return ["repair", "repair_by_count", "side_effects"]

    def check(self) -> None:
        require_known("repair.methods", self.plan.config["repair"]["methods"], REPAIRS, "method")
        repair = self.plan.config["repair"]
        if ADAPTER in repair["methods"] or self.plan.sweeps:
            adapter.check(self.plan)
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
                yield model, "a dual encoder has no output head" if dual else self.plan.why_closed(model)

    def verdict(self, model: str, rows: Rows) -> Iterator[str]:
        return verdict(model, rows)

    def headlines(self, rows: Rows) -> Iterator[str]:
        for model in self.plan.models:
            yield from (f"{model}: {line}" for line in summary(model, rows))

    def warnings(self, rows: Rows) -> Iterator[str]:
        for (train, test), pairs in groupby(rows("shared_photos"), itemgetter("train", "test")):
            copies = {pair["test_id"]: pair["train_id"] for pair in pairs}
            yield (
                f"{len(copies)} test photos of {test} are copies of photos that the repair trains on in {train}, "
                f"such as "
                f"{min(copies)} of {copies[min(copies)]}, so its gain there is overstated. tables/shared_photos.csv "
                f"lists them."
            )


ANALYSIS = Repair
