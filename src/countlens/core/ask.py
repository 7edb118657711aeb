"""How planning puts a question to the heavy libraries, which it must not import and may not have."""

import os
import pkgutil
import subprocess
import sys
from pathlib import Path

from countlens.core.errors import InputError


def ask_library(function: str, arguments: list[str]) -> str:
    """What MODULE:FUNCTION returns in a process of its own; empty where this Python has only Snakemake."""
    line = [sys.executable, "-m", __name__, function, *arguments]
    done = subprocess.run(line, capture_output=True, text=True, env=os.environ | {"PYTHONPATH": _SOURCE})
    if done.returncode:
        raise InputError(done.stdout.strip() or done.stderr)
    return done.stdout.strip()


_SOURCE = str(Path(__file__).parents[2])

if __name__ == "__main__":
    try:
        print(pkgutil.resolve_name(f"countlens.{sys.argv[1]}")(*sys.argv[2:]))
    except ModuleNotFoundError:
        pass
    except InputError as error:
        print(error)
        sys.exit(2)
