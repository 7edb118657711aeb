"""What the terminal shows at the end of a run."""

import csv
from collections.abc import Mapping
from pathlib import Path

from countlens.analyses.plan import Plan
from countlens.datasets.roles import main_test


def failures(since: float) -> str:
    """The messages of this run's jobs that stopped on bad input, each once."""
    logs = (path.read_text(errors="replace") for path in Path("logs").rglob("*.log") if path.stat().st_mtime >= since)
    messages = {text[text.rindex("\nError: ") :].strip() for log in logs if "\nError: " in (text := "\n" + log)}
    return "\n" + "\n\n".join(sorted(messages) or ["A job failed. Its log is named above."])


def headlines(plan: Plan, since: float) -> str:
    """Figures from the tables that this run made or put on the report page; others may be out of date."""
    page = Path("results/report.html")

    def rows(table: str) -> list[dict[str, str]]:
        path = Path(f"results/tables/{table}.csv")
        current = path.is_file() and any(file.is_file() and file.stat().st_mtime >= since for file in (path, page))
        return list(csv.DictReader(path.read_text(encoding="utf-8").splitlines())) if current else []

    lines = [
        f"  {row['model']} on {row['dataset']}, {row['prompt']} questions: {_interval(row, 'accuracy')}"
        for row in (rows("accuracy") if plan.evaluated else [])
        if row["dataset"] == "baseline" or plan.is_photos(row["dataset"])
    ]
    for row in rows("repair") if plan.tested else []:
        own = row["test"] == main_test(row["train"])
        if own and row["method"] in ("rows", "full") and int(row["seed"]) == min(plan.config["repair"]["seeds"]):
            lines.append(
                f"  {row['model']} on {row['test']}, head repaired ({row['method']}): {float(row['before']):.1f} -> "
                f"{float(row['after']):.1f}, a gain of {_interval(row, 'gain')}; "
                f"generated answers before: {float(row['before_generated']):.1f}"
                + " (they often differ from the answer position's)"
                * (row["readouts_disagree"] == "True")
            )
    title = [f"Study '{plan.config['study']}', in percent with 95% intervals:"] if lines else []
    place = page if page.is_file() and page.stat().st_mtime >= since else page.parent
    return "\n".join(["", *title, *lines, f"See {place.resolve()}"])


def _interval(row: Mapping[str, str], column: str) -> str:
    span = f" ({float(row['ci_low']):.1f} to {float(row['ci_high']):.1f})" if row["ci_low"] else ""
    return f"{float(row[column]):.1f}{span}"
