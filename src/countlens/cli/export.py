"""`countlens export`."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from countlens.analyses.repair.methods import REPAIRS


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", nargs="?", help="needed if the study repaired several")
    parser.add_argument("-o", "--output", type=Path, help="a new folder (default: exports/MODEL)")
    parser.add_argument("-d", "--directory", type=Path, default=Path(), help="where the study ran")
    parser.add_argument("--train", help="the dataset that a head was trained on (default: training)")
    parser.add_argument("--method", choices=REPAIRS, help="default: rows, or the only one there is")
    parser.add_argument("--adapter-only", action="store_true", help="write the adapter as a PEFT folder, unmerged")
    parser.add_argument("--seed", type=int, help="default: the lowest")


def run(**options: Any) -> int:
    from countlens.analyses.repair.export import export

    print(f"Wrote {export(**options)}")
    return 0
