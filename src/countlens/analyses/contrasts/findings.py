"""What the user's own conditions do to counting, in words."""

from collections.abc import Iterator, Sequence

from countlens.analyses.contrasts.plan import QUESTION
from countlens.analyses.contrasts.wording import Contrast
from countlens.analyses.findings import Chart, Finding, Findings, Mark, ShortAnswer
from countlens.scoring.certainty import groups_needed
from countlens.scoring.words import counted

_MOST_MARKS = 12


class ContrastFindings(Findings):
    def of(self, model: str) -> Iterator[Finding]:
        for contrast in self.rows("contrasts", Contrast, model):
            yield Finding(contrast.headline(), tuple(contrast.details()), in_verdict=False, datasets=contrast.datasets)

    def answers(self) -> Iterator[ShortAnswer]:
        """One for all contrasts. It names the largest of the clear differences."""
        contrasts = self.rows("contrasts", Contrast)
        if not contrasts:
            return
        by_size = sorted(contrasts, key=lambda one: (not one.in_accuracy.is_clear, -abs(one.difference)))
        in_error = [contrast for contrast in contrasts if contrast.in_error.is_clear]
        if by_size[0].in_accuracy.is_clear:
            named = by_size[0]
            answer = f"{_verdict(named)}: {named.model} {named.accuracies()}."
            addition = _beside_the_largest(named, contrasts)
        elif in_error:
            named = max(in_error, key=lambda contrast: abs(contrast.error_difference))
            answer = f"{_verdict(named)} in the error, though not clearly in accuracy: {named.model} {named.errors()}."
            addition = named.what_differs()
        else:
            answer, addition = _without_a_clear_one(by_size)

        shown = [contrast for contrast in contrasts if contrast in by_size[:_MOST_MARKS]]
        datasets = {name for contrast in contrasts for name in contrast.datasets}
        yield ShortAnswer(QUESTION, answer, addition, _chart(shown), datasets=tuple(sorted(datasets)))


def _verdict(contrast: Contrast) -> str:
    return "Yes" if contrast.has_one_cause else "There is a difference"


def _beside_the_largest(largest: Contrast, contrasts: Sequence[Contrast]) -> str:
    if len(contrasts) == 1:
        return largest.what_differs()
    n_clear = sum(contrast.in_accuracy.is_clear for contrast in contrasts)
    clear = f"accuracy differs clearly in {n_clear} of the {len(contrasts)} contrasts"
    return f"{largest.what_differs().removesuffix('.')}; {clear}."


def _without_a_clear_one(by_size: Sequence[Contrast]) -> tuple[str, str]:
    """The answer and its addition."""
    most_groups = max(contrast.groups for contrast in by_size)
    needed = groups_needed(len(by_size))
    if most_groups < needed and all(contrast.paired for contrast in by_size):
        tests = counted(len(by_size), "contrast")
        what = "groups of photos" if all(contrast.is_of_photos for contrast in by_size) else "`chains`"
        return (
            f"This study can't tell: with {tests}, a difference can be clear only from {needed} groups on, and it has "
            f"no more than {most_groups}.",
            f"Give it more {what}.",
        )
    largest = by_size[0]
    return (
        "No condition differs clearly from its reference.",
        f"The largest gap is that of {largest.model}, for {largest.name}: {largest.in_accuracy.describe()}.",
    )


def _chart(contrasts: Sequence[Contrast]) -> Chart:
    """A label has only what tells the marks apart."""
    has_several_ways = len({contrast.prompt for contrast in contrasts}) > 1
    has_several_models = len({contrast.model for contrast in contrasts}) > 1
    marks = []
    for contrast in contrasts:
        parts = [contrast.condition]
        if has_several_ways:
            parts.append(contrast.prompt)
        if has_several_models:
            parts.append(contrast.model)
        change = contrast.in_accuracy
        marks.append(Mark(", ".join(parts), change.value, change.interval, contrast.model, reference=0))
    return Chart("Change in right answers", marks, unit=" points", limits=None, reference="no change")


FINDINGS = ContrastFindings
