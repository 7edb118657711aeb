"""What the terminal shows at the end of a run."""

import csv
from collections.abc import Collection
from pathlib import Path

from countlens.core.errors import ERRORS
from countlens.study.outline import Outline


def failures() -> str:
    messages = sorted(path.read_text(encoding="utf-8") for path in ERRORS.glob("*.txt"))
    return "\n" + "\n\n".join(messages or ["A job failed. Its log is named above."])


def headlines(outline: Outline, current: Collection[str]) -> str:
    """`current` are the files that this run made or found up to date."""

    def rows(table: str) -> list[dict[str, str]]:
        if (path := f"results/tables/{table}.csv") not in current or not Path(path).is_file():
            return []
        with Path(path).open(encoding="utf-8", newline="") as file:
            return list(csv.DictReader(file))

    lines = [f"  {line}" for analysis in outline.analyses for line in analysis.headlines(rows)]
    title = [f"Study '{outline.plan.config['study']}', in percent with 95% intervals:"] if lines else []
    place = Path("results/report.html" if "results/report.html" in current else "results")
    return "\n".join(["", *title, *lines, f"See {place.resolve()}"])
