"""The short answer to how well each model counts on one dataset."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from countlens.analyses.counting.wording import Errors, Run, errors_of, guess
from countlens.analyses.findings import Chart, Mark, ShortAnswer, asked, listed
from countlens.inference.specs import CLOSED, OPEN
from countlens.scoring.image_wording import Dependence, too_little_data
from countlens.scoring.words import counted

MOST_MODELS_IN_FULL = 2
_MOST_MARKS = 12


@dataclass(frozen=True)
class Test:
    """All models' results on one dataset."""

    dataset: str
    where: str  # Such as "the photos called cells"
    is_photos: bool
    is_alone: bool  # Whether no other dataset gets a short answer
    runs: Sequence[Run]
    errors: Sequence[Errors]
    dependence: Sequence[Dependence]

    @property
    def models(self) -> list[str]:
        return list(dict.fromkeys(run.model for run in self.runs))

    @property
    def prompts(self) -> list[str]:
        """The ways of asking, with the one that most models share first. Of equals, the built-in ones come first."""
        n_models = Counter(run.prompt for run in self.runs)
        return sorted(n_models, key=lambda prompt: (-n_models[prompt], prompt != CLOSED, prompt != OPEN))

    def runs_of(self, prompt: str) -> list[Run]:
        return [run for run in self.runs if run.prompt == prompt]

    def way(self, prompt: str) -> str:
        """Ends a clause with the way of asking. It is empty where there is only one."""
        return f" {asked(prompt)}" if len(self.prompts) > 1 else ""

    def question(self, opening: str) -> str:
        return f"{opening}?" if self.is_alone else f"{opening} on {self.where}?"

    @property
    def how_well_question(self) -> str:
        return self.question("How well does it count" if len(self.models) == 1 else "How well does each model count")


def how_well(test: Test) -> ShortAnswer:
    """A few models are each quoted with and without options. Of many, it gives the range in the way that most share."""
    if len(test.models) <= MOST_MODELS_IN_FULL:
        quoted = [run for model in test.models for run in _main_runs(test, model)]
        results = "; ".join(_result(test, model) for model in test.models)
    else:
        quoted = test.runs_of(test.prompts[0])
        results = _range(test, quoted)
    splits = {run.splits for run in quoted}
    where = f"{test.where} ({quoted[0].splits})" if len(splits) == 1 and quoted[0].splits else test.where
    return ShortAnswer(
        question=test.how_well_question,
        answer=f"On {where}, {results}.",
        addition=ignored_image(test, quoted) or _beside_guess(test, quoted),
        chart=_chart(test),
        datasets=(test.dataset,),
    )


def _main_runs(test: Test, model: str) -> list[Run]:
    own = [run for run in test.runs if run.model == model]
    built_in = [run for run in own if run.prompt in (CLOSED, OPEN)]
    return sorted(built_in, key=lambda run: run.prompt) or own[:1]


def _result(test: Test, model: str) -> str:
    readable = [run for run in _main_runs(test, model) if run.is_readable]
    if not readable:
        ways = "" if all(run.prompt in (CLOSED, OPEN) for run in test.runs) else " to the plain question"
        return f"none of the answers of {model}{ways} could be read"
    first, *others = readable
    text = f"{model} counts right in {first.accuracy:.0f}%"
    if len(test.models) == 1:
        text += f" of {counted(first.n, 'question')}"
    text += test.way(first.prompt)
    if len(test.prompts) > 1 and first.prompt == CLOSED and model == test.models[0]:
        text += " to choose from"
    for run in others:
        text += f", and in {run.accuracy:.0f}% {asked(run.prompt)}"
    return text


def _range(test: Test, runs: Sequence[Run]) -> str:
    readable = sorted((run for run in runs if run.is_readable), key=lambda run: run.accuracy)
    if not readable:
        return f"none of the models' answers{test.way(runs[0].prompt)} could be read"
    worst, best = readable[0], readable[-1]
    if worst.accuracy == best.accuracy:
        models = listed([run.model for run in readable])
        text = f"{models} {'counts' if worst is best else 'count'} right in {best.accuracy:.0f}%"
    else:
        span = f"{worst.accuracy:.0f}% ({worst.model}) to {best.accuracy:.0f}% ({best.model})"
        text = f"{len(readable)} models count right in {span}"
    text += f" of the questions{test.way(best.prompt)}"
    if unread := [run.model for run in runs if not run.is_readable]:
        text += f"; no answer of {listed(unread)} could be read"
    return text


def ignored_image(test: Test, quoted: Sequence[Run]) -> str:
    """This changes the meaning of an accuracy, so it comes before all other additions."""
    cases = {(run.model, run.prompt) for run in quoted}
    ignoring = [row for row in test.dependence if row.ignores_image and (row.model, row.prompt) in cases]
    if not ignoring:
        return ""
    prompts = {row.prompt for row in ignoring}
    way = test.way(ignoring[0].prompt) if len(prompts) == 1 else ""
    models = listed(list(dict.fromkeys(row.model for row in ignoring)))
    return f"The answers of {models}{way} show no sign of following the image, so that is no evidence of counting."


def _beside_guess(test: Test, quoted: Sequence[Run]) -> str:
    """What needs no model gets. For one model on photos, it also says how far off both are."""
    readable = [run for run in quoted if run.is_readable]
    if not readable:
        return ""
    run = max(readable, key=lambda run: run.chance)
    text = guess(run, test.errors)
    if len(test.models) > 1:
        return f"{text}."
    errors = errors_of(run, test.errors)
    if test.is_photos and errors and not math.isnan(errors.error):
        text += f"; on average the model is off by {errors.error:.1f} objects{test.way(run.prompt)}"
        if errors.left_out:
            text += f" (without {counted(errors.left_out, 'unread or runaway answer')})"
        text += f", and a constant {errors.commonest:.0f} by {errors.commonest_error:.1f}"
    if too_little_data([row for row in test.dependence if row.model == run.model]):
        text += "; these data can't show whether its answers depend on the image"
    return f"{text}."


def _chart(test: Test) -> Chart | None:
    fits = len(test.runs) <= _MOST_MARKS
    runs = test.runs if fits else test.runs_of(test.prompts[0])
    marks = []
    for run in runs:
        if run.is_readable:
            label = run.model + (test.way(run.prompt) if fits else "")
            marks.append(Mark(label, run.accuracy, run.right.interval, run.model, reference=run.chance))
    title = "Right answers" + ("" if fits else test.way(test.prompts[0]))
    return Chart(title, marks, reference="chance level") if marks else None
