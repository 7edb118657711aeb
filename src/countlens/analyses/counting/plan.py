"""Which tables and figures say how well the models count."""

from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar

from countlens.analyses.analysis import Analysis, Rows, dataset_files
from countlens.analyses.counting import wording
from countlens.datasets.roles import DATASETS, NOT_TESTS
from countlens.inference.settings import INFERENCE
from countlens.scoring.certainty import number


class Counting(Analysis):
    name, target, rules = "counting", "evaluate", ("counting_tables", "draw_counting")
    tables = dict.fromkeys(
        ["accuracy", "accuracy_by_count", "accuracy_by_label", "confusion", "comparisons", "published_counting"], False
    ) | dict.fromkeys(
        ["dataset_sizes", "baseline", "baseline_by_target", "baseline_errors", "baseline_by_shape", "baseline_by_color",
         "distractors", "clustered_scattered", "recognition"], True
    )  # fmt: skip
    tables |= dict.fromkeys(["readability", "model_comparisons", "errors", "errors_by", "questions"], False)
    sections: ClassVar = {
        "Can it count?": ["accuracy", "accuracy_by_count", "f1_by_count", "errors_by", "confusion"],
        "What disturbs it?": ["settings", "comparisons", "f1_open_closed"],
    }
    numbers: ClassVar = {
        "accuracy": "accuracy model dataset prompt n groups accuracy ci_low ci_high chance unparsed",
        "accuracy_by_count": "accuracy_by_count model dataset prompt count n accuracy ci_low ci_high",
        "f1_by_count": "accuracy_by_count model dataset prompt count f1 f1_low f1_high",
        "f1_open_closed": "accuracy_by_count model dataset prompt count f1 f1_low f1_high",
        "errors_by": "errors_by model column value n accuracy error error_low error_high bias median_error",
        "confusion": "confusion dataset prompt truth predicted n",
        "comparisons": "comparisons model comparison level n groups first second difference ci_low ci_high p_value",
    }
    terms: ClassVar = {
        "Closed and open questions": "A closed question lists the counts to choose from; an open one doesn't. A "
        "reworded one, where a study has it, is `prompts.reworded`.",
        "Dual encoder": "A model such as CLIP, which writes no text. It gets a caption for each option (“a photo of 3 "
        "red squares”), and its answer is the caption that it finds nearest to the image.",
        "Group": "Images that are not independent: the scenes of one layout, which grows by one object at a time, or "
        "the questions about one photo. Certainty rests on the number of groups, not of images.",
        "Chance": "A guess among the options; where there are none, always the commonest count.",
        "F1": "For one count, the harmonic mean of how often it is found and how often it is right when said.",
        "MAE": "The mean absolute error: by how many objects an answer is off.",
        "Bias": "The mean of the answer minus the true count. Below zero, the model counts too few.",
        "Runaway answer": "One of more than ten times the dataset's largest count, and more than 100.",
        "Capped error": "The mean absolute error, where no answer is off by more than the dataset's largest count (at "
        "least 10), and an unread one by that much. Models are ranked by it, so that no single answer decides.",
    }
    versions = (DATASETS, INFERENCE)
    served_rule = "infer_served"

    def inputs(self) -> dict[str, list[str]]:
        answers = [f"results/answers/{model}/{dataset}.parquet" for model, dataset in sorted(self.plan.evaluated)]
        details = [f"results/photos/{name}.parquet" for name in sorted(self.plan.config["photos"])]
        return (
            {"answers": answers, "datasets": dataset_files(self.plan.datasets), "details": details} if answers else {}
        )

    def needs(self) -> dict[str, object]:
        papers = [name for name in self.tables if self.tables[name] and name != "dataset_sizes"]
        return {
            **dict.fromkeys([*papers, "published_counting", "comparisons"], self.plan.has_scenes),
            **dict.fromkeys(["questions", "errors_by"], self._photos()),
            "model_comparisons": len(self.plan.models) > 1,
        }

    def _photos(self) -> list[str]:
        return list(filter(self.plan.is_photos, self.plan.datasets))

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
        each = [f"confusion/{model}" for model in counted] + [f"errors_by/{name}" for name in self._photos()]
        return [name for name, wanted in applies.items() if wanted] + each

    def images(self, model: str) -> int:
        return sum(
            self.plan.size(name) for name in self.plan.datasets if name != "training" or self.plan.can(model, "opens")
        )

    def requests(self, model: str, dataset: str) -> int:
        """Closed questions about photographs are rare, and not reckoned with."""
        return 1 if self.plan.is_photos(dataset) else len(self.plan.questions(model, dataset)["kinds"])

    def _is_main(self, dataset: str) -> bool:
        return dataset == "baseline" or self.plan.is_photos(dataset)

    def early(self, written: Path) -> Iterator[str]:
        if written.parent.parent == Path("results/answers") and self._is_main(written.stem):
            yield from map(wording.accuracy, self.part("tables").accuracies_of(written))

    def verdict(self, model: str, rows: Rows) -> Iterator[str]:
        runs = [row for row in rows("accuracy") if row["model"] == model and row["dataset"] not in NOT_TESTS]
        names = list(dict.fromkeys(run["dataset"] for run in runs))
        for name in list(filter(self._is_main, names)) or names[:1]:
            where = f"the photos called {name}" if self.plan.is_photos(name) else f"the drawn scenes called {name}"
            yield wording.verdict(where, [run for run in runs if run["dataset"] == name])

    def headlines(self, rows: Rows) -> Iterator[str]:
        for row in rows("accuracy"):
            if self._is_main(row["dataset"]):
                yield wording.accuracy(row)
                runs = (
                    run for run in rows("errors") if all(run[key] == row[key] for key in ("model", "dataset", "prompt"))
                )
                yield from (f"  {line}" for run in runs if run["dataset"] != "baseline" for line in wording.errors(run))
        yield from (wording.comparison(row) for row in rows("model_comparisons") if row["dataset"] in self._photos())

    def warnings(self, rows: Rows) -> Iterator[str]:
        for run in (run for run in rows("errors") if number(run["runaway"])):
            yield (
                f"{run['runaway']} of the {run['prompt']} answers by {run['model']} on {run['dataset']} are runaways, "
                "far above any true count. They count as wrong, and swell `mae` in accuracy.csv. Read errors.csv."
            )
        for model, runs in ((m, [row for row in rows("readability") if row["model"] == m]) for m in self.plan.models):
            n = sum(int(run["n"]) for run in runs)
            known = [run for run in runs if run["cut_off"]]  # The first release didn't store it.
            cut, unread = (_total(known, "cut_off"), _total(runs, "unread"))
            if cut or unread:
                worst = max(runs, key=lambda run: (number(run["unread"]), number(run["cut_off"] or 0)))
                limit = f"the limit of {worst['max_new_tokens']} tokens"
                ended = f"{'at least ' * (known != runs)}{_part(cut, n)} were cut off at {limit}"
                ended = ended if known else f"{limit} may have cut some off"
                entry = model.partition("+")[0]
                switch = "body" if self.plan.connection(model) else "template_options"
                longer = f"raise `max_new_tokens` in catalog.{entry}, or switch thinking off with `{switch}`"
                yield (
                    f"Of {n} answers by {model}, {_part(unread, n)} could not be read and count as wrong, and {ended}. "
                    f"For example, on {worst['dataset']}: {worst['examples']}. To change that, "
                    f"{'try another `prompts.instruction`' if known == runs and not cut else longer}."
                )
            if differing := sum(int(run["rules_disagree"]) for run in runs):
                yield (
                    f"The paper's rule, the first number, reads {differing} of {n} answers by {model} differently from "
                    "read_count. Only the paper's own tables (baseline.csv and the like) use that rule."
                )
            yield from (f"Of {model} on {run['dataset']}, {run['server']}." for run in runs if run["server"])
            for dataset, names in {run["dataset"]: run["set_aside"] for run in runs if run["set_aside"]}.items():
                yield f"The processor of {model} refuses these photos of {dataset}, which are set aside: {names}."


def _total(runs: list[dict[str, str]], share: str) -> int:
    return round(sum(number(run[share]) * int(run["n"]) / 100 for run in runs))


def _part(some: float, n: int) -> str:
    return f"{some:.0f} ({100 * some / n:.1f}%)"


ANALYSIS = Counting
