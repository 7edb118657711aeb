"""Which layers a model's answer depends on, in words."""

from collections.abc import Iterator

from countlens.analyses.analysis import Inputs
from countlens.analyses.causal.verdict import BestPlace, CauseShareRow, PassageRow, Steering, WrongAnswers
from countlens.analyses.findings import Chart, Finding, Findings, Mark, ShortAnswer, Skipped
from countlens.core.parquet import read_frame
from countlens.datasets.roles import BASELINE


class CausalFindings(Findings):
    def of(self, model: str) -> Iterator[Finding]:
        """causal_verdict.csv has one row for a model that was patched, and none for the others."""
        for passage in self.rows("causal_verdict", PassageRow, model):
            yield Finding(passage.headline(), tuple(passage.details()))

        shares = self.rows("causal_errors", CauseShareRow, model)
        for wrong in self.rows("causal_verdict", WrongAnswers, model):
            yield Finding(wrong.headline(shares), tuple(wrong.details(shares)), in_verdict=wrong.names_a_cause)

        for steering in self.rows("causal_verdict", Steering, model):
            if steering.steer_n:
                yield Finding(steering.sentence(), in_verdict=False)

        for sweep in self.rows("causal_verdict", BestPlace, model):
            if sweep.best_place:
                yield Finding(sweep.headline(), tuple(sweep.details()), in_verdict=False)

    def answers(self) -> Iterator[ShortAnswer]:
        """They only open the section, since the answer to where the count is lost draws on patching too."""
        for model in self.plan.config.causal.models:
            for passage in self.rows("causal_verdict", PassageRow, model):
                marks = [Mark(label, layer, interval, model) for label, layer, interval in passage.halfway_layers()]
                chart = Chart("After which layer", marks, "", limits=(0, passage.layers)) if marks else None
                question = f"Which layers does the answer of {model} depend on?"
                yield ShortAnswer(question, passage.headline(), passage.remedy(), chart, at_top=False)

    def skipped(self, inputs: Inputs) -> Iterator[Skipped]:
        for path in inputs["interventions"]:
            rows = read_frame(path)
            equal_area = rows[rows["experiment"] == "patch-equal-area"]
            if missing := rows["id"].nunique() - equal_area["id"].nunique():
                reason = f"{missing} pairs can't be drawn with equal areas to within 5%"
                yield Skipped(path.parent.name, BASELINE, reason)


FINDINGS = CausalFindings
