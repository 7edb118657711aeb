"""What the terminal shows at the end of a run."""

from collections.abc import Collection
from functools import partial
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
    title = [f"Study '{outline.plan.config['study']}':"] if lines else []
    place = Path("results/report.html" if "results/report.html" in current else "results")
    return "\n".join(
        ["", *title, *lines, *(f"Warning: {text}" for text in warnings(outline, current)), f"See {place.resolve()}"]
    )
