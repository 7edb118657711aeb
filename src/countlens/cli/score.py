"""`countlens score`: the metrics of one file of answers."""

import argparse
import sys
from json import dumps
from pathlib import Path
from typing import Any

from countlens.core.errors import InputError

_EXAMPLES = 3


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file",
        type=Path,
        help="results/answers/MODEL/DATASET.parquet or the authors' results.json; "
        "with --answer and --truth, any CSV, TSV, Parquet, JSON or JSON Lines log",
    )
    parser.add_argument("--answer", metavar="COLUMN", help="the model's answers; a nested field is written doc.answer")
    parser.add_argument("--truth", metavar="COLUMN", help="the true counts")
    parser.add_argument("--label", metavar="COLUMN", help="what was to be counted, or the question")
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(file: Path, json: bool, answer: str | None, truth: str | None, label: str | None) -> int:
    from countlens.scoring.results_file import score_file, score_log

    if answer is None and truth is None and label is None:
        metrics = score_file(file)
        _print(metrics, json)
        if metrics["unparsed"] == 100:
            print("No answer could be read, so the accuracy of 0 says nothing about counting.", file=sys.stderr)
        return 0
    if not answer or not truth:
        missing = " and ".join(
            f"--{name} COLUMN" for name, given in (("answer", answer), ("truth", truth)) if not given
        )
        raise InputError(f"To score {file} as a log, name both its answers and its true counts: add {missing}.")
    metrics, disagreements, unread = score_log(file, answer, truth, label)
    _print(metrics, json)
    notes = [f"The paper's first-number rule would read {disagreements} of {metrics['n']} answers differently."]
    if len(unread) == metrics["n"]:
        notes.append(
            f"No answer could be read, so the accuracy of 0 says nothing about counting. Check that {answer!r} "
            "holds the model's answers, and that a token limit didn't cut them off. For example:"
        )
    elif unread:
        notes.append(
            f"No count was read in {len(unread)} of {metrics['n']} answers, which count as wrong. For example:"
        )
    notes += [
        f"  {place}: {raw if len(raw) <= 120 else f'{raw[:50]} ... {raw[-65:]}'!r}" for place, raw in unread[:_EXAMPLES]
    ]
    print("\n".join(notes), file=sys.stderr)
    return 0


def _print(result: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print(dumps(result))
        return
    by_prompt = result.pop("by_prompt", {})
    if by_prompt:
        print(" " * 9 + "".join(f"{name:>10}" for name in ("all", *by_prompt)))
    for name in result:
        values = (column[name] for column in (result, *by_prompt.values()))
        cells = ("undefined" if value is None else str(value) if name == "n" else f"{value:.3f}" for value in values)
        print(f"{name:<9}" + "".join(f"{cell:>10}" for cell in cells))
