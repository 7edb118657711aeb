"""What the terminal shows of a study's results, while it runs and at its end."""

import shutil
import sys
import textwrap
from collections.abc import Collection, Iterator
from pathlib import Path

from countlens.analyses.losses import losses_of
from countlens.analyses.paths import REPORT
from countlens.core.errors import ERRORS
from countlens.study.findings import CurrentTables, findings_of, short_answers
from countlens.study.outline import Outline
from countlens.study.warnings import warnings

_WIDTH = 100


def early(outline: Outline, written: Path) -> Iterator[str]:
    """What can already be said about a file that a job has just written."""
    for analysis in outline.analyses:
        yield from findings_of(analysis, {}).early(written)


def headlines(outline: Outline, current: Collection[str]) -> str:
    """The short answers that the report opens with, then the warnings, and where to read on.

    `current` are the files that this run made or found up to date. A run of one target may answer only side questions.
    """
    tables = CurrentTables(current)
    answers = short_answers(outline, tables)
    lines = ["", f"Study '{outline.plan.config.study}':"] if answers else []
    for answer in [answer for answer in answers if answer.at_top] or answers:
        text = " ".join([answer.text, *losses_of(answer.datasets)])
        lines += ["", answer.question, _wrapped(f"  {text}")]
    lines.append("")
    lines += [_wrapped(f"Warning: {text}") for text in warnings(outline, tables, current)]
    place = Path(REPORT if REPORT in current else "results")
    lines.append(f"See {place.resolve()}")
    return "\n".join(lines)


def verdict(outline: Outline) -> str:
    """The same after a whole run."""
    return headlines(outline, outline.everything())


def failures() -> str:
    """The messages that the failed jobs have left."""
    messages = sorted(path.read_text(encoding="utf-8") for path in ERRORS.glob("*.txt"))
    if not messages:
        messages = ["The run was interrupted, or a job failed whose log is named above."]
    return "\n" + "\n\n".join(messages)


def _wrapped(line: str) -> str:
    """In a log it stays one line, so that it can be searched."""
    if not sys.stdout.isatty():
        return line
    width = min(shutil.get_terminal_size().columns, _WIDTH)
    return textwrap.fill(line, width, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)
