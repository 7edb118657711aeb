"""Running Snakemake for a command: its output goes to a log, and the terminal gets one line of progress."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from tqdm import tqdm

from countlens.core import claims, events
from countlens.core.errors import ERRORS, InputError
from countlens.core.files import write_text
from countlens.core.records import key_behind
from countlens.launcher import warm
from countlens.study.loading import workflow_root
from countlens.study.store import key_and_view
from countlens.study.workload import Workload, duration

TIMING = Path("logs/timing.csv")
_LOG = Path("logs/run.log")
_LAST_LINES = 25
# Snakemake's own rate of 100 jobs a second. It reviews all waiting jobs once in each timespan for each finished job.
_RATE_LIMIT = ["--max-jobs-per-timespan", "6000/1m"]

Remarks = Callable[[Path], Iterable[str]]
"""From the view of a result that has just been made to the lines to print about it."""


def snakemake_command(arguments: Sequence[str], snakefile: str = "Snakefile") -> list[str]:
    return [sys.executable, "-m", "snakemake", "-s", str(workflow_root() / snakefile), *arguments]


def _driver_command(arguments: Sequence[str], snakefile: str) -> list[str]:
    """A user's profile may be for a cluster, and have a rate limit of its own."""
    root = workflow_root()
    has_profile = "SNAKEMAKE_PROFILE" in os.environ or "--profile" in arguments
    rate_limit = [] if has_profile else _RATE_LIMIT
    return [
        sys.executable,
        str(root / "workflow/scripts/driver.py"),
        "-s",
        str(root / snakefile),
        *rate_limit,
        *arguments,
    ]


def _jobs_done(workload: Workload) -> str:
    jobs = workload.jobs.values()
    return f"{sum(job.is_done for job in jobs)} of {len(jobs)} jobs done"


def run_quietly(
    arguments: Sequence[str],
    doing: str,
    remarks: Remarks = lambda _: (),
    snakefile: str = "Snakefile",
    describe: Callable[[Workload], str] = _jobs_done,
) -> None:
    """Run Snakemake in the current folder. Raises InputError with the cause if it fails.

    `describe` words how much is done.
    """
    claims.require_free()
    begun = time.time()
    _LOG.parent.mkdir(exist_ok=True)
    # The log takes its name only once jobs begin, so that a run with nothing to do leaves the last one's log.
    own_log = _LOG.with_name(f".{os.getpid()}.log").absolute()
    events_file = own_log.with_suffix(".events")
    run = _FollowedRun(events.Reader(events_file), own_log, remarks, describe)
    try:
        with warm.servers(workflow_root() / "workflow/scripts/warm.py") as addresses:
            environment = os.environ | addresses | {events.FILE: str(events_file)}
            status = _follow(_driver_command(arguments, snakefile), environment, run, doing)
        if status:
            raise InputError(run.failure())
        if run.workload:
            write_text(TIMING, run.workload.timing(begun))
    finally:
        own_log.unlink(missing_ok=True)
        events_file.unlink()


@dataclass
class _FollowedRun:
    reader: events.Reader
    log: Path
    remarks: Remarks
    describe: Callable[[Workload], str]
    workload: Workload | None = None  # Once jobs have begun
    refusal: str | None = None
    unpublished: dict[Path, str] = field(default_factory=dict)  # By its view, the key of each new result

    def news(self) -> list[str]:
        """Take in the events since the last call, and return the lines to print."""
        lines = []
        for event in self.reader.news():
            if isinstance(event, events.RunRefused):
                self.refusal = event.message
            elif isinstance(event, events.RunStarted):
                self.workload = Workload(event)
                self.log = self.log.replace(_LOG)
                lines += event.notes
            elif self.workload and event.job in self.workload.jobs:
                self.workload.note(event)
                if event.share == 1:
                    self._await_views(self.workload.jobs[event.job].planned.outputs)
        for view, key in list(self.unpublished.items()):
            if key_behind(view) == key:
                del self.unpublished[view]
                lines += self.remarks(view)
        return lines

    def _await_views(self, outputs: list[str]) -> None:
        for key, view in filter(None, map(key_and_view, outputs)):
            self.unpublished[view] = key

    def state(self) -> str | None:
        if self.workload is None:
            return None
        text = self.describe(self.workload)
        seconds = self.workload.seconds_left(time.time())
        return text if seconds is None else f"{text}, {duration(seconds)} left"

    def failure(self) -> str:
        """The message of the run or of its jobs if there is one, and else the ends of the logs."""
        if self.refusal:
            return self.refusal
        if self.workload is None:
            return "\n".join(_last_lines(self.log))
        if messages := [path.read_text(encoding="utf-8") for path in sorted(ERRORS.glob("*.txt"))]:
            return "\n\n".join(messages).removeprefix("Error: ")
        job_logs = [Path(log) for log in self.workload.unfinished() if Path(log).is_file() and _last_lines(Path(log))]
        paragraphs = [f"a job failed. Snakemake's own output is in {self.log.absolute()}."]
        for log in job_logs or [self.log]:
            paragraphs.append("\n".join([f"The end of {log.absolute()} says:", *_last_lines(log)]))
        return "\n\n".join(paragraphs)


def _follow(command: list[str], environment: dict[str, str], run: _FollowedRun, doing: str) -> int:
    """Run Snakemake to its end, and return its exit status."""
    with run.log.open("w") as log:
        process = subprocess.Popen(command, stdout=log, stderr=log, env=environment)
    try:
        _show_progress(process, run, doing)
    except KeyboardInterrupt:
        process.send_signal(signal.SIGINT)
        process.wait()
        raise
    return process.returncode


def _show_progress(process: "subprocess.Popen[bytes]", run: _FollowedRun, doing: str) -> None:
    """Until the process ends. Off a terminal, the progress is a line a minute."""
    on_terminal = sys.stderr.isatty()
    last_line_at = time.monotonic()
    with tqdm(desc=doing, bar_format="{desc}", mininterval=1, miniters=0, leave=False, disable=not on_terminal) as bar:
        while process.returncode is None:
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.5)
            for line in run.news():
                bar.write(line)
                sys.stdout.flush()
            state = run.state()
            if state and on_terminal:
                bar.set_description_str(f"{doing}: {state}", refresh=False)
                bar.update(0)
            elif state and time.monotonic() - last_line_at >= 60:
                print(f"{doing}: {state}", file=sys.stderr, flush=True)
                last_line_at = time.monotonic()


def _last_lines(log: Path) -> list[str]:
    return log.read_text(encoding="utf-8", errors="replace").splitlines()[-_LAST_LINES:]
