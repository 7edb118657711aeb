"""The readers of public benchmarks. A benchmark's entry in the catalog names the one for its files."""

from collections.abc import Callable
from pathlib import Path

from countlens.datasets.photos.bpc import build_bpc
from countlens.datasets.photos.countbenchqa import build_countbenchqa
from countlens.datasets.photos.official import build_official
from countlens.datasets.specs import Benchmark, Downloads

Reader = Callable[[Benchmark, Downloads, Path, Path], None]
"""Takes the benchmark, the limits for downloads, a folder that keeps them, and the dataset file to write."""

READERS: dict[str, Reader] = {
    "table": build_official,
    "fsc147": build_official,
    "pixmo-count": build_bpc,
    "countbenchqa": build_countbenchqa,
}
