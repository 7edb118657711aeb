"""What the counter's own tables say, in words."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar

from countlens.analyses.findings import Chart, Finding, Findings, Mark, ShortAnswer
from countlens.analyses.repair.methods.counter.scores import ALL_SHAPES
from countlens.analyses.repair.methods.counter.stamps import ALL_NEAR_MISSES, PLAIN
from countlens.scoring.certainty import MIN_GROUPS, Change, Interval, Share
from countlens.scoring.words import TableRow, counted

_DEPTH_SECTION = "After which blocks can the objects be read?"
_MOST_CLASSES = 5  # In a verdict
_SKEWED = 3
_LEAST_PRECISION = 50
_READS_WELL = 50  # With fewer exact counts than this at the best block, the probe itself has failed.


class ClassError(NamedTuple):
    """The mean absolute errors on one class of photos."""

    label: str
    after: float
    constant: float
    before: float  # Of the model alone. It is NaN if that gave no count.
    beats_constant: bool  # Clearly
    beats_model: bool

    @property
    def is_closer(self) -> bool:
        return self.beats_constant and self.beats_model


class _AgainstConstant(TableRow):
    label: str
    seed: int
    n: int
    groups: int
    close: float
    mae_constant: float
    lead: float
    lead_low: float
    lead_high: float
    lead_p_value: float

    @property
    def beats_constant(self) -> bool:
        return Change(self.lead, Interval(self.lead_low, self.lead_high), self.lead_p_value, self.groups).is_clear_gain

    def class_error(self, after: float, before: float) -> ClassError:
        """The table has no test against the model. So that must be worse than a constant, or twice as far off."""
        beats_model = math.isnan(before) or before > min(self.mae_constant, 2 * after)
        return ClassError(self.label, after, self.mae_constant, before, self.beats_constant, beats_model)

    def judgement(self) -> str:
        """A sentence, or nothing if the counter is clearly better."""
        if self.beats_constant:
            return ""
        if self.lead > 0:
            return "These photos don't show clearly that it beats the constant."
        return "It doesn't beat the constant."


RowT = TypeVar("RowT", bound=_AgainstConstant)


class ClassRow(_AgainstConstant):
    """A row of counter.csv."""

    test: str
    mae_before: float
    median_error_before: float
    unread_before: int
    mae_after: float
    mae_low: float
    mae_high: float
    constant: float
    bias: float
    precision: float
    recall: float

    def errors(self) -> str:
        interval = Interval(self.mae_low, self.mae_high)
        after = f"{self.mae_after:.2f}" + (f" ({interval.describe(2)})" if interval.exists else "")
        before = f"{self.mae_before:,.2f} without it"
        if self.mae_before > _SKEWED * max(self.median_error_before, 1):
            before += f" (some answers run far off; the median error is {self.median_error_before:g})"
        if math.isnan(self.mae_before):
            before = "no count at all without it"
        elif self.unread_before:
            before += f" (where {counted(self.unread_before, 'answer')} had no count)"
        sentences = [
            f"On {self.label} in {counted(self.n, 'test photo')} of {self.test}, the counter's mean error is {after}, "
            f"against {before} and {self.mae_constant:.2f} for always answering {self.constant:.0f}.",
            self.judgement(),
            f"It is within 1 or 10% of the truth in {self.close:.0f}% of them.",
        ]
        return " ".join(filter(None, sentences))

    def points(self) -> str:
        if math.isnan(self.precision) or math.isnan(self.recall):
            return ""
        return (
            f"On {self.test}, {self.precision:.0f}% of its points for {self.label} lie on such an object, and it "
            f"finds {self.recall:.0f}% of those."
        )


class TrainingRow(_AgainstConstant):
    """A row of counter_training.csv."""

    train: str
    images: int
    images_left_out: int
    mae: float
    mae_before: float
    n_before: int
    mae_with_half: float
    fall: float
    fall_low: float
    fall_high: float
    fall_p_value: float

    def errors(self) -> str:
        before = ""
        if self.n_before:
            part = "" if self.n_before == self.n else f" (on the {self.n_before} for which the model gave a count)"
            before = f"{self.mae_before:.2f} without it{part} and "
        sentences = [
            f"On {self.label}, cross-validated over {counted(self.n, 'photo')} in {counted(self.groups, 'group')}, the "
            f"counter's mean error is {self.mae:.2f}, against {before}{self.mae_constant:.2f} for a constant answer.",
            self.judgement(),
            f"It is within 1 or 10% of the truth in {self.close:.0f}% of them.",
        ]
        return " ".join(filter(None, sentences))

    def more_labels(self) -> str:
        fall = Change(self.fall, Interval(self.fall_low, self.fall_high), self.fall_p_value, self.groups)
        measured = f"the cross-validated error is {self.mae:.2f}, and {self.mae_with_half:.2f} with half the photos"
        if fall.is_clear_gain:
            return f"More labels of {self.label} are likely to help: {measured}."
        return f"There is no clear sign that more labels of {self.label} would help: {measured}."


class GateRow(TableRow):
    """A row of counter_gate.csv."""

    kind: str
    n: int
    opens: float
    unchanged: float


class DepthRow(TableRow):
    """A row of counter_depth.csv."""

    encoder: str
    depth: int
    block: str
    n: int
    groups: int
    accuracy: float
    ci_low: float
    ci_high: float
    f1: float
    best: bool
    gap: float
    gap_low: float
    gap_high: float
    gap_p_value: float

    @property
    def share(self) -> Share:
        return Share(self.accuracy, Interval(self.ci_low, self.ci_high), self.groups)

    @property
    def place(self) -> str:
        return (
            "in what the connector hands to the decoder" if self.block == "connector" else f"after block {self.block}"
        )

    @property
    def is_clearly_below_best(self) -> bool:
        return Change(self.gap, Interval(self.gap_low, self.gap_high), self.gap_p_value, self.groups).is_clear_loss


def _best_and_last(rows: Sequence[DepthRow]) -> tuple[DepthRow, DepthRow]:
    """Of the trained encoder's blocks, the one that validation chose, and the last place that was probed."""
    trained = [row for row in rows if row.encoder == "trained"]
    return next(row for row in trained if row.best), max(trained, key=lambda row: row.depth)


def depth_finding(rows: Sequence[DepthRow]) -> Finding:
    """It compares only the best block, which validation chose, with the end of the encoder and with the control."""
    best, last = _best_and_last(rows)
    control = next(row for row in rows if row.encoder == "random" and row.best)

    headline = f"A small counter counts {best.share.briefly()} of {best.n} baseline scenes exactly {best.place}"
    if best.block != "connector":
        headline += " of its vision encoder"
    if last is best:
        headline += ", the last place that was probed."
    elif last.is_clearly_below_best and best.accuracy >= _READS_WELL:
        headline += f", and clearly fewer, {last.share.briefly()}, {last.place}."
        headline += " So what is where becomes harder to read before the decoder gets it."
    else:
        headline += f", and {last.share.briefly()} {last.place}."

    against_control = "which is clearly fewer" if control.is_clearly_below_best else "which is not clearly fewer"
    details = (
        f"On a random encoder it counts {control.share.describe()} at its best block, {against_control}.",
        f"An exact count needs each object's colour and shape. For the places alone, the points' F1 is {best.f1:.0f}% "
        f"{best.place}, {last.f1:.0f}% {last.place}, and {control.f1:.0f}% on the random encoder.",
        "This shows what one small head can read from few scenes. It doesn't show what the model itself uses.",
    )
    return Finding(headline, details, section=_DEPTH_SECTION)


class CounterFindings(Findings):
    def of(self, model: str) -> Iterator[Finding]:
        """Those of the lowest seed."""
        for position, finding in enumerate(self.of_photo_classes(model)):
            yield replace(finding, in_verdict=position < _MOST_CLASSES)
        scores = _of_lowest_seed(self.rows("counter", ClassRow, model))
        of_scenes = [row.points() for row in scores if row.label == ALL_SHAPES and row.points()]
        if of_scenes:
            yield Finding(of_scenes[0], tuple(of_scenes[1:]), in_verdict=False)
        yield from self._gate(model)
        if depths := self.rows("counter_depth", DepthRow, model):
            yield depth_finding(depths)

    def answers(self) -> Iterator[ShortAnswer]:
        """Where probes ran, the report opens with their answer to where the count is lost, and not with these."""
        by_model = {model: self.rows("counter_depth", DepthRow, model) for model in self.plan.named}
        by_model = {model: rows for model, rows in by_model.items() if rows}
        for model, rows in by_model.items():
            marks = [
                Mark(row.place.capitalize(), row.accuracy, row.share.interval, model)
                for row in dict.fromkeys(_best_and_last(rows))
            ]
            yield ShortAnswer(
                question=f"After which blocks of {model} can the objects be read?",
                answer=depth_finding(rows).headline,
                chart=Chart("Scenes that a small counter counts exactly", marks),
                section=_DEPTH_SECTION,
                at_top="probe_summary" not in self.tables and len(by_model) == 1,
            )

    def tested_classes(self, model: str, test: str) -> list[ClassError]:
        """The classes of one set of photos, with the commonest first."""
        scores = _of_lowest_seed(self.rows("counter", ClassRow, model))
        tested = sorted((row for row in scores if row.test == test and row.label != ALL_SHAPES), key=lambda row: -row.n)
        return [row.class_error(row.mae_after, row.mae_before) for row in tested]

    def cross_validated_classes(self, model: str) -> list[ClassError]:
        trainings = _of_lowest_seed(self.rows("counter_training", TrainingRow, model))
        return [row.class_error(row.mae, row.mae_before) for row in trainings if row.n]

    def of_photo_classes(self, model: str) -> Iterator[Finding]:
        """A finding for each class and test set. A class that no test photo asks about has its cross-validation."""
        scores = _of_lowest_seed(self.rows("counter", ClassRow, model))
        trainings = _of_lowest_seed(self.rows("counter_training", TrainingRow, model))
        by_label = {row.label: row for row in trainings if row.n}
        tested = sorted((row for row in scores if row.label != ALL_SHAPES), key=lambda row: -row.n)
        for row in tested:
            details = [row.points()]
            if training := by_label.get(row.label):
                details += [training.errors() if row.groups < MIN_GROUPS else "", training.more_labels()]
            yield Finding(row.errors(), tuple(filter(None, details)), datasets=(row.test,))
        for label, training in by_label.items():
            if all(row.label != label for row in tested):
                yield Finding(training.errors(), (training.more_labels(),))

    def _gate(self, model: str) -> Iterator[Finding]:
        rows = {row.kind: row for row in self.rows("counter_gate", GateRow, model)}
        if rows:
            plain, near = rows[PLAIN], rows[ALL_NEAR_MISSES]
            yield Finding(
                f"The counter answers {plain.opens:.0f}% of {plain.n} new wordings of a plain count. Of {near.n} "
                f"questions that only look like one, {near.unchanged:.1f}% keep the model's own reply.",
                in_verdict=False,
            )

    def warnings(self) -> Iterator[str]:
        for model in self.plan.named:
            for row in _of_lowest_seed(self.rows("counter", ClassRow, model)):
                if row.precision < _LEAST_PRECISION:
                    yield (
                        f"Only {row.precision:.0f}% of the points that the counter of {model} gives for {row.label} "
                        f"on {row.test} lie on such an object. A right count there may rest on the wrong objects."
                    )
            trainings = _of_lowest_seed(self.rows("counter_training", TrainingRow, model))
            for training in {row.train: row for row in trainings if row.images_left_out}.values():
                yield (
                    f"The counter of {model} learned from {training.images} images of {training.train}, and left out "
                    f"{training.images_left_out}. To use them all, raise `repair.counter.max_tiles`."
                )


def _of_lowest_seed(rows: Sequence[RowT]) -> list[RowT]:
    lowest = min((row.seed for row in rows), default=0)
    return [row for row in rows if row.seed == lowest]


FINDINGS = CounterFindings
