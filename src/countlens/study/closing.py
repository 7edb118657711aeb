"""What the terminal shows at the end of a run."""

import textwrap
from collections.abc import Collection
from functools import cache, partial
from pathlib import Path

from countlens.core.errors import ERRORS
from countlens.study.outline import Outline
from countlens.study.warnings import rows_of, warnings


def failures() -> str:
    messages = sorted(path.read_text(encoding="utf-8") for path in ERRORS.glob("*.txt"))
    return "\n" + "\n\n".join(messages or ["The run was interrupted, or a job failed whose log is named above."])


def headlines(outline: Outline, current: Collection[str]) -> str:
    """`current` are the files that this run made or found up to date."""
    lines = [f"  {line}" for analysis in outline.analyses for line in analysis.headlines(partial(rows_of, current))]
    return _closing(outline, lines, current)


def verdict(outline: Outline) -> str:
    """After a whole run."""
    current = outline.everything()
    paragraphs = (" ".join([f"{model}:", *said]) for model, said in verdicts(outline, current).items())
    return _closing(outline, [f"\n{textwrap.fill(text, 100, break_on_hyphens=False)}" for text in paragraphs], current)


def verdicts(outline: Outline, current: Collection[str]) -> dict[str, list[str]]:
    rows = cache(partial(rows_of, current))
    said = {model: [text for one in outline.analyses for text in one.verdict(model, rows)] for model in outline.models}
    return {model: sentences for model, sentences in said.items() if sentences}


def _closing(outline: Outline, lines: list[str], current: Collection[str]) -> str:
    title = [f"Study '{outline.plan.config['study']}':"] if lines else []
    place = Path("results/report.html" if "results/report.html" in current else "results")
    return "\n".join(
        ["", *title, *lines, *(f"Warning: {text}" for text in warnings(outline, current)), f"See {place.resolve()}"]
    )
