"""Each label's total over the folder, and the sentences that say what it rests on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile

from countlens.new_photos.hand_counts import HandCounts
from countlens.new_photos.results import CountedPhoto
from countlens.new_photos.sample import LEAST_SAMPLE, candidates
from countlens.scoring.totals import Checked, Total, estimate_total


@dataclass(frozen=True)
class LabelTotal:
    """The photos of the folder, sorted by what is known of them. Each is in exactly one field."""

    label: str
    sample: list[Checked]  # The start of the random order, as far as it was counted by hand without a gap
    picked: list[Checked]  # The other photos that were counted by hand, of those that could be in the sample
    given: list[int]  # The counts by hand of those that could not
    unchecked: list[int]
    learned: list[int]  # Unchecked photos that the model was trained on
    n_left_out: int  # Photos with no count at all

    @classmethod
    def of(cls, label: str, shuffled: Sequence[CountedPhoto], by_hand: HandCounts) -> "LabelTotal":
        true = {name: count for (name, of_label), count in by_hand.counts.items() if of_label == label}
        n_sample = len(list(takewhile(lambda one: one.photo.name in true, candidates(shuffled, label))))
        checked, given, unchecked, learned, n_left_out = [], [], [], [], 0
        for one in shuffled:
            predicted, name = one.counts[label].value, one.photo.name
            if name in true and (predicted is None or one.is_learned):
                given.append(true[name])
            elif predicted is None:
                n_left_out += 1
            elif name in true:
                checked.append(Checked(predicted, true[name]))
            elif one.is_learned:
                learned.append(predicted)
            else:
                unchecked.append(predicted)
        return cls(label, checked[:n_sample], checked[n_sample:], given, unchecked, learned, n_left_out)

    @property
    def n_by_hand(self) -> int:
        return len(self.sample) + len(self.picked) + len(self.given)

    @property
    def n_photos(self) -> int:
        return self.n_by_hand + len(self.unchecked) + len(self.learned)

    @property
    def plain_sum(self) -> int:
        """Of the counts by hand where there are any, and else of the model's."""
        by_hand = sum(photo.true for photo in [*self.sample, *self.picked]) + sum(self.given)
        return by_hand + sum(self.unchecked) + sum(self.learned)

    def corrected(self) -> Total | None:
        """None until the sample is large enough."""
        if len(self.sample) < LEAST_SAMPLE:
            return None
        total = estimate_total(self.sample, self.unchecked, self.picked, self.learned)
        return Total(*(value + sum(self.given) for value in total))

    def sentences(self) -> Iterator[str]:
        if not self.n_photos:
            yield f"{self.label}: no photo has a count."
            return
        yield from self._what_it_rests_on()
        if self.n_left_out:
            yield f"It leaves out {photos(self.n_left_out)} without a count."

    def _what_it_rests_on(self) -> Iterator[str]:
        where = f"in {photos(self.n_photos)}"
        total = self.corrected()
        if self.n_by_hand == self.n_photos:
            yield f"{self.label}: {self.plain_sum:,} {where}, all counted by hand."
        elif total:
            yield f"{self.label}: {total.estimate:,} (95% interval {total.low:,} to {total.high:,}) {where}."
            yield f"The model's bias is estimated from {len(self.sample):,} random photos that were counted by hand."
            if others := self.n_by_hand - len(self.sample):
                yield f"Outside that sample, the total has the counts by hand of {photos(others)}."
            if self.learned:
                yield (
                    f"The model was trained on {photos(len(self.learned))}, whose counts are not corrected. The "
                    "interval allows for as much bias there as on the others."
                )
        else:
            with_hand = f", with the counts by hand of {photos(self.n_by_hand)}" if self.n_by_hand else ""
            yield f"{self.label}: {self.plain_sum:,} {where}, a plain sum{with_hand}."
            yield from self._why_no_interval()

    def _why_no_interval(self) -> Iterator[str]:
        n_candidates = len(self.sample) + len(self.picked) + len(self.unchecked)
        if self.learned and n_candidates < LEAST_SAMPLE:
            yield f"The model was trained on {photos(len(self.learned))}, and too few others are left to show its bias."
        elif self.n_by_hand and n_candidates > LEAST_SAMPLE:
            yield "An interval needs the whole random sample: photos that were picked or skipped would mislead it."


def photos(number: int) -> str:
    return "1 photo" if number == 1 else f"{number:,} photos"
