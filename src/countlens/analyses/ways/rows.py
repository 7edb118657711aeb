"""The rows of the tables, as the figures and the findings put them into words."""

import math

from countlens.scoring.certainty import Change, Interval, Share
from countlens.scoring.words import TableRow, counted


class Way(TableRow):
    """A row of ways.csv."""

    model: str
    dataset: str
    prompt: str
    groups: int
    accuracy: float
    ci_low: float
    ci_high: float
    unread: float
    cut_off: float
    images: float
    completion_tokens: float

    @property
    def share(self) -> Share:
        return Share(self.accuracy, Interval(self.ci_low, self.ci_high), self.groups)

    @property
    def cost(self) -> str:
        """Of one answer, as "12 tokens and 5 images". Empty for one image and an unknown number of tokens."""
        parts = []
        if not math.isnan(self.completion_tokens):
            parts.append(counted(round(self.completion_tokens), "token"))
        if self.images > 1:
            parts.append(counted(self.images, "image"))
        return " and ".join(parts)


class Pair(TableRow):
    """A row of way_comparisons.csv."""

    model: str
    dataset: str
    prompt: str
    other: str
    groups: int
    accuracy: float
    other_accuracy: float
    difference: float
    ci_low: float
    ci_high: float
    p_holm: float
    clear: bool
    error_difference: float
    error_low: float
    error_high: float
    error_clear: bool

    @property
    def change(self) -> Change:
        return Change(self.difference, Interval(self.ci_low, self.ci_high), self.p_holm, self.groups)

    def ranked(self) -> str:
        """For example, "tiles (58% right) beats open (27%)"."""
        ways = [(self.accuracy, self.prompt), (self.other_accuracy, self.other)]
        (low, worse), (high, better) = sorted(ways)
        return f"{better} ({high:.0f}% right) beats {worse} ({low:.0f}%)"

    def ranked_by_error(self) -> str:
        nearer, further = (self.prompt, self.other) if self.error_difference < 0 else (self.other, self.prompt)
        return f"{nearer} comes nearer than {further}, by {abs(self.error_difference):.2g} objects of capped error"


class Points(TableRow):
    """A row of way_points.csv."""

    dataset: str
    prompt: str
    counted: float
    broke_off: float
    points_right: float
    stated: float
    stated_right: float
    n_placed: int
    precision: float
    recall: float
    f1: float
    why_unscored: str = ""
