"""Which tables and figures say how well the models count."""

from collections.abc import Iterator
from typing import ClassVar

from countlens.analyses.analysis import Analysis, Rows, dataset_files, with_interval
from countlens.datasets.roles import NOT_TESTS
from countlens.inference.settings import INFERENCE


class Counting(Analysis):
    name, target, rules = "counting", "evaluate", ("counting_tables", "draw_counting")
    tables = dict.fromkeys(
        ["accuracy", "accuracy_by_count", "accuracy_by_label", "confusion", "comparisons", "published_counting"], False
    ) | dict.fromkeys(
        ["dataset_sizes", "baseline", "baseline_by_target", "baseline_errors", "baseline_by_shape", "baseline_by_color",
         "distractors", "clustered_scattered", "recognition"], True
    )  # fmt: skip
    sections: ClassVar = {
        "Can it count?": ["accuracy", "accuracy_by_count", "f1_by_count", "confusion"],
        "What disturbs it?": ["settings", "comparisons", "f1_open_closed"],
    }
    versions = (INFERENCE,)

    def inputs(self) -> dict[str, list[str]]:
        answers = [f"results/answers/{model}/{dataset}.parquet" for model, dataset in sorted(self.plan.evaluated)]
        return {"answers": answers, "datasets": dataset_files(self.plan.datasets)} if answers else {}

    def figures(self) -> list[str]:
        datasets = set(self.plan.datasets)
        both_ways = "baseline" in datasets and any(self.plan.can(model, "answers") for model in self.plan.models)
        counted = sorted({model for model, dataset in self.plan.evaluated if dataset not in NOT_TESTS})
        applies = {
            "accuracy": bool(counted),
            "accuracy_by_count": bool(counted),
            "f1_by_count": "baseline" in datasets,
            "f1_open_closed": both_ways,
            "comparisons": {"baseline", "distractors"} <= datasets
            or {"clustered", "scattered"} <= datasets
            or both_ways,
        }
        return [name for name, wanted in applies.items() if wanted] + [f"confusion/{model}" for model in counted]

    def images(self, model: str) -> int:
        return sum(
            self.plan.size(name) for name in self.plan.datasets if name != "training" or self.plan.can(model, "opens")
        )

    def headlines(self, rows: Rows) -> Iterator[str]:
        for row in rows("accuracy"):
            if row["dataset"] == "baseline" or self.plan.is_photos(row["dataset"]):
                yield f"{row['model']} on {row['dataset']}, {row['prompt']} questions: {with_interval(row, 'accuracy')}"


ANALYSIS = Counting
