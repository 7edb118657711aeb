"""A row of contrasts.csv, and its sentences."""

from collections.abc import Iterator

from countlens.analyses.contrasts.scenes import OVERLAP
from countlens.analyses.contrasts.specs import SEPARATOR
from countlens.analyses.findings import listed
from countlens.scoring.certainty import Change, Interval
from countlens.scoring.words import TableRow, counted, when_asked

_MOST_FACTORS = 10


class Contrast(TableRow):
    """A `condition` minus its `reference`, for one model in one way of asking."""

    model: str
    dataset: str
    prompt: str
    condition: str
    reference: str
    differs: str = ""
    paired: bool
    n: int
    reference_n: int
    unread: int
    reference_unread: int
    groups: int
    accuracy: float
    reference_accuracy: float
    difference: float
    ci_low: float
    ci_high: float
    p_holm: float
    error: float
    reference_error: float
    error_difference: float
    error_low: float
    error_high: float
    error_p_holm: float

    @property
    def is_of_photos(self) -> bool:
        return self.condition != self.dataset

    @property
    def datasets(self) -> tuple[str, ...]:
        return (self.dataset,) if self.is_of_photos else (self.dataset, self.reference)

    @property
    def factors(self) -> list[str]:
        return self.differs.split(SEPARATOR) if self.differs else []

    @property
    def has_one_cause(self) -> bool:
        """Whether a difference can be put down to one factor. Photos may always differ in more than is on record."""
        return self.paired and len(self.factors) == 1 and not self.is_of_photos

    @property
    def in_accuracy(self) -> Change:
        return Change(self.difference, Interval(self.ci_low, self.ci_high), self.p_holm, self.groups)

    @property
    def in_error(self) -> Change:
        return Change(self.error_difference, Interval(self.error_low, self.error_high), self.error_p_holm, self.groups)

    @property
    def name(self) -> str:
        """Such as "noisy against baseline", or "park, light = night against day"."""
        if not self.is_of_photos:
            return f"{self.condition} against {self.reference}"
        _, _, reference_value = self.reference.partition(" = ")
        return f"{self.dataset}, {self.condition} against {reference_value}"

    def accuracies(self) -> str:
        """Follows the model's name."""
        return f"is right in {self._on_both_sides(f'{self.accuracy:.0f}%', f'{self.reference_accuracy:.0f}%')}"

    def errors(self) -> str:
        """Follows the model's name."""
        return f"is off by {self._on_both_sides(f'{self.error:.2f} objects', f'{self.reference_error:.2f}')}"

    def headline(self) -> str:
        return f"It {self.accuracies()}: {self.in_accuracy.describe()}. {self.what_differs()}"

    def what_differs(self) -> str:
        factors = listed([f"the {factor}" for factor in self.factors] or ["nothing"], _MOST_FACTORS)
        if self.has_one_cause:
            return f"The two are paired by layout, and differ only in {factors}."
        if self.is_of_photos and self.paired:
            return f"The two are paired by group. They differ in {factors}, and maybe in more than is on record."
        if self.is_of_photos:
            return f"The two are not paired: they differ in {factors}, so the {self.factors[0]} need not be the cause."
        pairing = "are paired by layout" if self.paired else "are not paired"
        doubt = ", so no one of these can be named as the cause" if len(self.factors) > 1 else ""
        return f"The two {pairing}, and differ in {factors}{doubt}."

    def details(self) -> Iterator[str]:
        error = self.in_error
        certainty = f"{error.interval.describe(2)}; {error.clarity}"
        if not error.has_enough_groups:
            certainty = "too few groups"
        elif not error.interval.exists:
            certainty = "the same in every group, so there is no interval"
        yield (
            f"Its capped error is {self.error:.2f} against {self.reference_error:.2f}: {error.value:+z.2f} "
            f"({certainty}). That rests on {counted(self.n, 'answer')} against {self.reference_n}."
        )
        if self.unread or self.reference_unread:
            yield f"Of these, {self.unread} against {self.reference_unread} could not be read, and count as wrong."
        if OVERLAP in self.factors and not self.is_of_photos:
            yield "To overlap, every second object moves onto the one before it, so the two also stand closer."

    def _on_both_sides(self, value: str, reference_value: str) -> str:
        if self.is_of_photos:
            sides = f"{value} on {self.dataset} with {self.condition}, and {reference_value} with {self.reference}"
        else:
            sides = f"{value} on {self.condition}, and {reference_value} on {self.reference}"
        return f"{sides}, {when_asked(self.prompt)}"
