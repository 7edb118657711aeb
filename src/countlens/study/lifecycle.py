"""The start and the end of a run, as the user sees them."""

import csv
import json
import os
import shlex
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from countlens.errors import InputError
from countlens.files import write_text
from countlens.study.config import Config, load_config
from countlens.study.plan import Plan

RECORD = Path("results/study.json")


def open_study(user: Mapping[str, Any], files: Sequence[str | Path]) -> Plan:
    """Check the config, and that results/ is this study's. Anything amiss ends the process with one message."""
    try:
        config = load_config(user, ", ".join(map(str, files)) or "config/config.yaml")
        _protect_results(config)
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr, flush=True)
        os._exit(2)  # Snakemake would bury an exception, SystemExit too, under its own report.
    return Plan(config)


def prepare_jobs(root: Path) -> str:
    """A shell prefix with which jobs run this copy of the code, in the driver's Python unless conda adds another."""
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    source, scripts = (shlex.quote(str(root / folder)) for folder in ("src", "workflow/scripts"))
    return f"set -euo pipefail; export PYTHONPATH={source} SCRIPTS={scripts}; "


def record_study(config: Config) -> None:
    write_text(RECORD, json.dumps(config, indent=2, sort_keys=True) + "\n")


def _protect_results(config: Config) -> None:
    if not RECORD.is_file():
        return
    recorded = json.loads(RECORD.read_text(encoding="utf-8"))
    if recorded["study"] != config["study"]:
        raise InputError(
            f"{RECORD.parent.resolve()} holds the study '{recorded['study']}', and this config is for "
            f"'{config['study']}'. Give it a folder of its own: add `-d runs/{config['study']}` to the command."
        )
    # Snakemake notices changed settings only through its own records of each job.
    if (
        recorded != config
        and any(Path("results/answers").glob("*/*"))
        and not any(Path(".snakemake/metadata").glob("*"))
    ):
        raise InputError(
            f"The config differs from {RECORD}, and the .snakemake folder that tells which results that affects is "
            f"missing. Copy it here too, run with `--configfile {RECORD}`, or start afresh with `-d FOLDER`."
        )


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
        own = row["test"] == ("baseline" if row["train"] == "training" else row["train"])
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
