"""What the repairs gain and what they cost, in words."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from countlens.analyses.analysis import Inputs
from countlens.analyses.findings import Finding, Findings, ShortAnswer, Skipped
from countlens.analyses.repair.methods import MODEL_REPAIRS, REPAIRS
from countlens.analyses.repair.methods.counter.findings import CounterFindings
from countlens.analyses.repair.summary import RepairSummary, Result, SideEffectRow, Unrepaired
from countlens.analyses.repair.worth import QUESTION, SECTION, Judged, judge, judge_without_test, worth_using
from countlens.core.stamps import Stamp, read_stamp
from countlens.inference.specs import CLOSED, OPEN
from countlens.scoring.words import TableRow

_COUNTER = "counter"


class SharedPhoto(TableRow):
    """A row of shared_photos.csv: a test photo that is a copy of a training photo."""

    train: str
    test: str
    train_id: str
    test_id: str


class ReadoutOutcome(Stamp):
    """The fields of a readout's stamp that say why no head was trained, if none was."""

    model: str
    train: str
    skipped: str | None = None


class RepairFindings(Findings):
    def of(self, model: str) -> Iterator[Finding]:
        """A finding for each method and training set. The verdict has one for each method."""
        methods = set()
        for summary in self.lowest_seeds(model):
            in_verdict = summary.main.method not in methods
            methods.add(summary.main.method)
            yield Finding(summary.headline(), tuple(summary.details()), in_verdict, summary.datasets(), SECTION)
        for own in self._of_methods():
            for finding in own.of(model):
                yield replace(finding, section=finding.section or SECTION)

    def answers(self) -> Iterator[ShortAnswer]:
        if "repair" not in self.tables:
            return
        by_model = [judged for judged in map(self._judged, self.plan.named) if judged]
        if by_model:
            yield from worth_using(by_model)
        else:
            answer = "This study can't tell, since no repair could be tested."
            yield ShortAnswer(QUESTION, answer, "The report's notes and tables/skipped.csv say why.", section=SECTION)
        for own in self._of_methods():
            yield from own.answers()

    def lowest_seeds(self, model: str) -> list[RepairSummary]:
        """One summary for each method and training set."""
        summaries = self._summaries(model)
        lowest: dict[tuple[str, str], RepairSummary] = {}
        for method in reversed(REPAIRS):
            for summary in summaries:
                if summary.main.method == method:
                    lowest.setdefault((method, summary.main.train), summary)
        return list(lowest.values())

    def _judged(self, model: str) -> list[Judged]:
        counter = CounterFindings(self.plan, self.tables)
        summaries = self._summaries(model)
        judged = []
        for summary in self.lowest_seeds(model):
            main = summary.main
            seeds = [other for other in summaries if (other.main.method, other.main.train) == (main.method, main.train)]
            classes = counter.tested_classes(model, main.test) if main.method == _COUNTER else []
            judged.append(judge(summary, seeds, classes))
        is_untested = all(repair.method != _COUNTER for repair in judged)
        if is_untested and (classes := counter.cross_validated_classes(model)):
            judged.append(judge_without_test(model, _COUNTER, classes))
        return judged

    def _of_methods(self) -> Iterator[Findings]:
        """What the methods that have a findings.py of their own add."""
        for method in MODEL_REPAIRS.values():
            if method.has_module("findings"):
                yield method.module("findings").FINDINGS(self.plan, self.tables)

    def warnings(self) -> Iterator[str]:
        """Of every seed, since any can be exported."""
        for model in dict.fromkeys(result.model for result in self.rows("repair", Result)):
            yield from _once_for_all_seeds(self._summaries(model))
        yield from self._shared_photos()
        for own in self._of_methods():
            yield from own.warnings()

    def _summaries(self, model: str) -> list[RepairSummary]:
        """One for each of the model's repairs, with the lowest seeds first."""
        results = self.rows("repair", Result, model)
        side_effects = self.rows("side_effects", SideEffectRow, model)
        unrepaired = self.rows("accuracy", Unrepaired, model)
        mains: dict[tuple[str, str, int], Result] = {}
        for result in sorted(results, key=_preference):
            if result.method in REPAIRS:
                mains.setdefault((result.method, result.train, result.seed), result)
        return [RepairSummary(main, results, side_effects, unrepaired) for main in mains.values()]

    def _shared_photos(self) -> Iterator[str]:
        originals: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
        for photo in self.rows("shared_photos", SharedPhoto):
            originals[photo.train, photo.test][photo.test_id] = photo.train_id
        for (train, test), original_of in originals.items():
            example = min(original_of)
            yield (
                f"{len(original_of)} test photos of {test} are copies of photos that the repair trains on in {train}, "
                f"such as {example} of {original_of[example]}. They are left out of its gains, and of a repaired "
                "model's own accuracy. tables/shared_photos.csv lists them."
            )

    def skipped(self, inputs: Inputs) -> Iterator[Skipped]:
        for path in inputs["readouts"]:
            stamp = read_stamp(path, ReadoutOutcome)
            if stamp.skipped:
                yield Skipped(stamp.model, stamp.train, stamp.skipped)


def _once_for_all_seeds(summaries: Sequence[RepairSummary]) -> Iterator[str]:
    """Each kind of warning about a repair, with the numbers of the seed that does worst on its main test."""
    seeds_with: dict[tuple[str, str, str], list[RepairSummary]] = defaultdict(list)
    for summary in summaries:
        for kind in summary.warnings():
            seeds_with[summary.main.method, summary.main.train, kind].append(summary)
    for (_, _, kind), seeds in seeds_with.items():
        worst = min(seeds, key=lambda summary: summary.main.after)
        warning = worst.warnings()[kind]
        if others := [summary.seed_name() for summary in seeds if summary is not worst]:
            warning += f" A warning of this kind also holds for {' and '.join(others)}; see repair.csv."
        yield warning


def _preference(result: Result) -> tuple[bool, int, int]:
    """Sorts the main test first, then the lowest seed, and then closed questions before open ones and any others."""
    way_of_asking = {CLOSED: 0, OPEN: 1}.get(result.prompt, 2)
    return not result.is_main_test, result.seed, way_of_asking


FINDINGS = RepairFindings
