"""Rows of repair.csv and side_effects.csv, and the sentences that give a repair's gain together with its costs."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from countlens.analyses.findings import asked
from countlens.analyses.repair.methods import MODEL_REPAIRS, REPAIRS, main_test_of
from countlens.inference.specs import OPEN
from countlens.scoring.certainty import MIN_GROUPS, Change, Interval
from countlens.scoring.words import TableRow, counted

ALL_OTHER = "all other prompts"
"""The `prompt` of the row of side_effects.csv that pools all tasks other than counting."""

_ROUNDING_ERROR = 1e-6
_CONTROLS = {"bias": "a mere logit shift", "restricted": "restricting its answers"}
_NO_OTHER_TEST = "It has no other test of counting."
_LEAST_GRAVE_CHANGE = 5  # Percent of the answers to another task


class BeforeAndAfter(TableRow):
    """The columns that both tables have. A repair is known by its training set, its method and its seed."""

    train: str
    method: str
    seed: int
    prompt: str
    n: int
    groups: int
    before: float
    after: float
    gain: float
    ci_low: float = math.nan
    ci_high: float = math.nan
    p_value: float = math.nan

    def change(self, among: int = 1) -> Change:
        """Against the original model, as one `among` so many tests."""
        return Change(self.gain, Interval(self.ci_low, self.ci_high), self.p_value, self.groups, among)

    def is_same_repair(self, other: "BeforeAndAfter") -> bool:
        return (self.train, self.method, self.seed) == (other.train, other.method, other.seed)

    @property
    def movement(self) -> str:
        return f"from {self.before:.0f}% to {self.after:.0f}%"


class Result(BeforeAndAfter):
    """A row of repair.csv: one repair or control on one test set."""

    model: str
    test: str
    after_low: float = math.nan
    after_high: float = math.nan
    before_generated: float
    readouts_disagree: bool

    # Against the better of the original model and a guess, in each class
    guess: float
    reference: float
    lead: float
    lead_low: float
    lead_high: float
    lead_p_value: float
    only_answer: float | None = None
    constant_classes: str = ""
    worse_classes: str = ""

    def lead_over_reference(self, among: int = 1) -> Change:
        return Change(self.lead, Interval(self.lead_low, self.lead_high), self.lead_p_value, self.groups, among)

    def helps(self, among: int = 1) -> bool:
        return self.change(among).is_clear_gain and self.lead_over_reference(among).is_clear_gain

    def has_hollow_gain(self) -> bool:
        """Whether it rises, but not clearly above what needs no repair, where that is more than `before`."""
        has_rival = self.reference > self.before + _ROUNDING_ERROR
        return self.gain > 0 and has_rival and not self.lead_over_reference().is_clear_gain

    def judgement(self, among: int = 1) -> str:
        """Follows "from 24% to 56%, "."""
        if self.helps(among):
            return "a clear gain"
        if self.change(among).is_clear_loss:
            return "a clear loss"
        if self.has_hollow_gain():
            return f"which is {'not clearly' if self.lead > 0 else 'no'} better than {self._rival()}"
        if self.gain == 0:
            return "which is no change"
        undecided = "a change that these data can't tell from chance"
        if not self.change().has_enough_groups:
            return f"{undecided}, since a test needs {MIN_GROUPS} groups and they have {self.groups}"
        if self.helps() or self.change().is_clear_loss:
            return f"{undecided}, since it is one of {among} tests"
        return undecided

    def _rival(self) -> str:
        if self.reference <= self.guess + _ROUNDING_ERROR:
            return f"the {self.guess:.0f}% of a guess by label that ignores the image"
        return f"the {self.reference:.0f}% of the better, in each class, of the unrepaired model and a guess by label"

    def faults(self) -> dict[str, str]:
        """What its accuracy hides, by its kind. Each is a predicate of the repair."""
        found = {}
        if self.only_answer is not None:
            found["constant"] = f"answers {self.only_answer:.0f} to all of {self.questions}, whatever the image shows"
        elif self.constant_classes:
            found["in a class"] = f"always gives one answer for a class of {self.questions} ({self.constant_classes})"
        if self.worse_classes:
            found["worse"] = f"is clearly worse than before for some classes of {self.questions} ({self.worse_classes})"
        return found

    @property
    def is_main_test(self) -> bool:
        return self.test == main_test_of(self.method, self.train)

    @property
    def questions(self) -> str:
        return f"{self.test} ({self.n} {self.prompt} questions)"


class SideEffectRow(BeforeAndAfter):
    """A row of side_effects.csv: either the accuracy on a range of `counts`, or how many other answers stay."""

    counts: str = ""
    unchanged: float = math.nan
    blind: bool = False  # Whether the other tasks were held out from training

    @property
    def questions(self) -> str:
        scenes = "empty scenes" if self.counts == "below 1" else f"counts {self.counts}"
        return f"{scenes} ({self.n} {self.prompt} questions)"

    @property
    def is_one_task(self) -> bool:
        return not self.counts and self.prompt != ALL_OTHER

    @property
    def changed(self) -> str:
        """For a row about other tasks. For example, "42% of its 12 answers"."""
        return f"{100 - self.unchanged:.0f}% of {counted(self.n, 'answer')}"


class Rival(NamedTuple):
    """Something that needs no repair, with its accuracy on the repair's main test."""

    name: str
    accuracy: float


class Unrepaired(TableRow):
    """A row of accuracy.csv."""

    dataset: str
    prompt: str
    n: int
    accuracy: float


@dataclass(frozen=True)
class RepairSummary:
    """One repair of one model. `main` is its result on the test that it is judged by; the rest are all the model's."""

    main: Result
    results: Sequence[Result]
    side_effects: Sequence[SideEffectRow]
    unrepaired: Sequence[Unrepaired]

    def headline(self) -> str:
        """Its gain on its main test, what that hides, its largest loss anywhere, and how much else it changes."""
        main = self.main
        sentences = [f"{REPAIRS[main.method].title} takes {main.questions} {main.movement}, {main.judgement()}."]
        sentences += [f"It {fault}." for fault in main.faults().values()]
        return " ".join([*sentences, self._harm()])

    def details(self) -> Iterator[str]:
        main = self.main
        gain = f"Against the unrepaired model, this repair ({main.method}, on {main.train}) differs by "
        reference = (
            f"A guess by label gets {main.guess:.0f}%, and the better of the two in each class {main.reference:.0f}%, "
            f"from which it differs by {main.lead_over_reference().describe()}."
        )
        if main.has_hollow_gain():  # The difference from a model that is worse than a guess is not called clear.
            gain += f"{main.gain:+z.0f} points."
        else:
            gain += f"{main.change().describe()}."
        yield " ".join([gain, reference, *self._controls(), *self._readout_caveat()])

        others = self._other_results()
        for result in others:
            interval = Interval(result.ci_low, result.ci_high).describe()
            change = f"{result.gain:+z.0f} points; {interval}; {counted(result.groups, 'group')}"
            yield f"It takes {result.questions} {result.movement} ({change}), {result.judgement(len(others))}."

        yield from self.costs()

    def costs(self) -> list[str]:
        """All that gets worse or changes, the largest first, and where a control does better. Each is a sentence."""
        tests = self._other_tests()
        found = [f"It {fault}." for result in self._own_results() for fault in result.faults().values()]
        for test in self._falls():
            certainty = "a clear loss" if test.change(len(tests)).is_clear else "which may be chance"
            found.append(f"It falls on {test.questions}, {test.movement}, {certainty}.")
        if not self._falls():
            found.append(f"It scores no lower on its {counted(len(tests), 'other test')}." if tests else _NO_OTHER_TEST)
        for result in self._own_results():
            for control in self._controls_on(result):
                if control.accuracy > max(result.after, result.before):
                    better = f"{control.name} does better: {control.accuracy:.0f}% against {result.after:.0f}%"
                    found.append(f"On {result.questions}, {better}.")
        return found + self._changes_to_other_tasks()

    def grave_costs(self) -> Iterator[str]:
        """Those that belong in a short answer, as clauses with the gravest first."""
        for fault in self.main.faults().values():
            yield f"it {fault}"
        n_tests = len(self._other_tests())
        for test in self._falls():
            if test.change(n_tests).is_clear:
                yield f"it clearly falls on {test.questions}, {test.movement}"
        for task in self._changed_tasks():
            if 100 - task.unchanged >= _LEAST_GRAVE_CHANGE:
                yield f"it changes {task.changed} in another task, {task.prompt}"

    def what_stays(self) -> str:
        """For a repair without grave costs, a clause on what was tested beside its main test."""
        tests = self._other_tests()
        if not tests:
            text = "it had no other test of counting"
        elif falls := self._falls():
            text = f"it also falls on {falls[0].questions}, {falls[0].movement}, which may be chance"
        else:
            text = f"it scores no lower on {counted(len(tests), 'other test')} of counting"
        for row in self._own_side_effects():
            if row.prompt == ALL_OTHER and row.blind:
                text += f", and {row.unchanged:.0f}% of its answers to other tasks stay the same"
        return text

    def way(self) -> str:
        """How the main test asks, to end a clause. It is empty where the model was asked in only one way."""
        prompts = {run.prompt for run in self.unrepaired if run.dataset == self.main.test}
        return f" {asked(self.main.prompt)}" if len(prompts) > 1 else ""

    def best_way(self) -> Result:
        """Its best result on the main test set. A repaired model is asked in several ways."""
        on_main = [result for result in self._own_results() if result.test == self.main.test]
        return max(on_main, key=lambda result: result.after)

    def rival(self) -> Rival | None:
        """The best of the controls and of the other ways of asking, on the same questions."""
        main = self.main
        rivals = list(self._controls_on(main))
        for run in self.unrepaired:
            if (run.dataset, run.n) == (main.test, main.n) and run.prompt != main.prompt:
                rivals.append(Rival(f"simply asking {asked(run.prompt)}", run.accuracy))
        return max(rivals, key=lambda rival: rival.accuracy, default=None)

    def datasets(self) -> tuple[str, ...]:
        """Those that it was trained and tested on."""
        return (self.main.test, self.main.train, *(result.test for result in self._other_results()))

    def warnings(self) -> dict[str, str]:
        """Where its gain shows no counting, and where it answers without regard to the image. They name the model.

        Each stands under its kind, which is the same for all seeds.
        """
        main, others = self.main, self._other_results()
        doubts = []
        if not main.helps():
            doubts.append(f"takes {main.questions} {main.movement}, {main.judgement()}")
        for result in others:
            if result.has_hollow_gain():
                doubts.append(f"takes {result.questions} {result.movement}, {result.judgement(len(others))}")
        found = {"doubts": f"{self._name()} {'. It '.join(doubts)}."} if doubts else {}
        for result in [main, *others]:
            for kind, fault in result.faults().items():
                found[f"{kind} on {result.questions}"] = f"{self._name()} {fault}."
        return found

    def seed_name(self) -> str:
        """What tells it from the same repair with other seeds."""
        main = self.main
        if main.method in MODEL_REPAIRS:
            return MODEL_REPAIRS[main.method].model_name(main.model, main.seed)
        return f"seed {main.seed}"

    def _name(self) -> str:
        main = self.main
        if main.method in MODEL_REPAIRS:
            return f"The repair {self.seed_name()}"
        return f"The {main.method} repair of {main.model} (trained on {main.train}, {self.seed_name()})"

    def _other_results(self) -> list[Result]:
        return [result for result in self.results if result.is_same_repair(self.main) and result is not self.main]

    def _own_side_effects(self) -> list[SideEffectRow]:
        return [row for row in self.side_effects if row.is_same_repair(self.main)]

    def _own_results(self) -> list[Result]:
        return [self.main, *self._other_results()]

    def _other_tests(self) -> list[Result | SideEffectRow]:
        """Of counting."""
        return [*self._other_results(), *(row for row in self._own_side_effects() if row.counts)]

    def _falls(self) -> list[Result | SideEffectRow]:
        return sorted((test for test in self._other_tests() if test.gain < 0), key=lambda test: test.gain)

    def _controls_on(self, test: Result) -> Iterator[Rival]:
        """A control has the training set of the head that it stands beside."""
        for result in self.results:
            is_same_test = (result.train, result.test, result.prompt) == (test.train, test.test, test.prompt)
            if result.method in _CONTROLS and is_same_test and test.method not in MODEL_REPAIRS:
                yield Rival(_CONTROLS[result.method], result.after)

    def _changed_tasks(self) -> list[SideEffectRow]:
        tasks = [row for row in self._own_side_effects() if row.is_one_task and row.unchanged < 100]
        return sorted(tasks, key=lambda row: row.unchanged)

    def _changes_to_other_tasks(self) -> list[str]:
        found = [f"It changes {task.changed} in the task of {task.prompt}." for task in self._changed_tasks()]
        pooled = [row for row in self._own_side_effects() if row.prompt == ALL_OTHER and row.n]
        for row in pooled:
            text = f"Of {row.n} answers to other tasks, {row.unchanged:.0f}% stay the same"
            if not row.blind:
                text += ", but these resemble what training held still, so that is no held-out test"
            found.append(f"{text}.")
        return found if pooled else [*found, "Its answers to other tasks were not tested."]

    def _harm(self) -> str:
        side_effects = self._own_side_effects()
        tests, falls = self._other_tests(), self._falls()
        losses = [test for test in falls if test.change(len(tests)).is_clear]
        if not tests:
            text = _NO_OTHER_TEST.removesuffix(".")
        elif not falls:
            text = f"It scores no lower on its {counted(len(tests), 'other test')}"
        elif not losses:
            text = f"Its largest fall, which may be chance, is on {falls[0].questions}, {falls[0].movement}"
        else:
            text = f"Its worst clear loss is on {losses[0].questions}, {losses[0].movement}"
            if falls[0] is not losses[0]:
                text += f". A larger fall, which may be chance, is on {falls[0].questions}, {falls[0].movement}"
        for row in side_effects:
            if row.prompt == ALL_OTHER and row.blind:
                text += f", and {row.unchanged:.0f}% of the answers to other tasks stay the same"
        return f"{text}."

    def _controls(self) -> Iterator[str]:
        """What the same test gives without a retrained head."""
        main = self.main
        if main.method in MODEL_REPAIRS:  # It is tested in every way of asking, so its other results say this.
            return
        for result in self.results:
            if (result.method, result.train, result.test) == ("bias", main.train, main.test):
                yield f"A mere logit shift gives {result.after:.0f}%."
        for run in self.unrepaired:
            if (run.dataset, run.prompt) == (main.test, OPEN) and main.prompt != OPEN:
                images = "" if run.n == main.n else f" (on all {run.n} images, not just the test split)"
                yield f"With no repair, the open question gives {run.accuracy:.0f}%{images}."

    def _readout_caveat(self) -> Iterator[str]:
        if self.main.readouts_disagree:
            yield (
                "Mind that its generated answers often differ from what is read at the answer position, and score "
                f"{self.main.before_generated:.0f}% without any repair."
            )
