"""The `countlens` command."""

import argparse
import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from countlens import __version__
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
                _score(options["file"], options["json"])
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

    score = commands.add_parser("score", help="score a file of answers")
    score.add_argument("file", type=Path, help="results/answers/MODEL/DATASET.parquet, or the authors' results.json")
    score.add_argument("--json", action="store_true", help="print JSON")

    export = commands.add_parser("export", help="write a repaired model that plain transformers loads")
    export.add_argument("model", nargs="?", help="needed if the study repaired several")
    export.add_argument("-o", "--output", type=Path, help="a new folder (default: exports/MODEL)")
    export.add_argument("-d", "--directory", type=Path, default=Path(), help="where the study ran")
    export.add_argument("--train", help="the dataset that the head was trained on (default: training)")
    export.add_argument("--method", choices=["rows", "full"], help="default: rows")
    export.add_argument("--seed", type=int, help="default: the lowest")
    return parser


def _score(file: Path, as_json: bool) -> None:
    from countlens.scoring.results_file import score_file

    result = score_file(file)
    if as_json:
        print(json.dumps(result))
        return
    by_prompt = result.pop("by_prompt", {})
    if by_prompt:
        print(" " * 9 + "".join(f"{name:>10}" for name in ("all", *by_prompt)))
    for name in result:
        values = (column[name] for column in (result, *by_prompt.values()))
        cells = ("undefined" if value is None else str(value) if name == "n" else f"{value:.3f}" for value in values)
        print(f"{name:<9}" + "".join(f"{cell:>10}" for cell in cells))
