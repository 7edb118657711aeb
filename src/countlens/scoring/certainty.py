"""How certain a number is, in words, and the one rule by which a difference is called clear."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from countlens.scoring.words import counted

MIN_GROUPS = 6  # With fewer, no paired test can reach 5%.

RULE = (
    f"A difference is called clear only if it rests on at least {MIN_GROUPS} groups, its 95% interval excludes zero, "
    "and a paired test gives p < 0.05. Where it is one of several, p is first corrected for their number: by "
    "Holm's method in a table with the column p_holm, and otherwise by multiplying it with that number."
)


@dataclass(frozen=True)
class Interval:
    """A 95% interval. Its ends are NaN where the data give none, as with a single group."""

    low: float
    high: float

    @property
    def exists(self) -> bool:
        return not math.isnan(self.low)

    @property
    def excludes_zero(self) -> bool:
        return self.low * self.high > 0

    def describe(self, digits: int = 0) -> str:
        if not self.exists:
            return "no interval"
        return f"95% interval {self.low:z.{digits}f} to {self.high:z.{digits}f}"


@dataclass(frozen=True)
class Share:
    """A percentage, with its interval and the number of independent groups of images behind it."""

    percent: float
    interval: Interval
    groups: int

    def describe(self) -> str:
        """For example, "34% (95% interval 24 to 47; 30 groups)"."""
        return f"{self.percent:.0f}% ({self.interval.describe()}; {counted(self.groups, 'group')})"

    def briefly(self) -> str:
        """For a headline, whose details say what the brackets are. For example, "34% (24 to 47)"."""
        if not self.interval.exists:
            return f"{self.percent:.0f}%"
        return f"{self.percent:.0f}% ({self.interval.low:.0f} to {self.interval.high:.0f})"


@dataclass(frozen=True)
class Change:
    """A paired difference, with all that RULE needs to judge it."""

    value: float
    interval: Interval
    p_value: float
    groups: float
    among: int = 1  # Of how many differences it is one. The more there are, the likelier one looks clear by luck.

    def with_p_value(self, p_value: float) -> "Change":
        return replace(self, p_value=p_value)

    @property
    def has_enough_groups(self) -> bool:
        return self.groups >= MIN_GROUPS

    @property
    def is_clear(self) -> bool:
        return self.has_enough_groups and self.interval.excludes_zero and self.among * self.p_value < 0.05

    @property
    def is_clear_gain(self) -> bool:
        return self.is_clear and self.value > 0

    @property
    def is_clear_loss(self) -> bool:
        return self.is_clear and self.value < 0

    @property
    def clarity(self) -> str:
        return "clear" if self.is_clear else "not clear"

    def describe(self) -> str:
        """In percentage points. For example, "+21 points (95% interval 12 to 30; 20 groups; clear)"."""
        points = f"{self.value:+z.0f} points"
        groups = counted(self.groups, "group")
        if not self.has_enough_groups:
            # The interval is left out, since with so few groups it can exclude zero where no test could.
            return f"{points} (from {groups}, too few to tell from chance)"
        return f"{points} ({self.interval.describe()}; {groups}; {self.clarity})"


def is_clear(row: Mapping[str, float]) -> bool:
    """RULE, for a row of any table that has the columns `groups`, `ci_low`, `ci_high` and `p_value`.

    Where the table has `p_holm`, that decides.
    """
    interval = Interval(row["ci_low"], row["ci_high"])
    return Change(math.nan, interval, row.get("p_holm", row["p_value"]), row["groups"]).is_clear


def holm(p_values: Iterable[float]) -> list[float]:
    """The p-values of one family of tests, corrected for their number by Holm's method.

    NaN stands for a test that could not be made. It stays NaN, and is not counted.
    """
    corrected = list(p_values)
    tested = [position for position, p_value in enumerate(corrected) if not math.isnan(p_value)]
    highest = 0.0
    for rank, position in enumerate(sorted(tested, key=corrected.__getitem__)):
        # The smallest is multiplied by the number of tests, the next by one less, and none falls below an earlier one.
        highest = max(highest, (len(tested) - rank) * corrected[position])
        corrected[position] = min(highest, 1.0)
    return corrected


def groups_needed(n_tests: int) -> int:
    """The fewest groups with which one of so many paired tests can be clear. The least p of G groups is 2 / 2^G."""
    return max(math.floor(math.log2(2 * n_tests / 0.05)) + 1, MIN_GROUPS)
