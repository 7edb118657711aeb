"""The start of a run: its config, its claim on results/, and its jobs' shell."""

import json
import os
import shlex
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from countlens.analyses.plan import Plan
from countlens.core.errors import InputError
from countlens.core.files import write_text
from countlens.study.config import Config, load_config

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
