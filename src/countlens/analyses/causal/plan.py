"""Which models are patched and steered, and in how many jobs."""

from collections.abc import Iterator
from typing import ClassVar, TypedDict, cast

from countlens.analyses.analysis import Analysis, Rows, dataset_files
from countlens.analyses.causal.verdict import cause, passage
from countlens.analyses.plan import Plan
from countlens.core.errors import InputError, require_known
from countlens.core.recipes import Version

INTERVENTIONS = Version(1)

IMAGES_IN_A_PAIR = 25
"""A pair takes about as long as counting so many images."""


class Settings(TypedDict):
    dtype: str
    wording: dict[str, str]
    pairs: int
    layers: int
    vision_layers: int
    strengths: list[float]
    random_directions: int
    seed: int


def settings(plan: Plan, model: str) -> Settings:
    wording = {key: plan.config["prompts"][key] for key in ("instruction", "count", "choices")}
    given = plan.config["causal"] | plan.dtype(model) | {"wording": wording}
    return cast(Settings, {key: given[key] for key in Settings.__annotations__})


def n_pairs(plan: Plan) -> int:
    baseline = plan.scenes("baseline")
    steps = sum(count <= 9 for count in baseline["counts"]) - 1
    return int(min(plan.config["causal"]["pairs"], steps * baseline["chains"] * len(baseline["objects"])))


def n_shards(plan: Plan) -> int:
    return min(plan.n_shards(IMAGES_IN_A_PAIR * n_pairs(plan)), n_pairs(plan))


def shard_work(plan: Plan) -> float:
    return IMAGES_IN_A_PAIR * n_pairs(plan) / n_shards(plan)


class Causal(Analysis):
    name, target, rules = "causal", "causal", ("causal_tables", "draw_causal")
    tables = dict.fromkeys(["causal", "causal_verdict", "causal_errors", "causal_steering", "causal_places"], False)
    sections: ClassVar = {"Which layers does the answer depend on?": ["causal"]}
    numbers: ClassVar = {"causal": "causal experiment site layer n effect ci_low ci_high"}
    terms: ClassVar = {
        "Patching": "Running the model on one scene, with some states copied from a scene of another count. The effect "
        "is 0 if its leaning between the two counts stays as it was, and 1 if it becomes that of the other scene.",
        "Steering": "Pushing the state at the answer position from the count that was answered towards the true one. "
        "It needs the true count, so it is a diagnosis and no repair.",
    }
    versions = (INTERVENTIONS,)
    gpu_rules = ("intervene",)

    def models(self) -> list[str]:
        return list(self.plan.config["causal"]["models"])

    def inputs(self) -> dict[str, list[str]]:
        if not (models := sorted(self.models())):
            return {}
        return {
            "interventions": [f"results/causal/{model}/interventions.parquet" for model in models],
            "answers": [f"results/answers/{model}/baseline.parquet" for model in models],
            "probes": [part for model in models for part in self.plan.probe_parts(model, "baseline")],
            "places": [path for model in models for path in self.plan.places(model)],
            "datasets": dataset_files(["baseline"]),
        }

    def needs(self) -> dict[str, object]:
        return {"causal_places": any(map(self.plan.places, self.models()))}

    def figures(self) -> list[str]:
        return [f"causal/{model}" for model in self.models()]

    def images(self, model: str) -> int:
        return IMAGES_IN_A_PAIR * n_pairs(self.plan) if model in self.models() else 0

    def check(self) -> None:
        plan = self.plan
        if not self.models():
            return
        require_known("causal.models", self.models(), [*plan.config["catalog"], *plan.adapted], "model")
        for model in self.models():
            if not plan.can(model, "opens"):
                dual = plan.can(model, "matches")
                why = "a dual encoder has no decoder and no answer position" if dual else plan.why_closed(model)
                raise InputError(f"causal.models: {model} can't be patched, since {why}. Take it off the list.")
        if "baseline" not in plan.datasets or not plan.keeps_layers("baseline"):
            raise InputError("causal.models: this needs `baseline` in both `datasets` and `probes.datasets`. Add it.")
        if "layout" not in plan.config["probes"]["splits"]:
            raise InputError("causal.models: the verdict needs `layout` in `probes.splits`. Add it.")
        if n_pairs(plan) < 1 or plan.scenes("baseline")["chains"] < 2:
            raise InputError("causal.models: `stimuli.baseline` needs two chains, and two counts of one digit.")

    def verdict(self, model: str, rows: Rows) -> list[str]:
        return [text for row in rows("causal_verdict") if row["model"] == model for text in (passage(row), *cause(row))]

    def headlines(self, rows: Rows) -> Iterator[str]:
        return (f"{row['model']}: {passage(row)}" for row in rows("causal_verdict"))


ANALYSIS = Causal
