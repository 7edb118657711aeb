"""The short answer to what disturbs a model, from comparisons.csv."""

from collections.abc import Sequence

from countlens.analyses.findings import Chart, Mark, ShortAnswer, listed
from countlens.scoring.certainty import Change, Interval, groups_needed
from countlens.scoring.words import TableRow

_QUESTION = "What disturbs it?"
_MOST_MARKS = 12

# For a comparison "first - second", what does harm if the first is lower, and what does if the second is
_HARMS = {
    "open - closed": ("leaving out the options", "listing the options"),
    "distractors - baseline": ("adding distractors", "taking the distractors away"),
    "clustered - scattered": ("clustering the objects", "scattering the objects"),
}


class Contrast(TableRow):
    """A row of comparisons.csv: a model's accuracy in one condition minus that in another."""

    model: str
    comparison: str
    level: str
    groups: int
    first: float
    second: float
    difference: float
    ci_low: float
    ci_high: float
    p_holm: float

    @property
    def interval(self) -> Interval:
        return Interval(self.ci_low, self.ci_high)

    @property
    def harm(self) -> str:
        if_first_is_lower, if_second_is_lower = _HARMS[self.comparison]
        return if_first_is_lower if self.difference < 0 else if_second_is_lower

    @property
    def is_clear(self) -> bool:
        return Change(self.difference, self.interval, self.p_holm, self.groups).is_clear


def what_disturbs(contrasts: Sequence[Contrast]) -> ShortAnswer:
    """It picks among the comparisons of whole conditions, whose p-values are corrected for their number."""
    whole = [row for row in contrasts if row.level == "all" and row.comparison in _HARMS]
    clear = sorted((row for row in whole if row.is_clear), key=lambda row: -abs(row.difference))
    needed = groups_needed(max(len(contrasts), 1))
    if not whole:
        answer = "This study can't tell, since it has no two conditions that share their scenes."
        addition = "`distractors` beside `baseline` in `datasets` would show one effect."
    elif clear:
        largest = clear[0]
        high, low = sorted([largest.first, largest.second], reverse=True)
        answer = f"The largest clear effect is of {largest.harm}: {largest.model} falls from {high:.0f}% to {low:.0f}%."
        others = list(dict.fromkeys(row.harm for row in clear if row.harm != largest.harm))
        addition = f"There is also clear harm from {listed(others)}." if others else ""
    elif (groups := max(row.groups for row in whole)) < needed:
        answer = f"This study can't tell: a clear effect takes {needed} groups of images here, and it has {groups}."
        addition = "Raise `chains` under `stimuli` for more."
    else:
        answer = "No effect is clear, once the number of comparisons is allowed for."
        addition = "More scenes could show smaller effects."
    largest_first = sorted(whole, key=lambda row: -abs(row.difference))[:_MOST_MARKS]
    marks = [_mark(row) for row in largest_first]
    chart = Chart("Difference in accuracy, in points", marks, "", limits=None, reference="no effect") if marks else None
    return ShortAnswer(_QUESTION, answer, addition, chart, section=_QUESTION, at_top=False)


def _mark(row: Contrast) -> Mark:
    label = f"{row.model}: {row.comparison.replace(' - ', ' minus ')}"
    return Mark(label, row.difference, row.interval, row.model, reference=0)
