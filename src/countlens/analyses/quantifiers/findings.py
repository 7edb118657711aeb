"""How a model uses quantifiers, in words."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

from countlens.analyses.findings import Finding, Findings, ShortAnswer, listed
from countlens.analyses.quantifiers.following import Following
from countlens.analyses.quantifiers.short_answer import short_answer
from countlens.analyses.quantifiers.specs import VAQUUM
from countlens.analyses.quantifiers.vocabulary import SCENES
from countlens.scoring.certainty import Interval
from countlens.scoring.image_wording import Dependence, too_little_data
from countlens.scoring.words import TableRow

_MANY_UNREAD = 5  # Percent
_SCORE = "logprob_normalised"
_WHAT_IS_CORRELATED = (
    "Each number is a rank correlation over the images, averaged over the five quantifiers. To follow the count, "
    "“many” and “a lot of” must rise with it and the other three must fall."
)


class Correlation(TableRow):
    """A row of quantifier_alignment.csv, which has a `level`, or of quantifier_number_or_area.csv."""

    dataset: str
    score: str
    quantifier: str
    level: str = ""
    predictor: str = ""
    spearman: float
    ci_low: float
    ci_high: float

    def describe(self) -> str:
        if math.isnan(self.spearman):
            return "undefined"
        return f"{self.spearman:z.2f} ({Interval(self.ci_low, self.ci_high).describe(2)})"


class Answers(TableRow):
    """A row of quantifier_answers.csv."""

    model: str
    dataset: str
    method: str
    unparsed: float  # Percent
    cut_off: float | None = None  # Percent, or None where the answers don't record it

    def warning(self) -> str:
        cut_off = "" if self.cut_off is None else f", and {self.cut_off:.0f}% were cut off"
        return (
            f"Of the {self.method} answers by {self.model} on {self.dataset}, {self.unparsed:.0f}% could not be read "
            f"and are left out{cut_off}. See `quantifiers.max_new_tokens` and `quantifiers.prompts`."
        )


class OwnCounts(Dependence):
    """A row of quantifier_image_dependence.csv."""

    prompt: str = "open"

    def sentences(self) -> str:
        return (
            f"When it is asked for the count on {self.dataset}, {self.finding()}. "
            "So its use of quantifiers there may not rest on the image."
        )


class QuantifierFindings(Findings):
    def of(self, model: str) -> Iterator[Finding]:
        yield from self._image_dependence(model)
        yield from self._following(model)
        yield from self._correlations(model)

    def answers(self) -> Iterator[ShortAnswer]:
        """On the rated photos if the study has them, or else on the scenes, or else on its first photos."""
        by_dataset = self._overall()
        if not by_dataset:
            return
        dataset = next(name for name in (VAQUUM, SCENES, *by_dataset) if name in by_dataset)
        runs = self.rows("quantifier_image_dependence", OwnCounts)
        ignoring_image = {run.model for run in runs if run.dataset == dataset and run.read and run.ignores_image}
        yield short_answer(by_dataset[dataset], ignoring_image)

    def _overall(self) -> dict[str, list[Following]]:
        """All models' rows, by dataset."""
        by_dataset = defaultdict(list)
        for row in self.rows("quantifier_overall", Following):
            by_dataset[row.dataset].append(row)
        return {dataset: Following.as_one_family(rows) for dataset, rows in by_dataset.items()}

    def _following(self, model: str) -> Iterator[Finding]:
        for of_dataset in self._overall().values():
            rows = [row for row in of_dataset if row.model == model]
            if rows:
                details = (_WHAT_IS_CORRELATED, *(row.in_full() for row in rows))
                yield Finding(_which_ways_follow(rows), details, datasets=rows[0].datasets)

    def _image_dependence(self, model: str) -> Iterator[Finding]:
        """It opens the verdict of a model that takes no counting study, which has a control of its own."""
        runs = [run for run in self.rows("quantifier_image_dependence", OwnCounts, model) if run.read]
        is_only_control = model not in self.plan.models
        for run in runs:
            if run.ignores_image:
                yield Finding(run.sentences(), (run.evidence(),), is_only_control, (run.dataset,))
        if is_only_control and (sentence := too_little_data(runs)):
            yield Finding(sentence, in_verdict=False)

    def _correlations(self, model: str) -> Iterator[Finding]:
        """Against people's ratings where the model saw rated images, and otherwise against the count."""
        with_people = [row for row in self.rows("quantifier_alignment", Correlation, model) if row.level == "image"]
        if with_people:
            yield from _few_and_many(with_people, "people's mean ratings", expectation="")
        else:
            rivals = self.rows("quantifier_number_or_area", Correlation, model)
            with_count = [row for row in rivals if row.predictor == "count"]
            expectation = "; the first should be negative and the second positive"
            yield from _few_and_many(with_count, "the count", expectation)

    def warnings(self) -> Iterator[str]:
        for answers in self.rows("quantifier_answers", Answers):
            if answers.unparsed >= _MANY_UNREAD:
                yield answers.warning()


def _which_ways_follow(rows: Sequence[Following]) -> str:
    """From one model's rows on one dataset."""
    place, target = rows[0].place, rows[0].target
    ways = [row.way for row in rows if row.follows]
    if not ways:
        return f"On {place}, there is no clear sign that its quantifiers follow {target} in any way of asking."
    return f"On {place}, its {listed(ways, most=len(ways))} follow {target}."


def _few_and_many(correlations: Sequence[Correlation], against: str, expectation: str) -> Iterator[Finding]:
    """On the first dataset. A model that gives no probabilities, as a served one, has no such finding."""
    scored = [row for row in correlations if row.score == _SCORE]
    if not scored:
        return
    few = next(row for row in scored if row.quantifier == "few")
    many = next(row for row in scored if row.quantifier == "many")
    sentence = (
        f"On {few.dataset}, the rank correlation of its normalised probabilities with {against} is "
        f'{few.describe()} for "few" and {many.describe()} for "many"{expectation}.'
    )
    yield Finding(sentence, in_verdict=False, datasets=(few.dataset,))


FINDINGS = QuantifierFindings
