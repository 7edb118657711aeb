"""A model's figures on a public benchmark in words, and whether they can stand beside published ones."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pydantic import ConfigDict

from countlens.analyses.findings import Finding, Findings, listed
from countlens.datasets.specs import Benchmark, Metric
from countlens.inference.specs import OPEN
from countlens.models.kinds import ModelKind
from countlens.scoring.certainty import Interval
from countlens.scoring.words import TableRow, when_asked

ALL = "all"
"""The `subset` of the row for all of a benchmark's questions."""

_PHRASES: dict[Metric, str] = {
    "accuracy": "{:.1f}% exactly right",
    "within_5": "{:.1f}% within 5%",
    "within_10": "{:.1f}% within 10%",
    "mae": "MAE {:.2f}",
    "rmse": "RMSE {:.2f}",
    "smape": "sMAPE {:.2f}",
}
METRIC_NAMES: dict[Metric, str] = {
    "accuracy": "Right answers",
    "within_5": "Answers within 5%",
    "within_10": "Answers within 10%",
    "mae": "Mean absolute error",
    "rmse": "Root of the mean squared error",
    "smape": "sMAPE",
}


def is_share(metric: Metric) -> bool:
    return "%" in _PHRASES[metric]


class Score(TableRow):
    """A row of benchmark_scores.csv. Its metrics are read by their names."""

    model_config = ConfigDict(extra="allow")

    model: str
    dataset: str
    prompt: str
    subset: str
    n: int
    whole_split: bool
    unread: int
    with_points: int

    def value(self, metric: Metric) -> float:
        return float(getattr(self, metric))

    def interval(self, metric: Metric) -> Interval:
        return Interval(getattr(self, f"{metric}_low"), getattr(self, f"{metric}_high"))

    def phrase(self, metric: Metric) -> str:
        return _PHRASES[metric].format(self.value(metric))

    def figures(self, metrics: Sequence[Metric]) -> str:
        """For example, "MAE 12.30 (95% interval 10.10 to 14.50) and RMSE 40.00 (...)"."""
        phrases = []
        for metric in metrics:
            phrase, interval = self.phrase(metric), self.interval(metric)
            digits = 1 if is_share(metric) else 2
            phrases.append(f"{phrase} ({interval.describe(digits)})" if interval.exists else phrase)
        return listed(phrases, most=len(phrases))


def benchmark_findings(findings: Findings, model: str) -> Iterator[Finding]:
    """One for each benchmark and way of asking. The verdict has each benchmark's own wording, or else its first."""
    for dataset in dict.fromkeys(score.dataset for score in findings.rows("benchmark_scores", Score, model)):
        runs = benchmark_runs(findings, model, dataset)
        for run in runs:
            yield Finding(run.headline(), tuple(run.details()), in_verdict=run is runs[0])


def benchmark_runs(findings: Findings, model: str, dataset: str) -> list["BenchmarkRun"]:
    """One for each way of asking, with the benchmark's own wording first. A dataset that is no benchmark has none."""
    scores = [score for score in findings.rows("benchmark_scores", Score, model) if score.dataset == dataset]
    runs = []
    for pooled in sorted((one for one in scores if one.subset == ALL), key=lambda one: one.prompt != OPEN):
        subsets = [one for one in scores if one.prompt == pooled.prompt and one.subset != ALL]
        runs.append(BenchmarkRun(findings.plan.benchmark(dataset), findings.plan.kind(model), pooled, subsets))
    return runs


@dataclass(frozen=True)
class BenchmarkRun:
    """A model's scores on a benchmark, in one way of asking."""

    benchmark: Benchmark
    kind: ModelKind
    pooled: Score
    subsets: list[Score]

    @property
    def model(self) -> str:
        return self.pooled.model

    @property
    def title(self) -> str:
        return self.benchmark.title or self.pooled.dataset

    def way(self) -> str:
        """Ends a clause with the way of asking. It is empty for the benchmark's own wording."""
        return "" if self.pooled.prompt == OPEN else f", {when_asked(self.pooled.prompt)}"

    def figures(self) -> str:
        metrics = self.benchmark.metrics
        on_subsets = [f"{one.figures(metrics)} on the {one.n:,} {one.subset} questions" for one in self.subsets]
        return ", and ".join(on_subsets) or self.pooled.figures(metrics)

    def headline(self) -> str:
        score = self.pooled
        sentences = [f"On {self.title}{self.way()}: {self.figures()}.", self.standing()]
        if self.kind.has_counter and score.prompt == OPEN and score.with_points < score.n:
            sentences.append(
                f"The counter gave {score.with_points:,} of these answers and the base model the rest, since a counter "
                "answers only plain questions about the classes that it learned."
            )
        return " ".join(sentences)

    def standing(self) -> str:
        """Whether the figures are comparable with published ones."""
        split, official, n = self.benchmark.split, self.benchmark.official_size, self.pooled.n
        unlike = "so this is no result to set beside published ones"
        if self.benchmark.hold_out:
            return f"These {n:,} questions were held out from the official {split} split, {unlike}."
        if official is None:
            return f"Its entry doesn't say how large the {split} split is, so these {n:,} questions may be only a part."
        if not self.pooled.whole_split:
            return f"The official {split} split has {official:,} questions, and {n:,} were scored, {unlike}."
        if self.kind.matches:
            return f"A dual encoder chooses among options that are made from the true counts, {unlike}."
        if self.benchmark.subsets and not self.subsets:
            return f"This copy lacks the column {self.benchmark.subsets.columns[0]}, {unlike}."
        whole = f"The whole {split} split was scored ({n:,} questions)"
        if self.kind.logged:
            return f"{whole}, but another tool asked them, so check its prompt before you set this beside others."
        if self.pooled.prompt != OPEN:
            return f"{whole}, but not in the benchmark's own wording, so name the way of asking when you quote this."
        return f"{whole}, so this can stand beside published results."

    def details(self) -> Iterator[str]:
        metrics, score = self.benchmark.metrics, self.pooled
        if self.subsets:
            yield f"All questions together: {score.figures(metrics)}."
        rule = "is wrong"
        if {"mae", "rmse"} & set(metrics):
            rule = "counts as 0 here, and no answer is left out or capped"
        elif "smape" in metrics:
            rule = "costs 100"
        yield f"An answer that gives no count {rule}. Of its {score.n:,} answers, {score.unread:,} gave none."
        if self.benchmark.remark and score.whole_split and not self.kind.logged:
            yield self.benchmark.remark
