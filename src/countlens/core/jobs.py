"""How every job runs: output to its log, progress to the terminal, a user's error as one message."""

import errno
import gc
import inspect
import logging
import os
import pkgutil
import shutil
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO, TypeVar

from tqdm import tqdm

from countlens.core import claims, events, recipes, stamps
from countlens.core.errors import InputError, leave_error

T = TypeVar("T")

_terminal: TextIO | None = None
_job = ""
_ready = 0.0
_ALMOST = 0.999  # A job is done only once its outputs are written.


def progress(
    items: Iterable[T], description: str, total: int | None = None, size: Callable[[T], int] = lambda _: 1,
    main: bool = False,
) -> Iterator[T]:  # fmt: skip
    """Show a bar once the work has taken a few seconds; in a batch job, a line a minute.

    The `main` loop of a job stands for all of it, in the time left of the whole run.
    """
    stream, done = _terminal or sys.stderr, 0
    total = len(items) if isinstance(items, Sized) and total is None else total
    pause = 0.5 if stream.isatty() else 60
    with tqdm(desc=description, total=total, file=stream, delay=3, mininterval=pause, smoothing=0) as bar:
        for item in items:
            yield item
            bar.update(size(item))
            if main and total and _job:
                events.tell(job=_job, share=min((done := done + size(item)) / total, _ALMOST))


def launch(job: Any, on_demand: Mapping[str, Callable[[], Any]]) -> None:
    """Call the function that the rule's `call` names. Each parameter gets the value of that name in the rule.

    `inputs` is all the named inputs, and `outputs` all the outputs.
    """
    global _job
    claims.claim()
    events.tell(job=(_job := job.log[0]), share=0)
    with _logged(job.log[0]):
        version = job.params.get("version")
        made = recipes.recipe(job.params.get("settings", {}), map(Path, job.input), cheap=version is None)
        stamps.of_this_job.update(recipe=made, version=version or 1)
        given = {"inputs": {name: _paths(files) for name, files in job.input.items()}, "outputs": list(job.output)}
        for part in (job.wildcards, job.resources, job.params, job.input, job.output):
            given |= dict(part.items())
        function = pkgutil.resolve_name(f"countlens.{job.params.call}")
        converters: dict[Any, Callable[[Any], Any]] = {Path: Path, list[Path]: _paths, int: int}
        arguments = {
            name: on_demand[name]() if name in on_demand else converters.get(kind.annotation, _same)(given[name])
            for name, kind in inspect.signature(function).parameters.items()
        }
        ready()
        function(**arguments)
        worked = time.time() - _ready
        for path in job.output:
            recipes.record(Path(path), made)
    events.tell(job=_job, share=1, worked=worked)


def ready() -> None:
    """The job's start-up ends here, unless a later call says otherwise."""
    global _ready
    _ready = time.time()


def _paths(files: str | Iterable[str]) -> list[Path]:
    return [Path(files)] if isinstance(files, str) else list(map(Path, files))


def _same(value: T) -> T:
    return value


@contextmanager
def _logged(log: str) -> Iterator[None]:
    global _terminal
    _terminal = os.fdopen(os.dup(2), "w")
    with Path(log).open("w") as stream:
        os.dup2(stream.fileno(), 1)
        os.dup2(stream.fileno(), 2)
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(message)s")
    logging.getLogger("countlens").setLevel(logging.INFO)
    # Importing transformers makes a million objects that all stay. Searching them for garbage, then and
    # again at exit, would add seconds to every job.
    gc.set_threshold(100_000)
    try:
        yield
        gc.freeze()
    except InputError as error:
        leave_error(error)
        if not shutil.disk_usage(log).free:
            print(f"Error: {error}", file=_terminal, flush=True)
        sys.exit(f"Error: {error}")
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        message = "Error: the disk is full. Free some space and run again: finished jobs are kept."
        print(message, file=_terminal, flush=True)  # The log is on that disk too.
        sys.exit(message)
