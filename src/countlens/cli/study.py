"""`countlens study`: a whole study on this machine, with one line of progress, early results and a verdict."""

from argparse import ArgumentParser
from contextlib import chdir
from functools import partial
from pathlib import Path

from countlens.analyses.plan import Plan
from countlens.cli.numbers import parse_cores
from countlens.cli.workflow import run_quietly
from countlens.study import closing
from countlens.study.loading import load_config
from countlens.study.outline import Outline
from countlens.study.yaml_file import read_yaml


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("config", nargs="?", type=Path, help="a YAML file (default: the quick study)")
    parser.add_argument("-d", "--directory", type=Path, default=Path(), help="where the study goes (default: here)")
    parser.add_argument("--cores", type=parse_cores, default="all", metavar="N", help="how many to use (default: all)")


def run(config: Path | None, directory: Path, cores: str) -> int:
    user = read_yaml(config) if config else {}
    arguments = ["--cores", cores]
    if config:
        arguments += ["--configfile", str(config.resolve())]
    directory.mkdir(parents=True, exist_ok=True)
    with chdir(directory):
        outline = Outline(Plan(load_config(user, str(config or "config/config.yaml"))))
        run_quietly(arguments, f"Study '{outline.plan.config.study}'", partial(closing.early, outline))
        print(closing.verdict(outline))
    return 0
