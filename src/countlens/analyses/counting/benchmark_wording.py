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


class Score(TableRow):
    """A row of benchmark_scores.csv. Its metrics are read by their names."""

    model_config = ConfigDict(extra="allow")

    dataset: str
    prompt: str
    subset: str
    n: int
    whole_split: bool
    unread: int
    with_points: int

    def figures(self, metrics: Sequence[Metric]) -> str:
        """For example, "MAE 12.30 (95% interval 10.10 to 14.50) and RMSE 40.00 (...)"."""
        cells = self.model_dump()
        phrases = []
        for metric in metrics:
            phrase = _PHRASES[metric].format(cells[metric])
            interval = Interval(cells[f"{metric}_low"], cells[f"{metric}_high"])
            digits = 1 if "%" in phrase else 2
            phrases.append(f"{phrase} ({interval.describe(digits)})" if interval.exists else phrase)
        return listed(phrases, most=len(phrases))


def benchmark_findings(findings: Findings, model: str) -> Iterator[Finding]:
    """One for each benchmark and way of asking. The verdict has each benchmark's own wording, or else its first."""
    scores = findings.rows("benchmark_scores", Score, model)
    for dataset in dict.fromkeys(score.dataset for score in scores):
        of_dataset = [score for score in scores if score.dataset == dataset]
        pooled = sorted((one for one in of_dataset if one.subset == ALL), key=lambda one: one.prompt != OPEN)
        for score in pooled:
            subsets = [one for one in of_dataset if one.prompt == score.prompt and one.subset != ALL]
            run = _Run(findings.plan.benchmark(dataset), findings.plan.kind(model), score, subsets)
            yield Finding(run.headline(), tuple(run.details()), in_verdict=score is pooled[0])


@dataclass(frozen=True)
class _Run:
    benchmark: Benchmark
    kind: ModelKind
    pooled: Score
    subsets: list[Score]

    def headline(self) -> str:
        metrics, score = self.benchmark.metrics, self.pooled
        on_subsets = [f"{one.figures(metrics)} on the {one.n:,} {one.subset} questions" for one in self.subsets]
        figures = ", and ".join(on_subsets) or score.figures(metrics)
        way = "" if score.prompt == OPEN else f", {when_asked(score.prompt)}"
        sentences = [f"On {self.benchmark.title or score.dataset}{way}: {figures}.", self._standing()]
        if self.kind.has_counter and score.prompt == OPEN and score.with_points < score.n:
            sentences.append(
                f"The counter gave {score.with_points:,} of these answers and the base model the rest, since a counter "
                "answers only plain questions about the classes that it learned."
            )
        return " ".join(sentences)

    def _standing(self) -> str:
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
            return f"{whole}, but another tool asked them. Check its prompt before setting this beside others."
        if self.pooled.prompt != OPEN:
            return f"{whole}, but not in the benchmark's own wording. Name the way of asking when you quote this."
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
