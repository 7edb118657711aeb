"""Rows of accuracy.csv, errors.csv and model_comparisons.csv, and their sentences."""

import math
from collections.abc import Iterator, Sequence

from countlens.scoring.certainty import MIN_GROUPS, Change, Interval, Share
from countlens.scoring.words import WORDED_WAYS, TableRow, counted, when_asked


class Run(TableRow):
    """A row of accuracy.csv: a model's answers to one kind of question about one dataset."""

    model: str
    dataset: str
    prompt: str
    n: int
    groups: int
    accuracy: float
    ci_low: float
    ci_high: float
    unparsed: float  # Percent
    chance: float = math.nan  # Not known yet for the early line
    splits: str = ""  # Which of a set of photos it covers, in words

    @property
    def right(self) -> Share:
        return Share(self.accuracy, Interval(self.ci_low, self.ci_high), self.groups)

    @property
    def is_readable(self) -> bool:
        return self.unparsed < 100

    def early_line(self) -> str:
        result = self.right.describe() if self.is_readable else "no answer could be read"
        return f"{self.model} on {self.dataset}, {self.prompt} questions: {result}"


class Accuracy:
    """How often a model is right on one dataset, from its runs there."""

    def __init__(self, runs: Sequence[Run], where: str, errors: Sequence["Errors"]) -> None:
        self._errors = errors
        self.runs = sorted(runs, key=lambda run: run.prompt not in WORDED_WAYS)  # A user's own ways come last.
        self._readable = [run for run in self.runs if run.is_readable]
        self._where = where

    def headline(self) -> str:
        if not self._readable:
            return f"None of its answers about {self._where} could be read."
        shares = ", and ".join(self._share(run) for run in self._readable)
        first = self._readable[0]
        text = f"On {self._where}, it counts right in {shares}. {guess(first, self._errors)}."
        if first.groups < MIN_GROUPS:
            text += (
                f" It takes {MIN_GROUPS} groups of images to show any difference clearly, "
                f"and this test has only {first.groups}."
            )
        return text

    def detail(self, run: Run) -> str:
        """What the headline leaves unsaid about one of the runs."""
        questions = counted(run.n, f"{run.prompt} question")
        if not run.is_readable:
            return f"None of its answers to the {questions} could be read, so nothing is known of how it counts there."
        groups = counted(run.groups, "group")
        if run.right.interval.exists:
            text = f"The 95% interval for the {questions} rests on {groups}."
        else:
            text = f"There is no interval for the {questions}, in {groups}."
        chance = f"{run.chance:.0f}%"
        if chance != f"{self._readable[0].chance:.0f}%":  # The headline has that one.
            text += f" {guess(run, self._errors)} of these."
        return text

    def _share(self, run: Run) -> str:
        if len(self.runs) == 1:
            return run.right.briefly()
        return f"{run.right.briefly()} {when_asked(run.prompt)}"


class Errors(TableRow):
    """A row of errors.csv: how far off a run's answers are, beside always answering the commonest count."""

    model: str
    dataset: str
    prompt: str
    unread: int
    runaway: int
    error: float  # NaN where every answer is unread or a runaway
    error_low: float
    error_high: float
    bias: float
    bias_low: float
    bias_high: float
    median_error: float
    relative_error: float
    commonest: float
    commonest_accuracy: float
    commonest_error: float
    capped_error: float = math.nan

    @property
    def left_out(self) -> int:
        """How many answers `error` and `bias` don't cover."""
        return self.unread + self.runaway

    def sentences(self) -> Iterator[str]:
        if not math.isnan(self.error):
            yield self._means()
            yield self._typical_error()
        yield self._constant_answer()

    def _means(self) -> str:
        error = Interval(self.error_low, self.error_high).describe(2)
        bias = Interval(self.bias_low, self.bias_high).describe(2)
        text = f"Mean absolute error {self.error:.2f} ({error}), and bias {self.bias:+z.2f} ({bias})"
        if self.left_out:
            text += f", without {self.left_out} unread or runaway answers"
        return f"{text}."

    def _typical_error(self) -> str:
        relative = f"On average an answer is off by {self.relative_error:.0f}% of the true count."
        if math.isnan(self.median_error):
            return relative
        return f"Median error {self.median_error:g}. {relative}"

    def _constant_answer(self) -> str:
        text = (
            f"Always answering {self.commonest:.0f}, the commonest count, would get {self.commonest_accuracy:.0f}% "
            f"right, with a mean absolute error of {self.commonest_error:.2f}"
        )
        if not math.isnan(self.error):
            text += f" against the model's {self.error:.2f}"
        return f"{text}."


def errors_of(run: Run, errors: Sequence[Errors]) -> Errors | None:
    for row in errors:
        if (row.model, row.dataset, row.prompt) == (run.model, run.dataset, run.prompt):
            return row
    return None


def guess(run: Run, errors: Sequence[Errors]) -> str:
    """Says which guess a run's `chance` stands for, as in "Always answering 120 would get 25%"."""
    own = errors_of(run, errors)
    if own is None:
        return f"A guess gets {run.chance:.0f}%"
    is_constant = math.isclose(run.chance, own.commonest_accuracy, abs_tol=0.01)
    if is_constant:
        return f"Always answering {own.commonest:.0f} would get {run.chance:.0f}%"
    return f"A random pick among the options would get {run.chance:.0f}%"


class Comparison(TableRow):
    """A row of model_comparisons.csv: `model` minus `other`, on the questions that both were asked."""

    model: str
    other: str
    dataset: str
    prompt: str
    n: int
    groups: int
    only_model: int
    only_other: int
    difference: float
    ci_low: float
    ci_high: float
    p_holm: float
    error_difference: float
    error_low: float
    error_high: float
    error_p_holm: float

    @property
    def in_accuracy(self) -> Change:
        return Change(self.difference, Interval(self.ci_low, self.ci_high), self.p_holm, self.groups)

    @property
    def in_error(self) -> Change:
        """In the capped error, so below zero `model` is the better one."""
        interval = Interval(self.error_low, self.error_high)
        return Change(self.error_difference, interval, self.error_p_holm, self.groups)

    @property
    def less_accurate(self) -> str | None:
        """The model that is clearly right less often, if one is."""
        if not self.in_accuracy.is_clear:
            return None
        return self.other if self.difference > 0 else self.model

    @property
    def further_off(self) -> str | None:
        """The model whose capped error is clearly larger, if one's is."""
        if not self.in_error.is_clear:
            return None
        return self.other if self.error_difference < 0 else self.model

    def sentence(self) -> str:
        error = self.in_error
        certainty = f"{error.interval.describe(2)}; {error.clarity}" if error.has_enough_groups else "likewise"
        return (
            f"{self.model} minus {self.other} on {self.dataset}, on the same {self.prompt} questions: accuracy "
            f"{self.in_accuracy.describe()}, and capped error {error.value:+z.2f} ({certainty}). Only the first is "
            f"right on {self.only_model} of {self.n} questions, and only the second on {self.only_other}."
        )
