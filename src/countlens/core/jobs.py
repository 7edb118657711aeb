"""How a workflow script runs: output to its log, progress to the terminal, a user's error as one message."""

import argparse
import errno
import fcntl
import gc
import inspect
import json
import logging
import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO, TypeVar

from tqdm import tqdm

from countlens.core.errors import InputError

T = TypeVar("T")

_terminal: TextIO | None = None
_PARSERS: dict[Any, Callable[[str], Any]] = {Path: Path, list[Path]: Path, int: int, str: str}


def progress(items: Iterable[T], description: str, total: int | None = None) -> Iterable[T]:
    """Show a bar once the work has taken a few seconds; in a batch job, a line a minute."""
    stream = _terminal or sys.stderr
    interval = 0.5 if stream.isatty() else 60
    return tqdm(items, desc=description, total=total, file=stream, delay=3, mininterval=interval)


@contextmanager
def logged(log: str | Path) -> Iterator[None]:
    """Send all output to `log`. An error that the user can fix ends it as a message, not a traceback."""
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
        sys.exit(f"Error: {error}")
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        message = "Error: the disk is full. Free some space and run again: finished jobs are kept."
        print(message, file=_terminal, flush=True)  # The log is on that disk too.
        sys.exit(message)


def launch(main: Callable[..., None]) -> None:
    """Call `main` with a shell rule's arguments: an option per parameter, JSON where it is no path or scalar."""
    parser = argparse.ArgumentParser(description=main.__doc__)
    parser.add_argument("--log", required=True)
    for name, parameter in inspect.signature(main).parameters.items():
        parser.add_argument(
            f"--{name.replace('_', '-')}",
            type=_PARSERS.get(parameter.annotation, json.loads),
            nargs="*" if parameter.annotation == list[Path] else None,
            required=True,
        )
    arguments = vars(parser.parse_args())
    with logged(arguments.pop("log")):
        main(**arguments)


def claim_gpu(n_gpus: int, locks: Path = Path(".snakemake/gpus")) -> int:
    """Wait for a GPU that no other job of this study holds. The claim ends with the process, however that ends."""
    locks.mkdir(parents=True, exist_ok=True)
    while True:
        for index in range(n_gpus):
            descriptor = os.open(locks / str(index), os.O_CREAT | os.O_RDWR)
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                os.close(descriptor)
            else:
                return index
        time.sleep(1)
