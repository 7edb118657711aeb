"""The `countlens` command."""

import argparse
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from countlens import __version__
from countlens.cli import score
from countlens.core.errors import InputError
from countlens.study.config import workflow_root


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    if argv[:1] == ["run"]:
        os.execv(
            sys.executable, [sys.executable, "-m", "snakemake", "-s", str(workflow_root() / "Snakefile"), *argv[1:]]
        )
    options = vars(_parser().parse_args(argv))
    try:  # Each command imports what it needs, so that `score` and `--help` don't wait for torch.
        match options.pop("command"):
            case "check":
                from countlens.cli.check import check

                return 0 if check(**options) else 1
            case "export":
                from countlens.analyses.repair.export import export

                print(f"Wrote {export(**options)}")
            case _:
                return score.run(**options)
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        return 2
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="countlens", description="How well a vision-language model counts.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("run", help="run a study; takes Snakemake's arguments, such as --cores 2")

    check = commands.add_parser("check", help="try a model on its real weights before spending GPU days")
    check.add_argument("model", help="a name in the catalog, a hub id or a folder")
    check.add_argument("--configfile", type=Path, help="the study whose catalog, prompts and size to use")

    score.add_arguments(commands.add_parser("score", help="score a file of answers"))

    export = commands.add_parser("export", help="write a repaired model that plain transformers loads")
    export.add_argument("model", nargs="?", help="needed if the study repaired several")
    export.add_argument("-o", "--output", type=Path, help="a new folder (default: exports/MODEL)")
    export.add_argument("-d", "--directory", type=Path, default=Path(), help="where the study ran")
    export.add_argument("--train", help="the dataset that the head was trained on (default: training)")
    export.add_argument("--method", choices=["rows", "full"], help="default: rows")
    export.add_argument("--seed", type=int, help="default: the lowest")
    return parser
