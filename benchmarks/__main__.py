"""Run the cases, and write results/benchmarks.csv."""

import argparse
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path

import pandas as pd

from benchmarks.adapter import adapter
from benchmarks.causal import causal
from benchmarks.count import count
from benchmarks.cpu_tuning import cpu_tuning
from benchmarks.first_run import first_run
from benchmarks.inference import dual_encoder, inference
from benchmarks.peer import peer
from benchmarks.probes import probes
from benchmarks.quantifiers import quantifiers
from benchmarks.random_7b import save_random_7b
from benchmarks.repair import repair
from benchmarks.scale import scale
from benchmarks.subjects import CONFIG, free_memory
from benchmarks.timing import Result
from countlens.core.errors import InputError
from countlens.models.specs import ModelSource
from countlens.scoring.writing import write_tables

Case = Callable[[], Iterator[Result]]

PHOTOS = Path("../shared/photos")
_SMOLVLM = CONFIG.catalog["smolvlm-500m"].source
_PEER_IMAGES = 16


def cases(
    source: ModelSource = _SMOLVLM, photos: Path = PHOTOS, n_images: int = _PEER_IMAGES, counter: Path | None = None
) -> dict[str, Case]:
    """By name, in the order in which they run. `source` is the generative model that is measured."""
    return {
        "first-run": first_run,
        "peer-few-images": partial(peer, source, "peer-few-images", photos, n_images=4, n_labels=1),
        "peer-one-question": partial(peer, source, "peer-one-question", photos, n_images, n_labels=1),
        "peer": partial(peer, source, "peer", photos, n_images, n_labels=4),
        "inference": partial(inference, source),
        "cpu-tuning": cpu_tuning,
        "dual-encoder": dual_encoder,
        "quantifiers": partial(quantifiers, source),
        "probes": probes,
        "repair": partial(repair, source),
        "adapter": partial(adapter, source),
        "causal": partial(causal, source),
        "count": partial(count, source, counter),
        "scale": partial(scale, source),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=list(cases()))
    parser.add_argument("--photos", type=Path, default=PHOTOS, help="a folder with coco/ in it (default: %(default)s)")
    parser.add_argument("--images", type=int, default=_PEER_IMAGES, help="for `peer` and `peer-one-question`")
    parser.add_argument("--random-7b", action="store_true", help="in place of SmolVLM; needs an 80 GB GPU")
    parser.add_argument("--counter", type=Path, help="an export for the case `count`, in place of an untrained one")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        source, names = _SMOLVLM, list(cases())
        if options.random_7b:
            save_random_7b(Path(folder))
            source = ModelSource(checkpoint=folder)
            names.remove("dual-encoder")  # It needs a download.
        known = cases(source, options.photos, options.images, options.counter)
        failed = run_cases({name: known[name] for name in options.cases or names})
    if failed:
        print(f"These cases failed, for the reasons above: {', '.join(failed)}.", file=sys.stderr)
    return 1 if failed else 0


def run_cases(chosen: Mapping[str, Case]) -> list[str]:
    """Run all, and return the names of those that failed. The file is written after each result."""
    results, failed = [], []
    for name, case in chosen.items():
        free_memory()
        begun = time.perf_counter()
        try:
            for result in case():
                print(result, flush=True)
                results.append(result)
                write_tables({"benchmarks": _table(results)}, ["results/benchmarks.csv"])
        except InputError as error:
            print(f"Error in the case {name}: {error}", file=sys.stderr)
            failed.append(name)
        except Exception:
            traceback.print_exc()
            failed.append(name)
        print(f"The case {name} took {time.perf_counter() - begun:.0f} s.", flush=True)
    if results:
        print(_table(results).to_string(index=False, float_format="%.4g"))
    return failed


def _table(results: list[Result]) -> pd.DataFrame:
    table = pd.DataFrame(results)
    table.insert(3, "ratio", table["baseline_s"] / table["ours_s"])
    return table


if __name__ == "__main__":
    sys.exit(main())
