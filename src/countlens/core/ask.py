"""python -m countlens.core.ask MODULE:FUNCTION ARGUMENTS: how planning puts a question to the heavy libraries."""

import pkgutil
import sys

from countlens.core.errors import InputError

try:
    print(pkgutil.resolve_name(f"countlens.{sys.argv[1]}")(*sys.argv[2:]))
except ModuleNotFoundError:
    print()
except InputError as error:
    print(error)
    sys.exit(2)
