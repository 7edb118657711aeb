"""Run the cases, and write results/benchmarks.csv."""

import argparse
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import pandas as pd

from benchmarks.adapter import adapter
from benchmarks.causal import causal
from benchmarks.count import count
from benchmarks.cpu_tuning import cpu_tuning
from benchmarks.inference import dual_encoder, inference
from benchmarks.peer import peer
from benchmarks.probes import probes
from benchmarks.quantifiers import quantifiers
from benchmarks.quick_study import quick_study
from benchmarks.random_7b import save_random_7b
from benchmarks.repair import repair
from benchmarks.scale import scale
from benchmarks.subjects import CONFIG, free_memory
from benchmarks.timing import Result
from countlens.models.specs import ModelSource
from countlens.scoring.writing import write_tables

# Each case is given the generative model that is measured. Some have no use for it.
CASES: dict[str, Callable[[ModelSource], Iterator[Result]]] = {
    "inference": inference,
    "dual-encoder": lambda _: dual_encoder(),
    "quantifiers": quantifiers,
    "probes": lambda _: probes(),
    "repair": repair,
    "adapter": adapter,
    "causal": causal,
    "count": count,
    "peer": peer,
    "scale": scale,
    "quick-study": lambda _: quick_study(),
    "cpu-tuning": lambda _: cpu_tuning(),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=list(CASES))
    parser.add_argument("--random-7b", action="store_true", help="in place of SmolVLM; needs an 80 GB GPU")
    parser.add_argument("--counter", type=Path, help="an export for the case `count`, in place of an untrained one")
    options = parser.parse_args()
    CASES["count"] = partial(count, exported=options.counter)
    if not options.random_7b:
        _run(options.cases or list(CASES), CONFIG.catalog["smolvlm-500m"].source)
        return
    without_downloads = [case for case in CASES if case != "dual-encoder"]
    with tempfile.TemporaryDirectory() as folder:
        save_random_7b(Path(folder))
        _run(options.cases or without_downloads, ModelSource(checkpoint=folder))


def _run(cases: list[str], source: ModelSource) -> None:
    """The file is written after each result, so that a run that is stopped leaves what it had."""
    results = []
    for case in cases:
        free_memory()
        for result in CASES[case](source):
            print(result, flush=True)
            results.append(result)
            write_tables({"benchmarks": _table(results)}, ["results/benchmarks.csv"])
    if results:
        print(_table(results).to_string(index=False, float_format="%.4g"))


def _table(results: list[Result]) -> pd.DataFrame:
    table = pd.DataFrame(results)
    table.insert(3, "ratio", table["baseline_s"] / table["ours_s"])
    return table


if __name__ == "__main__":
    main()
