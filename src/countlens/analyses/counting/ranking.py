"""The short answer to which model is better: by accuracy, and by error where accuracy can't tell."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from countlens.analyses.counting.how_well import Test
from countlens.analyses.counting.wording import Comparison, Errors, errors_of
from countlens.analyses.findings import Chart, Mark, ShortAnswer, asked, listed
from countlens.scoring.certainty import groups_needed
from countlens.scoring.words import counted


@dataclass(frozen=True)
class _Contest:
    """The models that were asked the same questions in one way, compared pair by pair."""

    prompt: str
    pairs: Sequence[Comparison]

    @property
    def models(self) -> list[str]:
        return list(dict.fromkeys(model for pair in self.pairs for model in (pair.model, pair.other)))

    @property
    def unbeaten(self) -> list[str]:
        losers = set(map(_loser, self.pairs))
        return [model for model in self.models if model not in losers]

    @property
    def winner(self) -> str | None:
        """The model that clearly beats each of the others."""
        for model in self.unbeaten:
            own = [pair for pair in self.pairs if model in (pair.model, pair.other)]
            if len(own) == len(self.models) - 1 and all(map(_loser, own)):
                return model
        return None


def _loser(pair: Comparison) -> str | None:
    return pair.less_accurate or pair.further_off


def which_is_better(test: Test, comparisons: Sequence[Comparison]) -> Iterator[ShortAnswer]:
    """It rests on the way of asking that most models share. There is no answer if no two share any questions."""
    pairs = [pair for pair in comparisons if pair.dataset == test.dataset]
    pairs = [pair for pair in pairs if {pair.model, pair.other} <= set(test.models)]
    contests = [_Contest(prompt, [pair for pair in pairs if pair.prompt == prompt]) for prompt in test.prompts]
    contests = [contest for contest in contests if contest.pairs]
    if not contests:
        return
    main, *others = contests
    runs = [run for run in test.runs_of(main.prompt) if run.model in main.models]
    errors = {run.model: own for run in runs if (own := errors_of(run, test.errors))}
    is_duel = len(main.models) == 2
    needed = groups_needed(len(comparisons))
    answer, addition = _of_two(main.pairs[0], errors, needed) if is_duel else _of_many(main, errors, needed)
    question = "Which model is better" if is_duel else "Which model is best"
    if way := test.way(main.prompt):
        question += f" when asked{way}"

    if unread := [run.model for run in runs if not run.is_readable]:
        addition = f"No answer of {listed(unread)} could be read, so this says nothing of what it sees."
    elif upsets := [contest for contest in others if contest.winner and contest.winner != main.winner]:
        addition = f"When asked {asked(upsets[0].prompt)}, {upsets[0].winner} is clearly ahead."
    yield ShortAnswer(
        question=test.question(question),
        answer=f"{answer}.",
        addition=addition,
        chart=_chart(errors),
        datasets=(test.dataset,),
    )


def _of_two(pair: Comparison, errors: dict[str, Errors], needed: int) -> tuple[str, str]:
    """The answer without its full stop, and the addition. A clear difference takes at least `needed` groups."""
    closer, further = (pair.model, pair.other) if pair.error_difference < 0 else (pair.other, pair.model)
    distances = _distances(closer, further, errors, abs(pair.error_difference))
    if pair.less_accurate:
        winner = pair.other if pair.less_accurate == pair.model else pair.model
        lead = f"{abs(pair.difference):.0f} points on the same {counted(pair.n, 'question')}"
        answer = f"{winner}: it is clearly right more often than {pair.less_accurate}, by {lead}"
        if not pair.further_off:
            return answer, ""
        if closer == winner:
            return answer, f"It is also clearly closer to the truth: {distances}."
        return answer, f"But {closer} is clearly closer to the truth: {distances}."
    if pair.further_off:
        answer = f"{closer}: it is clearly closer to the truth than {further}, {distances}"
        return answer, "Their shares of exactly right answers can't be told apart."

    if pair.groups < needed:
        answer = _too_few(pair.groups, needed)
    else:
        answer = "This study can't tell: neither is clearly right more often, or clearly closer to the truth"
    if not pair.error_difference:
        return answer, ""
    return answer, f"On these images {closer} is closer, {distances}, and more images would show whether that holds."


def _distances(closer: str, further: str, errors: dict[str, Errors], difference: float) -> str:
    """For example, "off by 1.2 objects on average against 6.1"."""
    if closer not in errors or further not in errors:
        return f"by {difference:.2f} objects on average"
    first, second = errors[closer].capped_error, errors[further].capped_error
    digits = 1 if abs(first - second) >= 0.5 else 2
    text = f"off by {first:.{digits}f} objects on average against {second:.{digits}f}"
    if any(row.left_out or not math.isclose(row.error, row.capped_error) for row in errors.values()):
        text += " with the largest misses capped"
    return text


def _of_many(contest: _Contest, errors: dict[str, Errors], needed: int) -> tuple[str, str]:
    """The answer without its full stop, and the addition."""
    n_others = len(contest.models) - 1
    if winner := contest.winner:
        own = [pair for pair in contest.pairs if winner in (pair.model, pair.other)]
        answer = f"{winner}: it is clearly better than each of the other {n_others}"
        by_error = [pair.further_off for pair in own if pair.further_off and not pair.less_accurate]
        if by_error:
            return (
                answer,
                f"Against {listed(by_error)} it is only closer to the truth, and not clearly right more often.",
            )
        return answer, ""

    closest_first = sorted(
        contest.models, key=lambda model: errors[model].capped_error if model in errors else math.inf
    )
    unbeaten = [model for model in closest_first if model in contest.unbeaten]
    if not any(map(_loser, contest.pairs)) or not unbeaten:
        groups = max(pair.groups for pair in contest.pairs)
        if groups < needed:
            return _too_few(groups, needed), ""
        return "This study can't tell: no model stands out clearly", "More images, or fewer models, could show one."
    behind = [model for model in reversed(closest_first) if model not in unbeaten]
    answer = f"None is clearly ahead of all others, and no model clearly beats {listed(unbeaten)}"
    return answer, f"At least one other model is clearly better than {listed(behind)}."


def _too_few(groups: int, needed: int) -> str:
    return f"This study can't tell: a clear difference takes {needed} groups of images here, and it has {groups}"


def _chart(errors: dict[str, Errors]) -> Chart | None:
    closest_first = sorted(errors.values(), key=lambda row: row.capped_error)
    marks = [Mark(row.model, row.capped_error, model=row.model) for row in closest_first]
    return Chart("Capped error in objects (less is better)", marks, "", digits=2, limits=None) if marks else None
