"""Whether anything still works in a study's folder. The system ends a process's claim however that process ends."""

import fcntl
import socket
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TextIO

_CLAIM, _SNAKEMAKES = Path(".snakemake/countlens.lock"), Path(".snakemake/locks")


def claim() -> None:
    """For as long as this process lives."""
    with suppress(OSError):  # Without file locks, nothing is ever taken over either.
        fcntl.flock(_file(), fcntl.LOCK_SH)


def take_over() -> None:
    """Lift the lock that a killed driver left. A claim from another host may not show here, so its lock stays."""
    with suppress(OSError):
        fcntl.flock(file := _file(), fcntl.LOCK_EX | fcntl.LOCK_NB)
        file.seek(0)
        for lock in _SNAKEMAKES.glob("*") if file.read() == socket.gethostname() else ():
            lock.unlink()
    claim()


def sign(local: bool) -> None:
    """A run has begun. The jobs of one on a cluster outlive it in the queue, so it is never taken over."""
    with suppress(OSError):
        _file().truncate(0)
        print(socket.gethostname() * local, end="", file=_file(), flush=True)


@cache
def _file() -> TextIO:
    _CLAIM.parent.mkdir(exist_ok=True)
    return _CLAIM.open("a+")
