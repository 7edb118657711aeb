"""Which states are probed, and in how many jobs."""

from typing import ClassVar, TypedDict, cast

from countlens.analyses.analysis import Analysis, Rows
from countlens.analyses.plan import RANDOM, Plan
from countlens.analyses.probing import wording
from countlens.core.errors import require_known
from countlens.core.recipes import Version
from countlens.datasets.roles import known_datasets

PROBES = Version(1)


class Settings(TypedDict):
    splits: list[str]
    scaling: list[str]
    folds: int
    C: float
    max_samples: int
    seed: int


def settings(plan: Plan) -> Settings:
    return cast(Settings, {key: plan.config["probes"][key] for key in Settings.__annotations__})


def random_parts(plan: Plan, model: str, dataset: str) -> list[str]:
    wanted = plan.config["probes"]["random_encoder"] and model not in plan.adapted
    return plan.probe_parts(model + RANDOM, dataset) if wanted else []


class Probes(Analysis):
    name, target, rules = "probing", "probe", ("probe_tables", "draw_layers")
    tables: ClassVar = {"published_probes": False, "probes": False, "probe_summary": False}
    sections: ClassVar = {"Where is the count lost?": ["layers"]}
    numbers: ClassVar = {"layers": "probes representation layer split scaling accuracy ci_low ci_high"}
    terms: ClassVar = {
        "Probe": "A linear classifier that is trained to read the count from one layer, and tested on other images.",
        "Enc": "The vision encoder's output. Enc_random is the same with random weights.",
        "V_mean, V_last": "The mean of the image tokens in a layer, and the last of them.",
        "H_mean, H_last, Answer": "The mean of all the prompt's tokens, the last of them, and the one before the "
        "number.",
        "Lens, Lens_digits, Out": "No probe, but the model's own output head put on a layer: after the final norm, the "
        "same choosing among digits only, and without the norm as in the paper.",
        "pixels, area, size": "Controls that need no model: probes on the image at 16 x 16 pixels, on its lit area, "
        "and "
        "on the objects' size.",
    }
    versions = (PROBES,)

    def probed(self) -> list[tuple[str, str]]:
        """An adapted model is not probed on photographs that it was trained on."""
        plan = self.plan
        learned = {(m, d) for m in plan.adapted for d in plan.config["repair"]["adapter"]["photos"]}
        return [
            (m, d) for m, d in plan.evaluated if plan.keeps_layers(d) and plan.has_states(m) and (m, d) not in learned
        ]

    def inputs(self) -> dict[str, list[str]]:
        stems = [f"results/probes/{model}/{dataset}" for model, dataset in sorted(self.probed())]
        return {kind: [f"{stem}.{kind}" for stem in stems] for kind in ("csv", "json") if stems}

    def needs(self) -> dict[str, object]:
        return {"published_probes": self.plan.has_scenes}

    def figures(self) -> list[str]:
        return [f"layers/{model}/{dataset}" for model, dataset in self.probed()]

    def check(self) -> None:
        known = [name for name in known_datasets(self.plan.config["photos"]) if name != "recognition"]
        require_known("probes.datasets", self.plan.config["probes"]["datasets"], known, "dataset")

    def verdict(self, model: str, rows: Rows) -> list[str]:
        probed = [row for row in rows("probe_summary") if row["model"] == model and row["split"]]
        return [wording.verdict(best) for best in probed if best["dataset"] == "baseline"]

    def left_out(self) -> list[tuple[str, str]]:
        return [(model, self.plan.why_closed(model)) for model in self.plan.models if not self.plan.has_states(model)]


ANALYSIS = Probes
