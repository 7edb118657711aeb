"""Warnings about answers that were not read, or may not mean what they seem to."""

from collections.abc import Iterator, Sequence

from countlens.analyses.counting.served import explains_unread
from countlens.analyses.counting.wording import Errors
from countlens.analyses.plan import Plan
from countlens.datasets.roles import NOT_TESTS
from countlens.inference.specs import OPEN, REWORDED
from countlens.inference.ways import TILES, added_entries
from countlens.models.specs import written_name
from countlens.scoring.image_wording import Dependence, Outcome
from countlens.scoring.words import TableRow, counted


class ReadabilityRow(TableRow):
    """A row of readability.csv."""

    dataset: str
    prompt: str
    n: int
    unread: float  # Percent
    cut_off: float | None = None  # Percent, or None where the answers don't record it
    rules_disagree: int
    max_new_tokens: int | None = None
    examples: str = ""
    set_aside: str = ""
    server: str = ""
    learned: int = 0


def ignored_images(model: str, runs: Sequence[Dependence], plan: Plan) -> Iterator[str]:
    """The test sets on which a model's answers don't follow the image. It covers those that the verdict leaves out."""
    ignoring = [run for run in runs if run.ignores_image and run.dataset not in NOT_TESTS]
    if not ignoring:
        return
    tests = ", ".join(f"{run.dataset} ({run.prompt})" for run in ignoring)
    text = f"The answers of {model} show no sign of following the image on {tests}. Read image_dependence.csv."
    follows_anywhere = any(run.outcome is Outcome.FOLLOWS for run in runs)
    if plan.kind(model).served and not follows_anywhere:
        text += " Check that the server passes images on, and that the model behind it can see."
    yield text


def runaways(run: Errors) -> Iterator[str]:
    if run.runaway:
        yield (
            f"{run.runaway} of the {run.prompt} answers by {run.model} on {run.dataset} are runaways, "
            "far above any true count. They count as wrong, and swell `mae` in accuracy.csv. Read errors.csv."
        )


def unreadable(model: str, runs: Sequence[ReadabilityRow], plan: Plan) -> Iterator[str]:
    """How many of a model's answers gave no count or were cut off, and which setting would change that."""
    total = sum(run.n for run in runs)
    unread = round(sum(run.unread * run.n / 100 for run in runs))
    cut_off = round(sum((run.cut_off or 0) * run.n / 100 for run in runs))
    if not unread and not cut_off:
        return

    worst = max(runs, key=lambda run: (run.unread, run.cut_off or 0))
    if plan.kind(model).logged:
        yield (
            f"Of {total} answers by {model}, {_part(unread, total)} could not be read and count as wrong. For example, "
            f"on {worst.dataset}: {worst.examples}. Check that `columns.answer` names the model's replies."
        )
        return
    if _lists_no_points(model, worst, plan):
        yield (
            f"Of {total} answers by {model}, {_part(unread, total)} could not be read and count as wrong. The way "
            f"{worst.prompt} counts points, and on {worst.dataset} most of its replies list none: {worst.examples}. "
            "way_points.csv scores the numbers that they state."
        )
        return
    limit = f"the limit of {worst.max_new_tokens} tokens" if worst.max_new_tokens else "the limit of tokens"
    recorded = [run.cut_off is not None for run in runs]
    if all(recorded):
        ending = f"{_part(cut_off, total)} were cut off at {limit}"
    elif any(recorded):
        ending = f"at least {_part(cut_off, total)} were cut off at {limit}"
    else:
        ending = f"{limit} may have cut some off"

    is_own_way = worst.prompt in added_entries(plan.config.asking)
    if not cut_off and explains_unread(worst.server):
        advice = "see the warning about the server's replies"
    elif all(recorded) and not cut_off:
        advice = _other_wording(worst, plan)
    else:
        section = f"asking.{worst.prompt}" if is_own_way else f"catalog.{written_name(model, plan.config.catalog)}"
        switch = "body" if plan.kind(model).served else "template_options"
        advice = f"raise `max_new_tokens` in {section}, or switch thinking off with `{switch}`"
    yield (
        f"Of {total} answers by {model}, {_part(unread, total)} could not be read and count as wrong, and {ending}. "
        f"For example, on {worst.dataset}: {worst.examples}. To change that, {advice}."
    )


def _lists_no_points(model: str, run: ReadabilityRow, plan: Plan) -> bool:
    """Whether points were asked for, and most replies ended by themselves without any."""
    pointing = [way.name for way in plan.further_ways(model, run.dataset) if way.read == "points"]
    return run.prompt in pointing and run.unread - (run.cut_off or 0) > 50


def _other_wording(run: ReadabilityRow, plan: Plan) -> str:
    """Advice that names the setting which words this run's prompt."""
    entry = added_entries(plan.config.asking).get(run.prompt)
    benchmark = plan.config.benchmarks.get(run.dataset)
    if entry and entry.prompt is not None:
        return f"try another `asking.{run.prompt}.prompt`"
    if entry and run.prompt != TILES:  # Only the tiles are asked with the built-in instruction.
        return f"try another way under `asking`, with a `prompt` of your own, in place of {run.prompt}"
    if run.prompt == REWORDED:
        return "try another `prompts.reworded`"
    if run.prompt == OPEN and benchmark and benchmark.prompt:
        return f"try another `benchmarks.{run.dataset}.prompt`"
    if run.dataset in plan.config.photos or (benchmark and benchmark.is_read_by_question):
        return (
            "try another `prompts.instruction`, or for photos with their own questions, which are asked as written, "
            "add a way under `asking` whose `prompt` holds {question}"
        )
    return "try another `prompts.instruction`"


def read_two_ways(model: str, runs: Sequence[ReadabilityRow]) -> Iterator[str]:
    total = sum(run.n for run in runs)
    if differing := sum(run.rules_disagree for run in runs):
        yield (
            f"The paper's rule, the first number, reads {differing} of {total} answers by {model} differently from "
            "read_count. That rule is used only in tables that repeat the paper's own."
        )


def server_remarks(model: str, runs: Sequence[ReadabilityRow]) -> Iterator[str]:
    for remarks in dict.fromkeys(run.server for run in runs if run.server):
        datasets = dict.fromkeys(run.dataset for run in runs if run.server == remarks)
        yield f"Of {model} on {', '.join(datasets)}, {remarks}."


def refused_photos(model: str, runs: Sequence[ReadabilityRow]) -> Iterator[str]:
    """All runs on a dataset lack the same photos, so these are named once."""
    by_dataset = {run.dataset: run.set_aside for run in runs if run.set_aside}
    for dataset, names in by_dataset.items():
        yield f"The processor of {model} refuses these photos of {dataset}, which are set aside: {names}."


def learned_photos(model: str, runs: Sequence[ReadabilityRow]) -> Iterator[str]:
    by_dataset = {run.dataset: run.learned for run in runs if run.learned}
    for dataset, n_questions in by_dataset.items():
        yield (
            f"{model} was trained on the photos of {counted(n_questions, 'question')} in {dataset}, or on "
            "copies of them. These are left out of its scores, which cover only the other photos."
        )


def _part(some: int, total: int) -> str:
    return f"{some} ({100 * some / total:.1f}%)"
