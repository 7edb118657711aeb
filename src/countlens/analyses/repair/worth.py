"""The short answer to whether a repair is worth using.

It is if it clearly beats both the model and a guess, and neither another way of asking nor a control comes near it.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum

from countlens.analyses.findings import Chart, Mark, ShortAnswer, listed
from countlens.analyses.repair.methods import REPAIRS
from countlens.analyses.repair.methods.counter.findings import ClassError
from countlens.analyses.repair.summary import RepairSummary, Result
from countlens.datasets.roles import BASELINE
from countlens.scoring.certainty import MIN_GROUPS, Interval

SECTION = "Does the repair help, and at what cost?"
QUESTION = "Is a repair worth using?"

_MOST_MARKS = 12


class Worth(IntEnum):
    """From worst to best."""

    NO = 0
    UNKNOWN = 1
    HARDLY = 2
    WITH_A_CATCH = 3
    YES = 4


_OPENINGS = {
    Worth.NO: "No",
    Worth.UNKNOWN: "This study can't tell",
    Worth.HARDLY: "Hardly",
    Worth.WITH_A_CATCH: "Yes, with a catch",
    Worth.YES: "Yes",
}
_LEAD_INS = {
    Worth.NO: "A second repair is not worth it",
    Worth.UNKNOWN: "A second repair is unproven",
    Worth.HARDLY: "A second repair is hardly worth it",
    Worth.WITH_A_CATCH: "A second repair helps, with a catch",
    Worth.YES: "A second repair helps too",
}


@dataclass(frozen=True)
class Judged:
    """One repair of one model. `claim` and `remark` are clauses without a full stop."""

    model: str
    method: str
    worth: Worth
    claim: str
    remark: str  # Its gravest cost, or else what it is known to leave alone
    marks: Sequence[Mark]  # Its accuracy, and then those that it is set against
    datasets: tuple[str, ...]


def name_of(method: str) -> str:
    """The subject of a sentence, such as "an adapter"."""
    title = REPAIRS[method].title.removesuffix(" beside it").replace(" its ", " the ")
    return title[0].lower() + title[1:]


def judge(summary: RepairSummary, other_seeds: Sequence[RepairSummary], classes: Sequence[ClassError]) -> Judged:
    """`classes` has a counter's errors on the photos of its main test."""
    main, rival = summary.main, summary.rival()
    subject = name_of(main.method)
    where = "the baseline scenes" if main.test == BASELINE else main.test
    claim = f"on {where}{summary.way()}, {subject} takes {main.model} {main.movement} right"
    costs = [*summary.grave_costs()]
    if main.helps() and not all(other.main.helps() for other in other_seeds):
        costs.insert(0, "not every seed gives a clear gain")
    if no_better := [row.label for row in classes if not row.beats_constant]:
        costs.insert(0, f"for {listed(no_better)} it doesn't clearly beat a constant answer")

    closer = [row for row in classes if row.is_closer]
    if main.helps() and rival and rival.accuracy >= summary.best_way().after:
        worth, claim = Worth.NO, f"{claim}, but {rival.name} gets {rival.accuracy:.0f}% without it"
    elif main.helps() and rival and rival.accuracy >= summary.best_way().after_low:
        worth, claim = Worth.HARDLY, f"{claim}, but {rival.name} already gets {rival.accuracy:.0f}%"
    elif main.helps():
        worth = Worth.WITH_A_CATCH if costs else Worth.YES
    elif closer and not main.change().is_clear_loss:
        worth, claim = (Worth.WITH_A_CATCH if costs else Worth.YES), _by_error(closer)
    else:
        gains_nothing = main.change().has_enough_groups and main.lead <= 0
        is_settled = gains_nothing or main.change().is_clear_loss or main.only_answer is not None
        worth, claim = (Worth.NO if is_settled else Worth.UNKNOWN), f"{claim}, {_doubt(main)}"
        if rival and rival.accuracy >= summary.best_way().after and rival.accuracy > main.before:
            claim += f"; {rival.name} gets {rival.accuracy:.0f}% without it"
    remark = costs[0] if costs else summary.what_stays()
    return Judged(main.model, main.method, worth, claim, remark, _marks(summary), (main.test,))


def _doubt(main: Result) -> str:
    """Why a result is no clear gain. It follows "from 24% to 56% right, "."""
    if main.gain > 0 and not main.has_hollow_gain() and main.groups < MIN_GROUPS:
        return f"but a clear gain takes {MIN_GROUPS} groups of images, and this test has {main.groups}"
    return main.judgement()


def judge_without_test(model: str, method: str, classes: Sequence[ClassError]) -> Judged:
    """A counter that learned from all photos has only its cross-validation."""
    closer = [row for row in classes if row.is_closer]
    others = [row.label for row in classes if not row.is_closer]
    if not closer:
        claim = "in cross-validation, the counter doesn't clearly beat both a constant answer and the model"
        return Judged(model, method, Worth.UNKNOWN, claim, "", [], ())
    cost = f"for {listed(others)} it shows no clear gain" if others else ""
    worth = Worth.WITH_A_CATCH if others else Worth.YES
    return Judged(model, method, worth, f"in cross-validation, {_by_error(closer)}", cost, [], ())


def _by_error(closer: Sequence[ClassError]) -> str:
    """With many objects few counts are exact, however close they come."""
    row = closer[0]
    claim = f"for {row.label}, a counter is off by {row.after:.1f} objects on average, against {row.constant:.1f} for "
    if math.isnan(row.before):
        return f"{claim}a constant answer"
    return f"{claim}a constant answer and {row.before:,.1f} for the model alone"


def _marks(summary: RepairSummary) -> list[Mark]:
    main, rival = summary.main, summary.rival()
    label = name_of(main.method).removesuffix(" of the output layer")
    marks = [
        Mark(label[0].upper() + label[1:], main.after, Interval(main.after_low, main.after_high), main.model),
        Mark(f"No repair, asked{summary.way()}" if summary.way() else "No repair", main.before),
    ]
    if rival and rival.accuracy > main.before:
        marks.append(Mark(f"No repair, {rival.name}", rival.accuracy))
    return [*marks, Mark("A guess by label", main.guess)]


def worth_using(by_model: Sequence[Sequence[Judged]]) -> Iterator[ShortAnswer]:
    """Each model is answered by its best repair. Several share one answer, and each has its own in the section."""
    ranked = [sorted(repairs, key=_merit, reverse=True) for repairs in by_model]
    if len(ranked) == 1:
        yield _of_model(QUESTION, ranked[0], at_top=True)
        return
    yield _of_all([repairs[0] for repairs in ranked])
    for repairs in ranked:
        yield _of_model(f"Is one worth using for {repairs[0].model}?", repairs, at_top=False)


def _merit(repair: Judged) -> tuple[Worth, float]:
    return repair.worth, repair.marks[0].value if repair.marks else 0


def _of_model(question: str, best_first: Sequence[Judged], at_top: bool) -> ShortAnswer:
    best, *others = best_first
    opening = "Yes, for images like these" if best.worth == Worth.YES else _OPENINGS[best.worth]
    answer = f"{opening}: {best.claim}"
    if not others:
        addition = f"{best.remark[0].upper()}{best.remark[1:]}." if best.remark else ""
    else:
        if best.worth == Worth.WITH_A_CATCH:
            answer += f", but {best.remark}"
        addition = _runner_up(others[0], best)

    alike = [repair for repair in best_first if repair.marks and repair.datasets == best.datasets]
    marks = [repair.marks[0] for repair in alike] + [mark for repair in alike for mark in repair.marks[1:]]
    marks = list({mark.label: mark for mark in reversed(marks)}.values())[::-1][:_MOST_MARKS]
    chart = Chart(f"Right answers on {best.datasets[0]}", marks) if marks else None
    return ShortAnswer(question, f"{answer}.", addition, chart, SECTION, best.datasets, at_top)


def _runner_up(second: Judged, best: Judged) -> str:
    """It doesn't repeat the test that the best repair has named."""
    setting, _, _ = best.claim.partition(", ")
    claim = second.claim.removeprefix(f"{setting}, ").replace(f"takes {second.model} ", "takes it ")
    if second.worth == Worth.WITH_A_CATCH:
        claim += f", but {second.remark}"
    return f"{_LEAD_INS[second.worth]}: {claim}."


def _of_all(best: Sequence[Judged]) -> ShortAnswer:
    clauses = []
    for worth in reversed(Worth):
        repairs = [repair for repair in best if repair.worth == worth]
        if not repairs:
            continue
        clause = f"{_OPENINGS[worth].lower().replace(',', '')} for {listed([repair.model for repair in repairs])}"
        methods = {repair.method for repair in repairs}
        if worth >= Worth.WITH_A_CATCH and len(methods) == 1:
            clause += f" ({name_of(methods.pop())})"
        clauses.append(clause)
    text = "; ".join(clauses)
    costly = next((repair for repair in best if repair.worth == Worth.WITH_A_CATCH), None)
    marks = [
        Mark(repair.model, repair.marks[0].value, repair.marks[0].interval, repair.model, repair.marks[1].value)
        for repair in best
        if repair.marks
    ]
    return ShortAnswer(
        question=QUESTION,
        answer=f"{text[0].upper()}{text[1:]}.",
        addition=f"With {costly.model}, {costly.remark}." if costly else "",
        chart=Chart("Right answers after the best repair", marks, reference="before") if marks else None,
        section=SECTION,
        datasets=tuple(dict.fromkeys(dataset for repair in best for dataset in repair.datasets)),
    )
