"""What training did, in words.

A run is judged by its last checkpoint against its first, a pair that no score has chosen. No step is called the best:
the highest of many scores on one test overstates what that checkpoint would get on other images.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from countlens.analyses.findings import Chart, Finding, Findings, Mark, ShortAnswer, listed
from countlens.datasets.roles import BASELINE
from countlens.scoring.certainty import MIN_GROUPS, Change, Interval, Share
from countlens.scoring.words import TableRow, when_asked

_MOST_MARKS = 12
_MANY_UNREAD = 5  # In percent


class PointRow(TableRow):
    """A row of checkpoints.csv."""

    run: str
    dataset: str
    prompt: str
    step: int
    model: str
    is_base: bool
    groups: int
    accuracy: float
    ci_low: float
    ci_high: float
    unparsed: float  # Percent
    gain: float
    gain_low: float
    gain_high: float
    gain_p_value: float
    over_last: float
    over_last_low: float
    over_last_high: float
    over_last_p_value: float

    @property
    def right(self) -> Share:
        return Share(self.accuracy, Interval(self.ci_low, self.ci_high), self.groups)

    @property
    def when(self) -> str:
        return "before training" if self.is_base else f"at step {self.step}"


@dataclass(frozen=True)
class Curve:
    """One run's points on one dataset, in one way of asking."""

    points: list[PointRow]  # By step
    among: int  # How many curves the run has

    @property
    def first(self) -> PointRow:
        return self.points[0]

    @property
    def last(self) -> PointRow:
        return self.points[-1]

    @property
    def change(self) -> Change:
        last = self.last
        return Change(last.gain, Interval(last.gain_low, last.gain_high), last.gain_p_value, last.groups, self.among)

    @property
    def where(self) -> str:
        return f"{self.last.dataset}, {when_asked(self.last.prompt)}"

    def sentence(self) -> str:
        first, last = self.first, self.last
        return (
            f"On {self.where}, {last.run} counts right in {first.right.briefly()} {first.when} and in "
            f"{last.right.briefly()} {last.when}: {self.change.describe()}."
        )

    def unread(self) -> str:
        """Training may change the form of the answers, and not the counting. Empty where few are unread."""
        first, last = self.first, self.last
        if max(first.unparsed, last.unparsed) < _MANY_UNREAD:
            return ""
        return (
            f"Answers that can't be read count as wrong: {first.unparsed:.0f}% {first.when}, "
            f"and {last.unparsed:.0f}% {last.when}."
        )

    def decline(self) -> str:
        """Says which steps between the first and the last are clearly above the last. Empty if none is."""
        between = self.points[1:-1]
        above = []
        for point in between:
            interval = Interval(point.over_last_low, point.over_last_high)
            lead = Change(point.over_last, interval, point.over_last_p_value, point.groups, self.among * len(between))
            if lead.is_clear_gain:
                above.append(str(point.step))
        if not above:
            return ""
        steps = f"step {above[0]}" if len(above) == 1 else f"steps {listed(above)}"
        return f"On {self.where}, {self.last.run} ends clearly below its {steps}; choose a step on other images."


class CheckpointFindings(Findings):
    def of(self, model: str) -> Iterator[Finding]:
        """A run's curves are told under its last checkpoint."""
        for curves in self._curves().values():
            for curve in curves:
                if curve.last.model == model:
                    details = tuple(filter(None, [curve.unread(), curve.decline()]))
                    yield Finding(curve.sentence(), details, in_verdict=False, datasets=(curve.last.dataset,))

    def answers(self) -> Iterator[ShortAnswer]:
        for run, curves in self._curves().items():
            declines = [curve.decline() for curve in curves if curve.decline()]
            answer, shown = _answer(curves)
            yield ShortAnswer(
                question=f"Does the training run {run} improve counting?",
                answer=answer,
                addition=shown.unread() or next(iter(declines), ""),
                chart=_chart(shown),
                datasets=tuple(dict.fromkeys(curve.last.dataset for curve in curves)),
            )

    def warnings(self) -> Iterator[str]:
        for run, entry in self.plan.config.catalog.items():
            for folder, reason in entry.passed_over.items():
                yield f"{folder} is left out of {run}, since {reason}."

    def _curves(self) -> dict[str, list[Curve]]:
        """By run. Those on the baseline come first."""
        points: dict[str, dict[tuple[str, str], list[PointRow]]] = defaultdict(lambda: defaultdict(list))
        rows = self.rows("checkpoints", PointRow)
        for row in sorted(rows, key=lambda row: (row.dataset != BASELINE, row.dataset, row.prompt, row.step)):
            points[row.run][row.dataset, row.prompt].append(row)
        return {run: [Curve(one, len(tests)) for one in tests.values()] for run, tests in points.items()}


def _answer(curves: list[Curve]) -> tuple[str, Curve]:
    """The sentence, and the curve whose numbers it gives."""
    gains = [curve for curve in curves if curve.change.is_clear_gain]
    losses = [curve for curve in curves if curve.change.is_clear_loss]
    shown = (gains or losses or curves)[0]
    first, last = shown.first, shown.last
    numbers = (
        f"on {shown.where}, it goes from {first.accuracy:.0f}% right {first.when} to {last.accuracy:.0f}% {last.when}"
    )

    def share(some: list[Curve]) -> str:
        return f" in {len(some)} of {len(curves)} tests" if len(curves) > 1 else ""

    if gains and losses:
        return f"It gets better{share(gains)}, and worse in {len(losses)}: {numbers}.", shown
    if gains:
        return f"Yes{share(gains)}: {numbers}.", shown
    if losses:
        return f"No, it gets worse{share(losses)}: {numbers}.", shown
    if not any(curve.change.has_enough_groups for curve in curves):
        return f"It takes {MIN_GROUPS} groups of images to tell, and the tests have fewer: {numbers}.", shown
    return f"Its last checkpoint doesn't differ clearly from its start: {numbers}.", shown


def _chart(curve: Curve) -> Chart:
    """Of many points, evenly spaced ones with the first and the last."""
    n_marks = min(len(curve.points), _MOST_MARKS)
    marks = []
    for index in range(n_marks):
        point = curve.points[round(index * (len(curve.points) - 1) / (n_marks - 1))]
        label = "Before training" if point.is_base else f"Step {point.step}"
        marks.append(Mark(label, point.accuracy, point.right.interval, point.model))
    return Chart(f"Right answers on {curve.last.dataset}", marks)


FINDINGS = CheckpointFindings
