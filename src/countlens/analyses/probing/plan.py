"""Which states are probed, and in how many jobs."""

import math
from typing import ClassVar

from countlens.analyses.analysis import Analysis
from countlens.analyses.config import narrowed
from countlens.analyses.paths import PROBE_PART, RANDOM, answers_file, dataset_file, probe_parts, states_file
from countlens.analyses.plan import Plan
from countlens.analyses.probing.specs import ProbeSettings
from countlens.analyses.probing.terms import NUMBERS, TERMS, TITLES, WORDS
from countlens.core.errors import require_known
from countlens.core.steps import Step, Version
from countlens.datasets.roles import RECOGNITION

PROBES = Version(1)

CONTROLS = "results/controls/{dataset}.parquet"
CURVES = "results/probes/{model}/{dataset}.csv"
SUMMARY = "results/probes/{model}/{dataset}.json"

_SAMPLES_IN_A_JOB = 3000


def probed_samples(plan: Plan, dataset: str) -> int:
    return min(plan.size(dataset), plan.config.probes.max_samples)


def _is_probable(plan: Plan, model: str, dataset: str) -> bool:
    return plan.has_model(model) and plan.has_dataset(dataset) and plan.kind(model).has_states


def layers_step(plan: Plan, model: str, dataset: str) -> Step | None:
    """A probe's time grows with the square of its samples, and so does the number of jobs that share the layers."""
    if not _is_probable(plan, model, dataset):
        return None
    n_jobs = math.ceil((probed_samples(plan, dataset) / _SAMPLES_IN_A_JOB) ** 2)
    return Step(
        "probe_layers",
        [probe_parts(model, dataset)],
        narrowed(ProbeSettings, plan.config.probes),
        {"states": states_file(model, dataset), "dataset": dataset_file(dataset)},
        PROBES,
        parts=1 if model.endswith(RANDOM) else max(n_jobs, 1),  # A random encoder has one layer.
    )


def controls_step(plan: Plan, dataset: str) -> Step | None:
    if not plan.has_dataset(dataset):
        return None
    settings = narrowed(ProbeSettings, plan.config.probes)
    inputs = {"dataset": dataset_file(dataset)}
    return Step("probe_controls", [CONTROLS.format(dataset=dataset)], settings, inputs, PROBES)


def scores_step(plan: Plan, model: str, dataset: str) -> Step | None:
    """It is cheap, but reads the states. So it is stored, and outlasts their deletion."""
    if not _is_probable(plan, model, dataset):
        return None
    with_random = plan.config.probes.random_encoder and model not in plan.repaired
    inputs = {
        "parts": probe_parts(model, dataset),
        "random": [probe_parts(model + RANDOM, dataset)] if with_random else [],
        "controls": CONTROLS.format(dataset=dataset),
        "states": states_file(model, dataset),
        "answers": answers_file(model, dataset),
        "dataset": dataset_file(dataset),
    }
    outputs = [pattern.format(model=model, dataset=dataset) for pattern in (CURVES, SUMMARY)]
    return Step("score_probes", outputs, inputs=inputs, version=PROBES, follows_code=True)


class Probes(Analysis):
    name, target = "probing", "probe"
    tables: ClassVar = {"published_probes": False, "probes": False, "probe_summary": False}
    sections: ClassVar = {"Where is the count lost?": ["layers"]}
    numbers, titles, words, terms = NUMBERS, TITLES, WORDS, TERMS
    steps: ClassVar = {PROBE_PART: layers_step, CONTROLS: controls_step, CURVES: scores_step, SUMMARY: scores_step}
    versions = (PROBES,)

    def probed(self) -> list[tuple[str, str]]:
        """Each (model, dataset). A repaired model is not probed on photographs that it was trained on."""
        plan = self.plan
        return [
            (model, dataset)
            for model, dataset in plan.evaluated
            if plan.keeps_layers(dataset) and plan.kind(model).has_states and dataset not in plan.learned_photos(model)
        ]

    def inputs(self) -> dict[str, list[str]]:
        probed = sorted(self.probed())
        if not probed:
            return {}
        return {
            "csv": [CURVES.format(model=model, dataset=dataset) for model, dataset in probed],
            "json": [SUMMARY.format(model=model, dataset=dataset) for model, dataset in probed],
        }

    def needs(self) -> dict[str, object]:
        return {"published_probes": self.plan.has_scenes}

    def figures(self) -> list[str]:
        return [f"layers/{model}/{dataset}" for model, dataset in self.probed()]

    def check(self) -> None:
        known = [name for name in self.plan.countable_datasets if name != RECOGNITION]
        require_known("probes.datasets", self.plan.config.probes.datasets, known, "dataset")

    def left_out(self) -> list[tuple[str, str]]:
        if not any(map(self.plan.keeps_layers, self.plan.datasets)):
            return []
        kinds = {model: self.plan.kind(model) for model in self.plan.models}
        return [(model, kind.limitation) for model, kind in kinds.items() if not kind.has_states]


ANALYSIS = Probes
