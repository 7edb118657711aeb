"""Where the count is decodable, in words."""

from collections.abc import Iterator

import pandas as pd
from pydantic import BaseModel

from countlens.analyses.analysis import Inputs
from countlens.analyses.findings import Finding, Findings, ShortAnswer, Skipped, asked
from countlens.analyses.probing.whereabouts import (
    QUESTION,
    CounterResult,
    Evidence,
    OwnAnswers,
    Patched,
    ProbeRow,
    probed_way,
    where_lost,
)
from countlens.analyses.probing.wording import BestProbeRow
from countlens.datasets.roles import BASELINE
from countlens.scoring.words import main_dataset


class Notes(BaseModel):
    """What results/probes/MODEL/DATASET.json says about the probes that were left out or didn't converge."""

    model: str
    dataset: str
    notes: list[str]


class ProbingFindings(Findings):
    def of(self, model: str) -> Iterator[Finding]:
        """On the model's main dataset. Only the baseline, whose scenes differ in the count alone, gives a verdict."""
        for best in self._best(model):
            own = self._own_answers(model, best.dataset)
            way = f" {asked(probed_way(own))}" if len(own) > 1 else ""
            is_verdict = best.dataset == BASELINE
            yield Finding(best.headline(way), tuple(best.details()), is_verdict, datasets=(best.dataset,))
            if is_verdict and (counter := self._counter(model)):
                yield Finding(counter.sentences())

    def answers(self) -> Iterator[ShortAnswer]:
        """About the models as they came, since a repair has a question of its own."""
        if "probe_summary" not in self.tables:
            return
        evidence = [self._evidence(model, best) for model in self.plan.named for best in self._best(model)]
        if evidence:
            yield from where_lost(evidence)
        else:
            yield ShortAnswer(
                QUESTION,
                "This study can't tell, since no probe was tested on layouts of the baseline that it had not seen.",
                "That takes `baseline` in `probes.datasets`, `layout` in `probes.splits`, and enough scenes for folds.",
            )

    def _best(self, model: str) -> list[BestProbeRow]:
        """The best probe on the model's main dataset, if there is one."""
        rows = self._select("probe_summary", model=model, dataset=main_dataset(model, self.tables) or BASELINE)
        if rows.empty:
            return []
        # A row has no split where no probe was tested on unseen layouts, and then it names no best probe.
        return BestProbeRow.from_table(rows.dropna(subset="split"))

    def _evidence(self, model: str, best: BestProbeRow) -> Evidence:
        probes = self._select("probes", model=model, dataset=best.dataset, split=best.split)
        return Evidence(
            model=model,
            best=best,
            probes=ProbeRow.from_table(probes),
            own=self._own_answers(model, best.dataset),
            counter=self._counter(model) if best.dataset == BASELINE else None,
            patched=next(iter(self.rows("causal_verdict", Patched, model)), None),
            can_be_patched=self.plan.is_white_box(model) and model not in self.plan.config.causal.models,
        )

    def _own_answers(self, model: str, dataset: str) -> list[OwnAnswers]:
        return OwnAnswers.from_table(self._select("accuracy", model=model, dataset=dataset))

    def _counter(self, model: str) -> CounterResult | None:
        """The lowest seed's result, against the way of asking in which the model itself does best."""
        results = self._select("repair", model=model, method="counter", test=BASELINE)
        if results.empty:
            return None
        seed = results["seed"].min()
        hardest = results[results["seed"] == seed].nlargest(1, "before")
        training = self._select("counter_training", model=model, seed=seed, label="drawn shapes")
        blocks = "" if training.empty else str(training["blocks"].iloc[0])
        return CounterResult.from_table(hardest.assign(blocks=blocks))[0]

    def _select(self, table: str, **cells: object) -> pd.DataFrame:
        """The rows that have these cells. A table that is missing has none."""
        if table not in self.tables:
            return pd.DataFrame()
        rows = self.tables[table]
        for column, cell in cells.items():
            rows = rows[rows[column] == cell]
        return rows

    def skipped(self, inputs: Inputs) -> Iterator[Skipped]:
        for path in inputs["json"]:
            summary = Notes.model_validate_json(path.read_bytes())
            for note in summary.notes:
                yield Skipped(summary.model, summary.dataset, f"in the probes, {note}")


FINDINGS = ProbingFindings
