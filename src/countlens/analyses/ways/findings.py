"""What the ways of asking change, and what they cost, in words."""

import math
from collections.abc import Iterator, Sequence

from countlens.analyses.findings import Chart, Finding, Findings, Mark, ShortAnswer, listed
from countlens.analyses.ways.plan import QUESTION
from countlens.analyses.ways.rows import Pair, Points, Way
from countlens.inference.specs import CLOSED
from countlens.inference.ways import POINT_THEN_COUNT, TILES, added_entries
from countlens.scoring.certainty import MIN_GROUPS, Interval
from countlens.scoring.words import counted

_MOST_MARKS = 12
_MOSTLY = 50  # Percent


class WaysFindings(Findings):
    def of(self, model: str) -> Iterator[Finding]:
        ways, pairs = self.rows("ways", Way, model), self.rows("way_comparisons", Pair, model)
        for dataset in dict.fromkeys(way.dataset for way in ways):
            own_pairs = [pair for pair in pairs if pair.dataset == dataset]
            details = [_accuracy_and_cost(way) for way in ways if way.dataset == dataset]
            details += map(_differences, own_pairs)
            if fair_pairs := self._fair(own_pairs):
                headline = f"On {dataset}, {_conclusion(fair_pairs)}."
            else:
                headline = f"On {dataset}, no two ways of asking can be compared fairly."
            yield Finding(headline, tuple(details), datasets=(dataset,))
        for points in self.rows("way_points", Points, model):
            yield Finding(_points_counted(points), (_points_placed(points),), datasets=(points.dataset,))

    def answers(self) -> Iterator[ShortAnswer]:
        pairs = self._fair(self.rows("way_comparisons", Pair))
        if not pairs:
            return
        pairs = self._mostly_read(pairs) or pairs
        shown = max(pairs, key=lambda pair: (pair.clear, pair.error_clear, abs(pair.difference)))
        ways = [way for way in self.rows("ways", Way, shown.model) if way.dataset == shown.dataset]
        where = f"{shown.model} on {shown.dataset}"
        if shown.clear:
            answer = f"Yes: a clear difference is for {where}, where {shown.ranked()}."
            addition = _costs([way for way in ways if way.prompt in (shown.prompt, shown.other)])
        elif shown.error_clear:
            answer = f"Not clearly in accuracy, but for {where}, {shown.ranked_by_error()}."
            addition = _costs([way for way in ways if way.prompt in (shown.prompt, shown.other)])
        else:
            answer = f"This study can't tell: {_no_difference(pairs)}."
            addition = "More groups of images, or fewer ways to compare, could show smaller differences."
        if unread := [way for way in ways if way.prompt in (shown.prompt, shown.other) and way.unread > _MOSTLY]:
            addition = f"In the way {unread[0].prompt}, {unread[0].unread:.0f}% of its answers can't be counted."
        marks = [Mark(way.prompt, way.accuracy, way.share.interval, way.model) for way in ways[:_MOST_MARKS]]
        chart = Chart(f"Right answers of {where}", marks)
        yield ShortAnswer(QUESTION, answer, addition, chart, datasets=(shown.dataset,))

    def warnings(self) -> Iterator[str]:
        yield from self._sparse_options()
        yield from self._only_the_name()

    def _only_the_name(self) -> Iterator[str]:
        """An entry with its own prompt takes nothing from the shipped way whose name it has."""
        own = {name: keys for name, keys in added_entries(self.plan.config.asking).items() if keys.prompt is not None}
        if TILES in own and own[TILES].tiles is None:
            yield (
                f"asking.{TILES} has its own prompt, so it is asked only about whole images. Add `tiles: true` to ask "
                "about tiles too, or `tiles: false` to keep it so."
            )
        if POINT_THEN_COUNT in own and own[POINT_THEN_COUNT].read is None:
            yield (
                f"asking.{POINT_THEN_COUNT} has its own prompt, so the number that a reply states is its count. Add "
                "`read: points` to count its points instead, or `read: number` to keep it so."
            )

    def _sparse_options(self) -> Iterator[str]:
        """This is said also in a study that has no way under `asking`."""
        if "accuracy" not in self.tables:
            return
        runs = self.tables["accuracy"]
        closed = runs[runs["prompt"] == CLOSED]
        writers = [model for model in self.plan.models if self.plan.kind(model).writes]
        asked = set(closed.loc[closed["model"].isin(writers), "dataset"])
        sparse = [name for name in self.plan.datasets if name in asked and self.plan.has_sparse_options(name)]
        if sparse:
            options = ", ".join(map(str, self.plan.count_options(sparse[0])))
            yield (
                f"The closed question about {listed(sparse)} lists options with gaps between them ({options} for "
                f"{sparse[0]}), so a rough estimate can pick the right one. Its accuracy overstates exact counting. "
                "To ask with no options instead, set `asking: {closed: false}`."
            )

    def _fair(self, pairs: Sequence[Pair]) -> list[Pair]:
        """Without those in which sparse options give one side the answer away."""
        return [pair for pair in pairs if not self._is_given_away(pair)]

    def _mostly_read(self, pairs: Sequence[Pair]) -> list[Pair]:
        """A way that the model doesn't follow loses by the most, and would hide the differences among the others."""
        unread = {(way.model, way.dataset, way.prompt) for way in self.rows("ways", Way) if way.unread > _MOSTLY}
        followed = []
        for pair in pairs:
            sides = {(pair.model, pair.dataset, pair.prompt), (pair.model, pair.dataset, pair.other)}
            if not sides & unread:
                followed.append(pair)
        return followed

    def _is_given_away(self, pair: Pair) -> bool:
        if not self.plan.has_sparse_options(pair.dataset):
            return False
        asking = self.plan.inference(pair.model, pair.dataset)
        return asking.way(pair.prompt).lists_options or asking.way(pair.other).lists_options


def _conclusion(pairs: Sequence[Pair]) -> str:
    """A clause about one model's pairs on one dataset."""
    if clear := [pair for pair in pairs if pair.clear]:
        largest = max(clear, key=lambda pair: abs(pair.difference))
        if len(clear) == 1:
            return f"{largest.ranked()}, which is a clear difference"
        return f"{largest.ranked()}, the largest of {len(clear)} clear differences between ways of asking"
    if clear := [pair for pair in pairs if pair.error_clear]:
        largest = max(clear, key=lambda pair: abs(pair.error_difference))
        return f"no way of asking is clearly right more often than another, but {largest.ranked_by_error()}"
    return _no_difference(pairs)


def _no_difference(pairs: Sequence[Pair]) -> str:
    groups = max(pair.groups for pair in pairs)
    if groups < MIN_GROUPS:
        return f"a clear difference between ways of asking takes {MIN_GROUPS} groups of images, and there are {groups}"
    return "no two ways of asking differ clearly, once the number of comparisons is allowed for"


def _costs(ways: Sequence[Way]) -> str:
    """Empty unless the tokens of all are known."""
    if any(math.isnan(way.completion_tokens) for way in ways):
        return ""
    return f"An answer takes {', against '.join(f'{way.cost} in the way {way.prompt}' for way in ways)}."


def _accuracy_and_cost(way: Way) -> str:
    text = f"In the way {way.prompt} it is right in {way.share.describe()}."
    if way.cost:
        text += f" An answer takes {way.cost}."
    if math.isnan(way.completion_tokens):
        text += " The tokens that it wrote were not recorded."
    if way.unread:
        text += f" Of its answers, {way.unread:.3g}% give no count, and so are wrong."
    if way.cut_off > 0:
        text += f" The token limit ended {way.cut_off:.3g}%."
    return text


def _differences(pair: Pair) -> str:
    text = f"The way {pair.prompt} minus {pair.other}: {pair.change.describe()}"
    if not pair.change.has_enough_groups:
        return f"{text}."
    interval = Interval(pair.error_low, pair.error_high).describe(2)
    clarity = "clear" if pair.error_clear else "not clear"
    return f"{text}, and {pair.error_difference:+z.2f} objects of capped error ({interval}; {clarity})."


def _points_counted(row: Points) -> str:
    text = f"On {row.dataset}, in the way {row.prompt}, "
    if row.counted:
        text += f"the number of its points is right in {row.points_right:.0f}% of its replies."
    else:
        text += "no reply has a list of points that could be counted."
    if row.stated:
        text += f" The number that it states is right in {row.stated_right:.0f}%."
    if row.broke_off:
        text += f" The token limit cut {row.broke_off:.3g}% off within their list, so they count as wrong."
    return text


def _points_placed(row: Points) -> str:
    if row.why_unscored:
        return f"The places of its points are not scored, since {row.why_unscored}."
    text = f"In {counted(row.n_placed, 'answer')}, {row.precision:.0f}% of its points lie on an object of their own"
    if math.isnan(row.recall):
        return f"{text}."
    return f"{text}, and {row.recall:.0f}% of the objects have a point (F1 {row.f1:.0f}%)."


FINDINGS = WaysFindings
