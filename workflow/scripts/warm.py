"""A server from which jobs fork: warm.py ADDRESS LIBRARY..."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "src"))  # The same copy of countlens as the Snakefile takes

from countlens.launcher.warm import serve

serve(sys.argv[1], sys.argv[2:])
