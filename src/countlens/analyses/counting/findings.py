"""How well a model counts, in words."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from countlens.analyses.counting import warnings
from countlens.analyses.counting.benchmark_answer import benchmark_answer
from countlens.analyses.counting.benchmark_wording import benchmark_findings, benchmark_runs
from countlens.analyses.counting.disturbances import Contrast, what_disturbs
from countlens.analyses.counting.how_well import Test, how_well
from countlens.analyses.counting.ranking import which_is_better
from countlens.analyses.counting.wording import Accuracy, Comparison, Errors, Run
from countlens.analyses.findings import Finding, Findings, ShortAnswer
from countlens.analyses.losses import losses_of
from countlens.datasets.roles import BASELINE, NOT_TESTS
from countlens.scoring.image_wording import Dependence, ignored_image, too_little_data
from countlens.scoring.words import main_dataset


class CountingFindings(Findings):
    def of(self, model: str) -> Iterator[Finding]:
        """The baseline and each set of photos. Without a baseline, the model's first test set takes its place."""
        runs = self.rows("accuracy", Run, model)
        datasets = list(dict.fromkeys(run.dataset for run in runs))
        main = main_dataset(model, self.tables)
        in_verdict = [name for name in datasets if self._is_baseline_or_photos(name)] or [main]
        reported = [dataset for dataset in datasets if dataset in in_verdict or dataset == main]

        # Answers that ignore the image come first, since they change the meaning of everything else.
        for dataset in reported:
            if sentences := ignored_image(self._dependence(model, dataset), self._where(dataset)):
                yield Finding(sentences, in_verdict=dataset in in_verdict)

        yield from benchmark_findings(self, model)
        for dataset in reported:
            yield self._accuracy([run for run in runs if run.dataset == dataset], dataset in in_verdict)

        for comparison in self.rows("model_comparisons", Comparison, model):
            if self.plan.is_photos(comparison.dataset):
                yield Finding(comparison.sentence(), in_verdict=False, datasets=(comparison.dataset,))

    def answers(self) -> Iterator[ShortAnswer]:
        """About the models as they came, since a repair has a question of its own."""
        tests = self._tests()
        for test in tests:
            yield self._how_well(test)
        for test in tests:
            if len(test.models) > 1:
                yield from which_is_better(test, self.rows("model_comparisons", Comparison))
        if "comparisons" in self.tables:
            contrasts = self.rows("comparisons", Contrast)
            yield what_disturbs([row for row in contrasts if row.model not in self.plan.repaired])

    def _how_well(self, test: Test) -> ShortAnswer:
        """On a public benchmark that is told by its own measures, since those are the figures that get quoted."""
        of_models = [benchmark_runs(self, model, test.dataset) for model in test.models]
        runs = [of_model[0] for of_model in of_models if of_model]
        return benchmark_answer(test, runs) if runs else how_well(test)

    def _tests(self) -> list[Test]:
        """The baseline and each set of photos, or without either the first set of scenes."""
        runs = [run for run in self.rows("accuracy", Run) if run.model not in self.plan.repaired]
        places = {model: place for place, model in enumerate(self.plan.named)}
        runs.sort(key=lambda run: places.get(run.model, len(places)))
        datasets = sorted({run.dataset for run in runs} - set(NOT_TESTS), key=lambda name: (name != BASELINE, name))
        datasets = list(filter(self._is_baseline_or_photos, datasets)) or datasets[:1]
        errors, dependence = self.rows("errors", Errors), self.rows("image_dependence", Dependence)
        return [
            Test(
                dataset=dataset,
                where=self._where(dataset),
                is_photos=self.plan.is_photos(dataset),
                is_alone=len(datasets) == 1,
                runs=[run for run in runs if run.dataset == dataset],
                errors=errors,
                dependence=[row for row in dependence if row.dataset == dataset and row.read],
            )
            for dataset in datasets
        ]

    def warnings(self) -> Iterator[str]:
        for model in self.plan.models:
            yield from warnings.ignored_images(model, self.rows("image_dependence", Dependence, model), self.plan)
        for errors in self.rows("errors", Errors):
            yield from warnings.runaways(errors)
        for model in self.plan.models:
            runs = self.rows("readability", warnings.ReadabilityRow, model)
            yield from warnings.unreadable(model, runs, self.plan)
            yield from warnings.read_two_ways(model, runs)
            yield from warnings.server_remarks(model, runs)
            yield from warnings.refused_photos(model, runs)
            yield from warnings.learned_photos(model, runs)

    def early(self, written: Path) -> Iterator[str]:
        if written.parent.parent != Path("results/answers") or not self._is_baseline_or_photos(written.stem):
            return
        # Scoring needs scipy, which is slow to import and of no use to the other findings.
        from countlens.analyses.counting.tables import accuracies_of

        for run in Run.from_table(accuracies_of(written)):
            yield run.early_line()
        yield from losses_of([written.stem])

    def _is_baseline_or_photos(self, dataset: str) -> bool:
        return dataset == BASELINE or self.plan.is_photos(dataset)

    def _has_own_mae(self, dataset: str) -> bool:
        benchmark = self.plan.config.benchmarks.get(dataset)
        return benchmark is not None and "mae" in benchmark.metrics

    def _where(self, dataset: str) -> str:
        kind = "photos" if self.plan.is_photos(dataset) else "drawn scenes"
        return f"the {kind} called {dataset}"

    def _dependence(self, model: str, dataset: str) -> list[Dependence]:
        """Of the runs that gave any count."""
        return [run for run in self.rows("image_dependence", Dependence, model) if run.dataset == dataset and run.read]

    def _accuracy(self, runs: Sequence[Run], in_verdict: bool) -> Finding:
        """From a model's runs on one dataset. On photos it also says how far off the answers are."""
        model, dataset = runs[0].model, runs[0].dataset
        dependence = self._dependence(model, dataset)
        errors = []
        if self.plan.is_photos(dataset):
            errors = [row for row in self.rows("errors", Errors, model) if row.dataset == dataset]
        if self._has_own_mae(dataset):  # That leaves out no answer, so an MAE without some would be a second figure.
            errors = [row for row in errors if not row.left_out]

        splits = f" ({runs[0].splits})" if runs[0].splits else ""
        accuracy = Accuracy(runs, self._where(dataset) + splits, self.rows("errors", Errors, model))
        details = []
        for run in accuracy.runs:
            details.append(accuracy.detail(run))
            details += [row.evidence() for row in dependence if row.prompt == run.prompt]
            for row in errors:
                if row.prompt == run.prompt:
                    details.extend(row.sentences())
        headline = f"{accuracy.headline()} {too_little_data(dependence)}".rstrip()
        return Finding(headline, tuple(details), in_verdict, datasets=(dataset,))


FINDINGS = CountingFindings
