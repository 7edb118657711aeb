"""The `countlens` command. A subcommand imports torch only as it runs, so that `--help` doesn't wait for it."""

import argparse
import os
import sys
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import NoReturn

from countlens.cli import check, count, evaluate, export, init, prune, repair, score, study
from countlens.cli.workflow import snakemake_command
from countlens.core import __version__
from countlens.core.errors import InputError
from countlens.study.yaml_file import read_yaml

_COMMANDS = {
    "evaluate": (evaluate, "find how well a model counts the things in labelled photos, or in a public benchmark"),
    "repair": (repair, "teach a model to count the things in your labelled photos, and export it"),
    "count": (count, "count the things in a folder of photos that have no labels"),
    "init": (init, "write a config for a study of a model, and say what it will cost"),
    "study": (study, "run a study on this machine, with one line of progress and a verdict at the end"),
    "check": (check, "try a model on its real weights before spending GPU days"),
    "score": (score, "score a file of answers"),
    "export": (export, "write a study's repaired model to a folder of its own"),
    "prune": (prune, "list the stored results that a study's config doesn't use, and delete them on request"),
}


def main(argv: Sequence[str] | None = None) -> int:
    try:
        return _dispatch(sys.argv[1:] if argv is None else list(argv))
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("\nStopped. Finished work is kept: run the same command to go on.", file=sys.stderr)
        return 130


def _dispatch(argv: list[str]) -> int:
    if argv[:1] == ["run"]:
        _become_snakemake(argv[1:])
    parser = argparse.ArgumentParser(prog="countlens", description="How well a vision-language model counts.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("run", help="run a study through Snakemake, with its arguments and its full output")
    for name, (module, purpose) in _COMMANDS.items():
        module.add_arguments(commands.add_parser(name, help=purpose))
    options = vars(parser.parse_args(argv))
    module, _ = _COMMANDS[options.pop("command")]
    return int(module.run(**options))


def _become_snakemake(arguments: list[str]) -> NoReturn:
    for flag, file in pairwise(arguments):  # Of a syntax error, Snakemake names neither the file nor the line.
        if flag in ("--configfile", "--configfiles") and file.endswith((".yaml", ".yml")):
            read_yaml(Path(file))
    os.execv(sys.executable, snakemake_command(arguments))
