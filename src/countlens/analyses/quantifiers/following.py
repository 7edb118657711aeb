"""Whether a model's quantifiers follow people's ratings, or the count: the rows of quantifier_overall.csv, judged."""

import math
from collections.abc import Sequence
from typing import Self

from countlens.analyses.quantifiers.vocabulary import MAIN_SCORES, PEOPLE, SCENES
from countlens.scoring.certainty import Change, Interval
from countlens.scoring.words import TableRow


class Following(TableRow):
    """A row of quantifier_overall.csv."""

    model: str
    dataset: str
    score: str
    against: str
    n: int
    groups: int
    spearman: float
    ci_low: float
    ci_high: float
    p_value: float
    blank: float | None = None
    ceiling: float | None = None
    count_only: float | None = None
    over_count: float
    over_count_low: float
    over_count_high: float
    over_count_p: float
    photos: int | None = None
    missing_photos: int = 0
    among: int = 1  # No column: see `as_one_family`

    @classmethod
    def as_one_family(cls, rows: Sequence[Self]) -> list[Self]:
        """The rows of one dataset, each of which is then judged as one among all that have a correlation."""
        n_tested = sum(row.is_defined for row in rows)
        return [row.model_copy(update={"among": n_tested}) for row in rows]

    @property
    def is_defined(self) -> bool:
        return not math.isnan(self.spearman)

    @property
    def correlation(self) -> Change:
        """As a difference from zero."""
        return Change(self.spearman, Interval(self.ci_low, self.ci_high), self.p_value, self.groups, self.among)

    @property
    def follows(self) -> bool:
        return self.correlation.is_clear_gain

    @property
    def lead(self) -> Change:
        """Over the count alone."""
        interval = Interval(self.over_count_low, self.over_count_high)
        return Change(self.over_count, interval, self.over_count_p, self.groups, self.among)

    @property
    def blank_does_as_well(self) -> bool:
        return self.blank is not None and self.blank >= self.spearman

    @property
    def way(self) -> str:
        return MAIN_SCORES[self.score]

    @property
    def target(self) -> str:
        return "people's ratings" if self.against == PEOPLE else "the count"

    @property
    def place(self) -> str:
        """For example, "48 of the 1,089 rated photos"."""
        if self.photos is None:
            return "the drawn scenes" if self.dataset == SCENES else self.dataset
        if self.missing_photos:
            return f"{self.photos:,} of the {self.photos + self.missing_photos:,} rated photos"
        return f"the {self.photos:,} rated photos"

    @property
    def datasets(self) -> tuple[str, ...]:
        """Those whose lost images must be told beside a sentence. For the rated photos, `place` has told them."""
        return (self.dataset,) if self.photos is None else ()

    def beside_controls(self) -> str:
        """A clause to follow the correlation. It is empty on images that people haven't rated."""
        if self.count_only is None:
            return ""
        ceiling = "" if self.ceiling is None else f" and people's ceiling is {self.ceiling:.2f}"
        return f", where the count alone gives {self.count_only:z.2f}{ceiling}"

    def against_count_alone(self) -> str:
        if self.lead.is_clear_gain:
            return "clearly more than the count alone"
        if self.lead.is_clear_loss:
            return "clearly less than the count alone"
        return "not clearly more or less than the count alone"

    def in_full(self) -> str:
        if not self.is_defined:
            return f"Its {self.way} have no correlation: they never vary, or too few could be read."
        correlation = self.correlation
        certainty = f"{correlation.interval.describe(2)}; {self.n:,} images; {correlation.clarity}"
        text = f"Its {self.way}: {self.spearman:z.2f} ({certainty}){self.beside_controls()}."
        if self.count_only is not None:
            text += f" That is {self.against_count_alone()}."
        if self.blank:
            text += f" A blank image, with which only the noun is known, gives {self.blank:z.2f}."
        return text


def best_of(rows: Sequence[Following]) -> Following:
    """The highest of the clear correlations, or else of all. At least one of the rows must be defined."""
    return max((row for row in rows if row.is_defined), key=lambda row: (row.follows, row.spearman))
