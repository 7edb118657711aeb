"""A model's rows of causal_verdict.csv and causal_errors.csv, and their sentences.

A row of causal_verdict.csv holds the outcomes of four experiments. Each has its own class here.
"""

import math
from collections.abc import Iterator, Sequence

from countlens.scoring.certainty import MIN_GROUPS, Change, Interval, Share
from countlens.scoring.words import TableRow

CAUSES = ("never seen", "lost on the way", "held and misread")
TESTED_CAUSES = CAUSES[:2]  # The third is what right answers look like to a probe, so it can't set wrong ones apart.

_PLACES = {
    "vision": "the vision encoder",
    "connector": "the connector",
    "early": "the early decoder",
    "middle": "the middle decoder",
    "late": "the late decoder",
}


class PassageRow(TableRow):
    """Patching: in which layers the count passes from the image tokens to the answer position."""

    layers: int
    groups: int

    # How far one more object moves the answer, in logits
    gap: float
    ci_low: float
    ci_high: float

    # These are empty unless the gap is clearly above zero.
    first_layer: int | None = None
    last_layer: int | None = None
    question_peak: float = math.nan
    question_is_clear: bool = False
    half_left: int | None = None
    half_left_low: int | None = None
    half_left_high: int | None = None
    half_arrived: int | None = None
    half_arrived_low: int | None = None
    half_arrived_high: int | None = None

    # The gap between scenes whose objects cover the same area
    equal_area_pairs: int = 0
    equal_area_groups: int = 0
    equal_area_gap: float = math.nan
    equal_area_ci_low: float = math.nan
    equal_area_ci_high: float = math.nan
    equal_area_p_value: float = math.nan

    @property
    def gap_interval(self) -> Interval:
        return Interval(self.ci_low, self.ci_high)

    def headline(self) -> str:
        too_weak = "The evidence is too weak to say where the count passes to the answer"
        if self.groups < MIN_GROUPS:
            return f"{too_weak}: it rests on {self.groups} chains, and needs {MIN_GROUPS}."
        if self.first_layer is None:
            return (
                f"{too_weak}: one more object does not clearly move the answer up "
                f"({self.gap:+z.2f} logits; {self.gap_interval.describe(2)})."
            )
        if self.first_layer == self.last_layer:
            layers = f"layer {self.first_layer}"
        else:
            layers = f"layers {self.first_layer} to {self.last_layer}"
        return f"The count passes from the image to the answer in {layers} of {self.layers}."

    @property
    def names_layers(self) -> bool:
        return self.groups >= MIN_GROUPS and self.first_layer is not None

    def remedy(self) -> str:
        """What would help, where the evidence is too weak."""
        return "" if self.names_layers else "More `stimuli.baseline.chains` and `causal.pairs` would give it more."

    def halfway_layers(self) -> Iterator[tuple[str, int, Interval]]:
        """Where half of an added object's effect has left the image tokens, and where half has reached the answer."""
        cases = [
            ("Half has left the image tokens", self.half_left, self.half_left_low, self.half_left_high),
            ("Half has reached the answer", self.half_arrived, self.half_arrived_low, self.half_arrived_high),
        ]
        for label, layer, low, high in cases:
            if self.names_layers and layer is not None and low is not None and high is not None:
                yield label, layer, Interval(low, high)

    def details(self) -> Iterator[str]:
        if self.first_layer is None:
            return
        left = f"{self.half_left} (95% interval {self.half_left_low} to {self.half_left_high})"
        arrived = f"{self.half_arrived} (95% interval {self.half_arrived_low} to {self.half_arrived_high})"
        if self.question_is_clear:
            question = f"The question's tokens carry up to {100 * self.question_peak:z.0f}% of it."
        else:
            question = "The question's tokens don't clearly carry any of it."
        yield (
            f"Half of an added object's effect has left the image tokens after layer {left}, and half has reached the "
            f"answer position after layer {arrived}. {question}"
        )
        if self.equal_area_pairs:
            yield self._number_or_area()

    def _number_or_area(self) -> str:
        interval = Interval(self.equal_area_ci_low, self.equal_area_ci_high)
        equal_area = Change(self.equal_area_gap, interval, self.equal_area_p_value, self.equal_area_groups)
        if equal_area.is_clear_gain:
            conclusion = "area is not the whole cause. The objects' number, their smaller size or their outline may be"
        else:
            conclusion = "what passes may be area and not number"
        return (
            f"The object moves the answer by {self.gap:.2f} logits ({self.gap_interval.describe(2)}), and by "
            f"{equal_area.value:z.2f} ({interval.describe(2)}) when the total area stays the same, so {conclusion}."
        )


class CauseShareRow(TableRow):
    """A row of causal_errors.csv: the share of the wrong answers, or of the right ones, that has one cause."""

    answers: str  # "wrong" or "right"
    cause: str
    n: int
    groups: int
    share: float
    ci_low: float
    ci_high: float

    def describe(self) -> str:
        share = Share(self.share, Interval(self.ci_low, self.ci_high), self.groups)
        return f"{self.cause} in {share.describe()}"


class WrongAnswers(TableRow):
    """Probes: what became of the count where the model answers wrongly."""

    probes_work: bool = False
    cause: str = ""
    cause_is_clear: bool = False

    # By how many points that cause is commoner in wrong answers than in right ones
    excess_points: float = math.nan
    excess_ci_low: float = math.nan
    excess_ci_high: float = math.nan
    excess_p_value: float = math.nan
    excess_groups: int = 0

    loss_layer: int | None = None
    loss_before: float = math.nan
    loss_after: float = math.nan

    @property
    def names_a_cause(self) -> bool:
        return self.probes_work and self.cause_is_clear

    def headline(self, shares: Sequence[CauseShareRow]) -> str:
        if not shares:
            return "The baseline is too small to probe its wrong answers."
        if all(share.answers == "right" for share in shares):
            return "No closed answer is wrong."
        if not self.probes_work:
            return (
                "The evidence is too weak to name a cause of its wrong answers: the probes read the count no better "
                "than chance allows."
            )
        cannot_tell = "The probes can't tell why it answers wrongly"
        if not self.cause:
            return f"{cannot_tell}: no object and count has both right and wrong answers to compare."
        if not self.cause_is_clear:
            return f"{cannot_tell}: they don't clearly miss the count more often there than where it is right."
        return f"Where it answers wrongly, the count was {self.cause} clearly more often than where it is right."

    def details(self, shares: Sequence[CauseShareRow]) -> Iterator[str]:
        wrong = {share.cause: share for share in shares if share.answers == "wrong"}
        right = {share.cause: share for share in shares if share.answers == "right"}
        if not wrong:
            return
        never_seen, lost, misread = (wrong[cause] for cause in CAUSES)
        yield (
            f"The probes sort the {never_seen.n} wrong closed answers as {never_seen.describe()}, {lost.describe()}, "
            f"and {misread.describe()}. These are no causes by themselves, since a probe makes its own mistakes."
        )
        if right:
            first, second, third = (f"{right[cause].share:.0f}%" for cause in CAUSES)
            yield f"For the right answers, where the count got through, the shares are {first}, {second} and {third}."
        if self.probes_work and self.cause:
            yield self._excess()
        if self.loss_layer is not None:
            yield (
                f"The count is destroyed in layer {self.loss_layer}: the best probe falls from "
                f"{self.loss_before:.0f}% before it to {self.loss_after:.0f}% from there on."
            )

    def _excess(self) -> str:
        interval = Interval(self.excess_ci_low, self.excess_ci_high)
        excess = Change(self.excess_points, interval, self.excess_p_value, self.excess_groups, len(TESTED_CAUSES))
        return (
            f"Among scenes of the same object and count, wrong minus right answers differ in the share that was "
            f"{self.cause} by {excess.describe()}."
        )


class Steering(TableRow):
    """Steering: how many wrong answers a push towards the true count mends. Without wrong answers, `steer_n` is 0."""

    steer_n: int = 0
    steer_groups: int = 0
    steer_layer: int | None = None
    steer_mended: float
    steer_random: float
    steer_lead: float
    steer_ci_low: float
    steer_ci_high: float
    steer_p_value: float

    def sentence(self) -> str:
        interval = Interval(self.steer_ci_low, self.steer_ci_high)
        lead = Change(self.steer_lead, interval, self.steer_p_value, self.steer_groups)
        return (
            f"As a diagnosis, since it uses the true count: steering after layer {self.steer_layer} mends "
            f"{self.steer_mended:.0f}% of {self.steer_n} wrong answers, and random directions of the same "
            f"length {self.steer_random:.0f}%, a difference of {lead.describe()}. The push supplies the count, so "
            "this doesn't show that the model held it."
        )


class BestPlace(TableRow):
    """The sweep: where an adapter works best, and whether that was predicted. Without a sweep, all is empty."""

    best_place: str = ""
    best_place_is_clear: bool = False
    probes_predict: str = ""
    patches_predict: str = ""

    def headline(self) -> str:
        place = _PLACES[self.best_place]
        if not self.best_place_is_clear:
            return f"Of the adapters of equal size, none is clearly best. That in {place} scored highest."
        return f"Of the adapters of equal size, each trained once, that in {place} did best, clearly ahead of the next."

    def details(self) -> Iterator[str]:
        yield self._prediction("probes", self.probes_predict)
        yield self._prediction("patches", self.patches_predict)

    def _prediction(self, tool: str, predicted: str) -> str:
        if not predicted:
            return f"The {tool} pointed to no place."
        if not self.best_place_is_clear:
            return f"The {tool} pointed to {_PLACES[predicted]}, which can't be checked without a clear winner."
        # No probe lies between the vision encoder and the connector, so a prediction can't tell them apart.
        best = "vision" if self.best_place == "connector" else self.best_place
        if predicted == best:
            return f"The {tool} predicted that."
        return f"The {tool} did not predict that: they pointed to {_PLACES[predicted]}."
