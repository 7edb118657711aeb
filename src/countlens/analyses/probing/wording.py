"""A row of probe_summary.csv, and its sentences."""

import math
from collections.abc import Iterator

from countlens.scoring.certainty import Change, Interval, Share
from countlens.scoring.words import TableRow, counted

_PLACES = {
    "Enc": "the vision encoder's output",
    "V_mean": "the mean of the image tokens",
    "V_last": "the last image token",
    "H_mean": "the mean of all tokens",
    "H_last": "the prompt's last token",
    "Answer": "the answer position",
}
_HELD_OUT = {"object": "layouts and objects", "layout": "layouts"}


class BestProbeRow(TableRow):
    """The probe that reads the count best, beside the model's own answers."""

    dataset: str
    representation: str
    layer: int
    split: str
    counts: int  # How many different counts the dataset has
    chance: float  # The accuracy of always naming the commonest count
    groups: int
    peak: float  # The accuracy of the best probe, which includes its luck
    accuracy: float  # With the probe chosen on the other half of the groups
    ci_low: float
    ci_high: float
    answers: float = math.nan  # The accuracy of the model's own answers
    said: float  # The same once each is moved to the nearest count that occurs
    lead: float
    lead_low: float
    lead_high: float
    lead_p_value: float

    @property
    def right(self) -> Share:
        return Share(self.accuracy, Interval(self.ci_low, self.ci_high), self.groups)

    @property
    def lead_over_answers(self) -> Change:
        return Change(self.lead, Interval(self.lead_low, self.lead_high), self.lead_p_value, self.groups)

    @property
    def beats_chance(self) -> bool:
        return self.ci_low > self.chance

    def headline(self, way: str) -> str:
        """It names no layer, since the best of many is seldom better than the next by more than luck.

        `way` says how the model was asked, where it was asked in several.
        """
        if not self.beats_chance:
            return (
                f"These data don't show that the count can be read from its layers: a probe on them gets "
                f"{self.right.briefly()}, and a guess {self.chance:.0f}%."
            )
        clearly = "clearly" if self.lead_over_answers.is_clear_gain else "not clearly"
        return (
            f"A probe reads the count from its layers in {self.right.briefly()}, which is {clearly} more "
            f"than the {self.said:.0f}% of its own answers{way}."
        )

    def details(self) -> Iterator[str]:
        yield self._choice()
        yield self._lead()

    def _choice(self) -> str:
        place = _PLACES[self.representation]
        if self.layer > 0:
            place += f" in layer {self.layer}"
        groups = counted(self.groups, "group")
        basis = f"Its 95% interval rests on {groups}" if self.right.interval.exists else f"It rests on {groups}"
        return (
            f"On {self.dataset} images with unseen {_HELD_OUT[self.split]}, the highest score of a linear probe is "
            f"{self.peak:.0f}%, at {place}. The best of many probes is also lucky, so other places may be as good, and "
            f"the {self.accuracy:.0f}% are of the probe chosen on one half of the groups and scored on the other. "
            f"{basis}."
        )

    def _lead(self) -> str:
        text = (
            f"Held to the same {self.counts} counts, the model's own answers get {self.said:.0f}%, so the probe's "
            f"lead is {self.lead_over_answers.describe()}."
        )
        if self.beats_chance and self.lead_over_answers.is_clear_gain:
            text += " So more can be decoded than it says, which doesn't show that it uses that information."
        return text
