"""Which of a study's models are the checkpoints of a training run, and so lie on one curve."""

from typing import ClassVar

from countlens.analyses.analysis import Analysis
from countlens.analyses.paths import PHOTO_DETAILS, answers_file, dataset_files
from countlens.datasets.roles import NOT_TESTS
from countlens.models.specs import checkpoint_name

Runs = dict[str, dict[int, str]]
"""By the name of a training run, the model at each of its steps, in ascending order."""


class Checkpoints(Analysis):
    name, target = "checkpoints", "evaluate"
    tables: ClassVar = {"checkpoints": False}
    sections: ClassVar = {"Does training help?": ["checkpoints"]}
    numbers: ClassVar = {
        "checkpoints": "checkpoints run step model dataset prompt n accuracy ci_low ci_high gain gain_low gain_high"
    }

    def runs(self) -> Runs:
        """Those with at least two points. A run's base stands at step 0, if it is one of the study's models."""
        plan, runs = self.plan, {}
        for run, entry in plan.config.catalog.items():
            by_step = {step: checkpoint_name(run, step) for step in entry.steps or ()}
            by_step = {step: model for step, model in by_step.items() if model in plan.named}
            if by_step and entry.base is not None and entry.base in plan.named:
                by_step = {0: entry.base} | by_step
            if len(by_step) > 1:
                runs[run] = by_step
        return runs

    def inputs(self) -> dict[str, list[str]]:
        pairs: set[tuple[str, str]] = set()
        for by_step in self.runs().values():
            for dataset in self.plan.datasets:
                models = [model for model in by_step.values() if (model, dataset) in self.plan.evaluated]
                if len(models) > 1 and dataset not in NOT_TESTS:
                    pairs.update((model, dataset) for model in models)
        if not pairs:
            return {}
        datasets = {dataset for _, dataset in pairs}
        return {
            "answers": [answers_file(model, dataset) for model, dataset in sorted(pairs)],
            "datasets": dataset_files(datasets),
            "details": [PHOTO_DETAILS.format(dataset=name) for name in self.plan.described if name in datasets],
        }

    def figures(self) -> list[str]:
        return ["checkpoints"]


ANALYSIS = Checkpoints
