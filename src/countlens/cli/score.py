"""`countlens score`: the metrics of one file of answers."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterator
from json import dumps
from pathlib import Path
from typing import TYPE_CHECKING

from countlens.core.errors import InputError

if TYPE_CHECKING:
    from countlens.scoring.results_file import Metrics, Part, ScoredFile, ScoredLog

_EXAMPLES = 3
_NOTHING_READ = "No answer could be read, so the accuracy of 0 says nothing about counting."
_NO_GROUPS = (
    "There are no intervals, since only the file's study knows which images belong together. Score the file where it "
    "lies in the study, under results/answers/."
)
_AUTHORS_GROUPS = (
    "The intervals take the file's top keys as independent images. For scenes that share a layout they are too narrow."
)
_TRAINED = (
    "Left out {n_trained} of {n_answers} answers: the model was trained on this dataset, so only its test split is "
    "scored. Compare it with another model in results/tables/repair.csv, where both have the same questions."
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file",
        type=Path,
        help="results/answers/MODEL/DATASET.parquet or the authors' results.json; "
        "with --answer and --truth, any CSV, TSV, .xlsx, Parquet, JSON or JSON Lines log",
    )
    parser.add_argument("--answer", metavar="COLUMN", help="the model's answers; a nested field is written doc.answer")
    parser.add_argument("--truth", metavar="COLUMN", help="the true counts")
    parser.add_argument(
        "--label", metavar="COLUMN", help="what was to be counted, or the question (default: a column such as question)"
    )
    parser.add_argument("--by", metavar="COLUMN", help="also score the rows of each value of this column apart")
    parser.add_argument(
        "--group",
        metavar="COLUMN",
        help="rows that share a value are not independent (default: a column such as image_id or file_name)",
    )
    parser.add_argument(
        "--only-counts",
        action="store_true",
        help='leave out every row whose truth is no count; by default, only those without a number, such as "yes"',
    )
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(
    file: Path,
    json: bool,
    answer: str | None,
    truth: str | None,
    label: str | None,
    by: str | None,
    group: str | None,
    only_counts: bool,
) -> int:
    # Imported here, so that the other commands start without pandas.
    from countlens.scoring.logs import Scoring
    from countlens.scoring.results_file import score_file, score_log

    show = _print_json if json else _print_text
    if answer is None and truth is None and label is None and group is None and not only_counts:
        scored = score_file(file, by)
        show(scored.metrics, scored.by_prompt, scored.n_trained, by, scored.parts)
        for note in _file_notes(scored, file):
            print(note, file=sys.stderr)
        return 0

    if not answer or not truth:
        options = {"--answer COLUMN": answer, "--truth COLUMN": truth}
        missing = " and ".join(option for option, given in options.items() if not given)
        raise InputError(f"To score {file} as a log, name both its answers and its true counts: add {missing}.")
    log = score_log(file, Scoring(answer, truth, label, group, by, only_counts))
    show(log.metrics, {}, len(log.left_out), by, log.parts)
    print("\n".join(_log_notes(log, answer)), file=sys.stderr)
    return 0


def _file_notes(scored: ScoredFile, file: Path) -> Iterator[str]:
    if scored.n_trained:
        yield _TRAINED.format(n_trained=scored.n_trained, n_answers=scored.n_trained + scored.metrics.n)
    if scored.metrics.unparsed == 100:
        yield _NOTHING_READ
    if scored.metrics.groups is None:
        yield _NO_GROUPS
    elif file.suffix.lower() == ".json":
        yield _AUTHORS_GROUPS


def _log_notes(log: ScoredLog, answer_column: str) -> Iterator[str]:
    n, n_unread = log.metrics.n, len(log.unread)
    if log.left_out:
        yield f"Left out {len(log.left_out)} of {n + len(log.left_out)} rows as no counting questions. For example:"
    for place, reason in log.left_out[:_EXAMPLES]:
        yield f"  {place}: {reason}"
    if log.grouped_by:
        yield f"The 95% intervals keep the rows with one {log.grouped_by} together."
    else:
        yield (
            "The 95% intervals take each row as independent. If several are about one image, name the column of "
            "images with --group."
        )
    yield f"The paper's first-number rule would read {log.disagreements} of {n} answers differently."
    if log.n_unlabelled:
        yield (
            f"{log.n_unlabelled} of {n} answers have several numbers and no question, so the wrong one may be read. "
            "Name the column of questions with --label."
        )
    if n_unread == n:
        yield (
            f"{_NOTHING_READ} Check that {answer_column!r} holds the model's answers, "
            "and that a token limit didn't cut them off. For example:"
        )
    elif n_unread:
        yield f"No count was read in {n_unread} of {n} answers, which count as wrong. For example:"
    for place, raw in log.unread[:_EXAMPLES]:
        shown = raw if len(raw) <= 120 else f"{raw[:50]} ... {raw[-65:]}"
        yield f"  {place}: {shown!r}" if raw else f"  {place}: no answer"


def _print_json(
    overall: Metrics, by_prompt: dict[str, Metrics], n_left_out: int, by: str | None, parts: list[Part]
) -> None:
    result = overall._asdict()
    if by:
        result["by_column"] = by
    if n_left_out:
        result["left_out"] = n_left_out
    if by_prompt:
        result["by_prompt"] = {prompt: metrics._asdict() for prompt, metrics in by_prompt.items()}
    for part in parts:
        whole = result["by_prompt"][part.prompt] if by_prompt else result
        whole.setdefault("by", {})[part.value] = part.metrics._asdict()
    print(dumps(result))


def _print_text(
    overall: Metrics, by_prompt: dict[str, Metrics], n_left_out: int, by: str | None, parts: list[Part]
) -> None:
    headings = ["all", *by_prompt]
    width = max(10, *(len(heading) + 1 for heading in headings))
    if by_prompt:
        _print_row("", headings, width)
    columns = [overall, *by_prompt.values()]
    for name in overall._fields:
        _print_row(name, [_format(getattr(column, name)) for column in columns], width)
    if n_left_out:
        _print_row("left_out", [str(n_left_out)], width)
    if by:
        print()
        _print_parts(by, parts)


def _print_row(name: str, cells: list[str], width: int) -> None:
    print(name.ljust(9) + "".join(f" {cell}".rjust(width) for cell in cells))


def _print_parts(by: str, parts: list[Part]) -> None:
    """A line for each part, with the 95% intervals in brackets."""
    lines = [[by, "n", "groups", "accuracy", "mae", "rmse", "unparsed"]]
    for value, prompt, metrics in parts:
        name = value if value.isprintable() else repr(value)
        lines.append(
            [
                f"{prompt}: {name}" if prompt else name,
                _format(metrics.n),
                _format(metrics.groups),
                _with_interval(metrics.accuracy, metrics.ci_low, metrics.ci_high, digits=1),
                _with_interval(metrics.mae, metrics.mae_low, metrics.mae_high, digits=2),
                _with_interval(metrics.rmse, metrics.rmse_low, metrics.rmse_high, digits=2),
                f"{metrics.unparsed:.1f}",
            ]
        )
    name_width, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
    for name, *cells in lines:
        print(name.ljust(name_width), *map(str.rjust, cells, widths), sep="  ")


def _with_interval(value: float | None, low: float | None, high: float | None, digits: int) -> str:
    if value is None:
        return "undefined"
    if low is None or high is None:
        return f"{value:.{digits}f}"
    return f"{value:.{digits}f} ({low:.{digits}f} to {high:.{digits}f})"


def _format(value: float | None) -> str:
    if value is None:
        return "undefined"
    return str(value) if isinstance(value, int) else f"{value:.3f}"
