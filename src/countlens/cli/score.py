"""`countlens score`: the metrics of a file of answers."""

from argparse import ArgumentParser
from json import dumps
from pathlib import Path


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", type=Path, help="results/answers/MODEL/DATASET.parquet, or the authors' results.json")
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(file: Path, json: bool) -> int:
    from countlens.scoring.results_file import score_file

    result = score_file(file)
    if json:
        print(dumps(result))
        return 0
    by_prompt = result.pop("by_prompt", {})
    if by_prompt:
        print(" " * 9 + "".join(f"{name:>10}" for name in ("all", *by_prompt)))
    for name in result:
        values = (column[name] for column in (result, *by_prompt.values()))
        cells = ("undefined" if value is None else str(value) if name == "n" else f"{value:.3f}" for value in values)
        print(f"{name:<9}" + "".join(f"{cell:>10}" for cell in cells))
    return 0
