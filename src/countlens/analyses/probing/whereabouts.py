"""The short answer to where a model loses the count.

A stage holds the count if something reads it there better than the model answers. The loss, or a part of it, then lies
further on. A reader that fails shows nothing, since a better one might succeed. The evidence comes from three
experiments, whose tables are read here: the probes, the counter and patching.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from countlens.analyses.findings import Chart, Mark, ShortAnswer, asked, listed
from countlens.analyses.probing.wording import BestProbeRow
from countlens.datasets.roles import BASELINE
from countlens.inference.specs import CLOSED, OPEN
from countlens.scoring.certainty import MIN_GROUPS, Change, Interval
from countlens.scoring.words import TableRow

QUESTION = "Where is the count lost?"

_NEARLY_ALWAYS = 95  # Percent
_MOST_UNREAD = 10  # Percent. With more, a lead over the answers may come from how they are written.
_MOST_PLACES_NAMED = 3


class _Stage(NamedTuple):
    place: str  # Where the probe reads, in its last layer
    loss: str  # Where the count is lost if the probe reads it there


# From first to last. They are fixed in advance, so none owes its score to having been chosen.
_STAGES = {
    "Enc": _Stage("the vision encoder's output", "after the vision encoder"),
    "V_mean": _Stage("the last layer's image tokens", "between the image tokens and the answer"),
    "Answer": _Stage("the last layer's answer position", "in the last step, which turns a state into a word"),
}
_CAUSES = {
    "never seen": "on the way into the image tokens",
    "lost on the way": "between the image tokens and the answer",
}


class Scored(TableRow):
    accuracy: float
    ci_low: float
    ci_high: float

    @property
    def interval(self) -> Interval:
        return Interval(self.ci_low, self.ci_high)


class ProbeRow(Scored):
    """A row of probes.csv."""

    representation: str
    layer: int
    scaling: str


class OwnAnswers(Scored):
    """A row of accuracy.csv."""

    dataset: str
    prompt: str
    unparsed: float  # Percent


def probed_way(own: Sequence[OwnAnswers]) -> str:
    """States come from the closed question, or from the open one where that is not asked."""
    return CLOSED if any(run.prompt == CLOSED for run in own) else OPEN


class CounterResult(TableRow):
    """A row of repair.csv, for the counter on the baseline."""

    prompt: str
    groups: int
    before: float
    after: float
    after_low: float
    after_high: float
    lead: float  # Over the better of the model and a guess
    lead_low: float
    lead_high: float
    lead_p_value: float
    blocks: str = ""  # Those of the vision encoder that it reads, from counter_training.csv

    @property
    def lead_over_model(self) -> Change:
        return Change(self.lead, Interval(self.lead_low, self.lead_high), self.lead_p_value, self.groups)

    def sentences(self) -> str:
        return (
            f"A counter on its frozen vision encoder is right in {self.after:.0f}% of the baseline scenes. Against the "
            f"better of its own best way of asking and a guess, that is {self.lead_over_model.describe()}. The counter "
            "learned from the places of other drawn objects, so it shows what the encoder's states hold, and not what "
            "the model uses."
        )


class Patched(TableRow):
    """A row of causal_verdict.csv."""

    groups: int
    first_layer: int | None = None
    last_layer: int | None = None
    probes_work: bool = False
    cause: str = ""
    cause_is_clear: bool = False
    loss_layer: int | None = None
    loss_before: float | None = None
    loss_after: float | None = None


class _Clue(NamedTuple):
    """One piece of evidence. `place` completes "The count is lost ...", and `reason` is a clause."""

    place: str
    reason: str


@dataclass(frozen=True)
class Evidence:
    """All that a study shows of where one model loses the count."""

    model: str
    best: BestProbeRow
    probes: Sequence[ProbeRow]  # On the best probe's split
    own: Sequence[OwnAnswers]  # On the probes' dataset
    counter: CounterResult | None  # In the way of asking that suits the model best
    patched: Patched | None
    can_be_patched: bool

    @property
    def probed(self) -> str:
        return probed_way(self.own)

    @property
    def unread(self) -> float:
        """The percentage of answers without a count, in the way of asking that was probed."""
        return next((run.unparsed for run in self.own if run.prompt == self.probed), 0)

    def place(self) -> str:
        """Completes "The count is lost ...". It is empty where the study can't tell."""
        if self.best.dataset != BASELINE or self.unread > _MOST_UNREAD:
            return ""
        if self._is_nearly_always_right():
            return "hardly anywhere"
        return next((clue.place for clue in self._clues()), "")

    def sentences(self) -> tuple[str, str]:
        """The answer with its strongest evidence, and then the next strongest or what the study lacks."""
        if self.best.dataset != BASELINE:
            return (
                f"This study can't tell: on {self.best.dataset}, a probe may read things that go with the count.",
                "The scenes called baseline differ in nothing else; add them to `datasets` and `probes.datasets`.",
            )
        if self.unread > _MOST_UNREAD:
            return (
                f"This study can't tell, since {self.unread:.0f}% of the answers of {self.model} could not be read.",
                "The warning about them says what to change.",
            )
        if self._is_nearly_always_right():
            return f"Hardly anywhere: {self.model} is right in {self.best.answers:.0f}% of the baseline scenes.", ""
        clues = list(self._clues())
        if not clues:
            return f"This study can't tell: {self._probes_fall_short()}.", _sentence(self._next_step())
        first, *others = clues
        if others:
            more = others[0].reason
        elif self._probes_lead():
            more = ""
        else:
            more = f"the probes don't narrow that down, as {self._probes_fall_short()}"
        return _sentence(f"{first.place}: {first.reason}"), _sentence(more, self._patching())

    def chart(self) -> Chart:
        marks = []
        if self.counter:
            interval = Interval(self.counter.after_low, self.counter.after_high)
            marks.append(Mark("A counter on the vision encoder", self.counter.after, interval, self.model))
        for stage, probe in self._by_stage():
            marks.append(Mark(f"A probe on {stage.place}", probe.accuracy, probe.interval, self.model))
        if self.best.dataset == BASELINE or not marks:
            marks.append(
                Mark("The best probe, chosen on other images", self.best.accuracy, self.best.right.interval, self.model)
            )
        for run in self.own:
            if run.prompt in (CLOSED, OPEN):
                marks.append(Mark(f"Its own answers{self._way(run.prompt)}", run.accuracy, run.interval))
        if not self.own:
            marks.append(Mark("Its own answers", self.best.said))
        return Chart("How often the count is read right", marks)

    def _is_nearly_always_right(self) -> bool:
        return self.best.answers >= _NEARLY_ALWAYS

    def _clues(self) -> Iterator[_Clue]:
        """The most exact first."""
        yield from self._from_wrong_answers()
        stage = self._last_stage_that_holds()
        if stage:
            yield stage
        if self.counter and self.counter.lead_over_model.is_clear_gain:
            yield self._from_counter(self.counter)
        if not stage and self._probes_lead():
            reason = f"the best probe on the layers of {self.model} reads it in {self.best.accuracy:.0f}%"
            yield _Clue("partly on the way from its layers to its answer", f"{reason}, {self._against_own()}")

    def _from_wrong_answers(self) -> Iterator[_Clue]:
        patched = self.patched
        if patched and patched.loss_layer is not None:
            fall = f"from {patched.loss_before:.0f}% before it to {patched.loss_after:.0f}% from there on"
            yield _Clue(f"in layer {patched.loss_layer}", f"the best probe of {self.model} falls {fall}")
        elif patched and patched.probes_work and patched.cause_is_clear:
            reason = f"probes miss it there clearly more often where {self.model} is wrong than where it is right"
            yield _Clue(f"partly {_CAUSES[patched.cause]}", reason)

    def _last_stage_that_holds(self) -> _Clue | None:
        """The best probe must have a clear lead, and the stage's whole interval must lie above that of the answers."""
        probed = [run for run in self.own if run.prompt == self.probed]
        if not probed or not self._probes_lead():
            return None
        top_of_answers = probed[0].ci_high + max(self.best.said - probed[0].accuracy, 0)
        for stage, probe in reversed(self._by_stage()):
            if probe.ci_low > top_of_answers:
                reason = f"a probe on {stage.place} reads it in {probe.accuracy:.0f}% of the baseline scenes"
                own = f"while {self.model} gets {self.best.said:.0f}%{self._way(self.probed)}"
                return _Clue(f"partly {stage.loss}", f"{reason}, {own}")
        return None

    def _from_counter(self, counter: CounterResult) -> _Clue:
        blocks = f"block{'s' * (' ' in counter.blocks)} {counter.blocks} of " if counter.blocks else ""
        place = "after the vision encoder has seen the objects"
        if counter.after < _NEARLY_ALWAYS:
            place = f"partly {place}"
        reason = f"a small counter reads it from {blocks}the encoder in {counter.after:.0f}% of the baseline scenes"
        return _Clue(place, f"{reason}, while {self.model} gets {counter.before:.0f}%{self._way(counter.prompt)}")

    def _by_stage(self) -> list[tuple[_Stage, ProbeRow]]:
        scaling = min((probe.scaling for probe in self.probes if probe.representation in _STAGES), default="")
        has_decoder = any(probe.representation == "Answer" for probe in self.probes)
        found = []
        for name, stage in _STAGES.items():
            layers = [probe for probe in self.probes if (probe.representation, probe.scaling) == (name, scaling)]
            if layers and (has_decoder or name == "Enc"):  # A dual encoder's layers all lie before its output.
                found.append((stage, max(layers, key=lambda probe: probe.layer)))
        return found

    def _probes_lead(self) -> bool:
        return self.best.beats_chance and self.best.lead_over_answers.is_clear_gain

    def _against_own(self) -> str:
        clearly = "clearly" if self._probes_lead() else "not clearly"
        return f"{clearly} more than the {self.best.said:.0f}% of its own answers{self._way(self.probed)}"

    def _probes_fall_short(self) -> str:
        best = self.best
        reads = f"the best probe on the layers of {self.model} gets {best.accuracy:.0f}%"
        if best.groups < MIN_GROUPS:
            own = f"its own answers{self._way(self.probed)} {best.said:.0f}%"
            return (
                f"{reads} and {own}, but a clear lead takes {MIN_GROUPS} groups of images, and there are {best.groups}"
            )
        if not best.beats_chance:
            return f"{reads}, not clearly more than the {best.chance:.0f}% of a constant answer"
        if best.lead <= 0:
            return f"{reads}, no more than the {best.said:.0f}% of its own answers{self._way(self.probed)}"
        return f"{reads}, {self._against_own()}"

    def _patching(self) -> str:
        patched = self.patched
        if patched is None:
            return "patching, which tests what each layer passes on, was not run" if self.can_be_patched else ""
        if patched.groups < MIN_GROUPS or patched.first_layer is None:
            return "patching gave too weak evidence to name any layers"
        layers = f"layers {patched.first_layer} to {patched.last_layer}"
        if patched.first_layer == patched.last_layer:
            layers = f"layer {patched.first_layer}"
        return f"patching shows the count passing from the image to the answer in {layers}"

    def _next_step(self) -> str:
        step = "more scenes under `stimuli.baseline` would give the probes more to learn from"
        if self.counter is None:
            step += ", and `counter` in `repair.methods` would test the vision encoder"
        return "; ".join(filter(None, [step, self._patching()]))

    def _way(self, prompt: str) -> str:
        return f" {asked(prompt)}" if len(self.own) > 1 else ""


def _sentence(*clauses: str) -> str:
    text = "; ".join(filter(None, clauses))
    return f"{text[0].upper()}{text[1:]}." if text else ""


def where_lost(models: Sequence[Evidence]) -> Iterator[ShortAnswer]:
    """Several models share one answer, and each has its own in the section."""
    datasets = tuple(dict.fromkeys(one.best.dataset for one in models))
    if len(models) == 1:
        yield ShortAnswer(QUESTION, *models[0].sentences(), models[0].chart(), datasets=datasets)
        return
    marks = [
        Mark(one.model, one.best.accuracy, one.best.right.interval, one.model, reference=one.best.said)
        for one in models
    ]
    chart = Chart("How often the best probe reads the count", marks, reference="the model's own answers")
    yield ShortAnswer(QUESTION, *_of_all(models), chart, datasets=datasets)
    for one in models:
        yield ShortAnswer(f"Where does {one.model} lose it?", *one.sentences(), one.chart(), at_top=False)


def _of_all(models: Sequence[Evidence]) -> tuple[str, str]:
    by_place = defaultdict(list)
    for one in models:
        by_place[one.place()].append(one.model)
    unknown = by_place.pop("", [])
    if not by_place:
        return _why_unknown(models), models[0].sentences()[1]
    commonest_first = sorted(by_place.items(), key=lambda item: -len(item[1]))
    clauses = [f"for {listed(names)}, {place}" for place, names in commonest_first[:_MOST_PLACES_NAMED]]
    if elsewhere := [name for _, names in commonest_first[_MOST_PLACES_NAMED:] for name in names]:
        clauses.append(f"for {listed(elsewhere)}, elsewhere")
    limits = [f"for {listed(unknown)} this study can't tell"] if unknown else []
    if unpatched := [one.model for one in models if one.can_be_patched and one.patched is None]:
        limits.append(f"patching was not run on {listed(unpatched)}")
    return _sentence(*clauses), _sentence(*limits)


def _why_unknown(models: Sequence[Evidence]) -> str:
    if all(one.best.dataset != BASELINE for one in models):
        return models[0].sentences()[0]
    if unread := [one.model for one in models if one.unread > _MOST_UNREAD]:
        return f"This study can't tell for any model, and too many answers of {listed(unread)} could not be read."
    groups = max(one.best.groups for one in models)
    if groups < MIN_GROUPS:
        return (
            f"This study can't tell: a probe's clear lead takes {MIN_GROUPS} groups of images, and there are {groups}."
        )
    return "This study can't tell: on the baseline, no model's layers clearly show more of the count than it says."
