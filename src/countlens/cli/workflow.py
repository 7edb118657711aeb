"""Running Snakemake for a command: its chatter goes to a log, and the terminal gets one line of progress."""

import os
import signal
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from tqdm import tqdm

from countlens.core.errors import ERRORS, InputError
from countlens.core.jobs import TICKS
from countlens.study.config import workflow_root

_LOG = Path("logs/run.log")


def run_quietly(config: Path, targets: Sequence[str], doing: str, total: int, then: str = "") -> None:
    """In the current folder. `total` is the number of questions that the jobs will answer."""
    _LOG.parent.mkdir(exist_ok=True)
    (ticks := _LOG.with_name(".ticks").absolute()).write_bytes(b"")
    line = [sys.executable, "-m", "snakemake", "-s", str(workflow_root() / "Snakefile"), *targets]
    line += ["--cores", "all", "--configfile", str(config)]
    with _LOG.open("w") as log:
        process = subprocess.Popen(line, stdout=log, stderr=log, env=os.environ | {TICKS: str(ticks)})
    try:
        _follow(process, lambda: ticks.stat().st_size, doing, total, then)
    except KeyboardInterrupt:
        process.send_signal(signal.SIGINT)
        process.wait()
        raise
    if process.returncode:
        raise InputError(_failure())


def _follow(process: "subprocess.Popen[bytes]", done: Callable[[], int], doing: str, total: int, then: str) -> None:
    """Time left is reckoned from the first answers on, since loading a model says nothing about its pace."""
    form = "{desc}: {n} of {total} questions, {remaining} left" if total else "{desc}"
    pause = 1 if sys.stderr.isatty() else 30
    with tqdm(desc=doing, total=total or None, bar_format=form, smoothing=0, mininterval=pause, miniters=1) as bar:
        while process.poll() is None:
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.5)
            if (now := min(done(), total)) > bar.n:
                if not bar.n:
                    bar.reset()
                    bar.initial = bar.n = now
                bar.update(now - bar.n)
                if now == total:
                    bar.bar_format = f"{{desc}}: {{n}} of {{total}} questions. {then}"
                    bar.refresh()


def _failure() -> str:
    """The jobs' own messages, else those of planning, else the end of the log."""
    lines = _LOG.read_text(encoding="utf-8", errors="replace").splitlines()
    if any(line.startswith("Building DAG") for line in lines) and (left := sorted(ERRORS.glob("*.txt"))):
        return "\n\n".join(path.read_text(encoding="utf-8") for path in left).removeprefix("Error: ")
    first = next((index for index, line in enumerate(lines) if line.startswith("Error: ")), None)
    if first is not None:
        return "\n".join(lines[first:]).removeprefix("Error: ")
    return "\n".join([f"the run failed. The end of {_LOG.absolute()} says:", *lines[-25:]])
