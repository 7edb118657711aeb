"""Which tables and figures say how well the models count."""

from collections.abc import Iterator
from typing import ClassVar

from countlens.analyses.analysis import Analysis
from countlens.analyses.counting.names import DisplayNames, display_names
from countlens.analyses.counting.terms import NUMBERS, TERMS, TITLES, WORDS
from countlens.analyses.paths import PHOTO_DETAILS, answers_file, dataset_files
from countlens.datasets.roles import BASELINE, NOT_TESTS, TRAINING
from countlens.inference.specs import CLOSED, OPEN


class Counting(Analysis):
    name, target = "counting", "evaluate"
    tables = dict.fromkeys(
        ["accuracy", "accuracy_by_count", "accuracy_by_label", "confusion", "comparisons", "published_counting"], False
    ) | dict.fromkeys(
        ["dataset_sizes", "baseline", "baseline_by_target", "baseline_errors", "baseline_by_shape", "baseline_by_color",
         "distractors", "clustered_scattered", "recognition"], True
    )  # fmt: skip
    tables |= dict.fromkeys(["readability", "model_comparisons", "errors", "errors_by", "questions"], False)
    tables |= {"image_dependence": False, "benchmark_scores": False, "results": True}
    sections: ClassVar = {
        "Can it count?": ["accuracy", "answer_vs_truth", "accuracy_by_count", "f1_by_count", "errors_by", "confusion"],
        "What disturbs it?": ["settings", "comparisons", "f1_open_closed"],
    }
    numbers, titles, words, terms = NUMBERS, TITLES, WORDS, TERMS

    def inputs(self) -> dict[str, list[str]]:
        plan = self.plan
        if not plan.evaluated:
            return {}
        return {
            "answers": [answers_file(model, dataset) for model, dataset in sorted(plan.evaluated)],
            "datasets": dataset_files(plan.datasets),
            "details": [PHOTO_DETAILS.format(dataset=name) for name in plan.described],
        }

    def options(self) -> DisplayNames:
        return display_names(self.plan)

    def needs(self) -> dict[str, object]:
        papers = [
            name for name, in_paper in self.tables.items() if in_paper and name not in ("dataset_sizes", "results")
        ]
        return {
            **dict.fromkeys([*papers, "published_counting", "comparisons"], self.plan.has_scenes),
            **dict.fromkeys(["questions", "errors_by"], self._photos()),
            "benchmark_scores": set(self.plan.described) - set(self.plan.config.photos),
            "model_comparisons": self._has_shared_dataset(),
        }

    def figures(self) -> list[str]:
        plan, datasets = self.plan, set(self.plan.datasets)
        counting = sorted({model for model, dataset in plan.evaluated if dataset not in NOT_TESTS})
        asked = [{way.name for way in plan.main_ways(model, BASELINE)} for model in plan.models if BASELINE in datasets]
        open_and_closed = {CLOSED, OPEN} in asked
        paired_sets = {BASELINE, "distractors"} <= datasets or {"clustered", "scattered"} <= datasets
        wanted = {
            "accuracy": bool(counting),
            "accuracy_by_count": bool(counting),
            "f1_by_count": any(CLOSED in ways for ways in asked),
            "f1_open_closed": open_and_closed,
            "comparisons": paired_sets or open_and_closed,
        }
        return [
            *(name for name, is_wanted in wanted.items() if is_wanted),
            *(f"answer_vs_truth/{model}" for model in counting),
            *(f"confusion/{model}" for model in counting),
            *(f"errors_by/{name}" for name in self._photos()),
        ]

    def images(self, model: str) -> int:
        plan = self.plan
        return sum(plan.size(name) for name in plan.shown_to(model) if name != TRAINING or plan.is_white_box(model))

    def left_out(self) -> Iterator[tuple[str, str]]:
        for model in self.plan.named:
            if unseen := [name for name in self.plan.datasets if not self.plan.shows(model, name)]:
                if self.plan.kind(model).logged:
                    yield model, f"the study has no log of its answers about {', '.join(unseen)}"
                    continue
                yield model, f"it is not asked about {', '.join(unseen)}, which `asked_about.{model}` doesn't list"

    def _photos(self) -> list[str]:
        """Those that some model is asked about."""
        asked = {dataset for _, dataset in self.plan.evaluated}
        return [name for name in self.plan.datasets if name in asked and self.plan.is_photos(name)]

    def _has_shared_dataset(self) -> bool:
        datasets = [dataset for _, dataset in self.plan.evaluated]
        return len(set(datasets)) < len(datasets)


ANALYSIS = Counting
