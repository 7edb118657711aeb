"""A counter's error on the test photos, by the number of photos that it learns from.

    python -m benchmarks.counter_curve runs/cells-repair

The folder holds a finished `countlens repair` on one set of photos. Its blocks and scale are kept for every size.
"""

import argparse
import random
from contextlib import chdir
from pathlib import Path

import pandas as pd

from countlens.analyses.repair.methods.counter.calibration import decide
from countlens.analyses.repair.methods.counter.encoding import Encoding, View
from countlens.analyses.repair.methods.counter.examples import read_photos
from countlens.analyses.repair.methods.counter.fitting import fit_head
from countlens.analyses.repair.methods.counter.stamps import CounterStamp
from countlens.analyses.repair.methods.counter.training import flipped_copies
from countlens.analyses.repair.methods.counter.validation import folds_of, joint_decisions
from countlens.core.stamps import read_stamp
from countlens.datasets.file import read_samples, stream_pictures
from countlens.datasets.images import decode_image
from countlens.models.counter.counter import load_counter
from countlens.models.counter.finder import Sighting
from countlens.models.counter.head import normalised
from countlens.models.counter.tiles import read_patches
from countlens.models.local.runtime import choose_runtime
from countlens.models.record import ModelRecord
from countlens.scoring import intervals


def curve(sizes: list[int]) -> pd.DataFrame:
    """In the study's folder. Each size has the photos of the one before it, and more."""
    (weights,) = Path().glob("results/counters/*/0/counter.safetensors")
    stamp = read_stamp(weights, CounterStamp)
    runtime = choose_runtime("auto", stamp.dtype)
    counter = load_counter(ModelRecord.read(Path(f"results/models/{stamp.model}+counter-0.json")), runtime)
    (finder,) = counter.finders
    dataset = Path(f"results/datasets/{stamp.train}.parquet")
    (data,) = read_photos([dataset], [Path(f"results/objects/{stamp.train}.parquet")])
    labels = [one.label for one in data.classes if one]
    encoding, view = Encoding(counter.encoder), View(finder.settings.scale, finder.settings.blocks)

    samples, _ = read_samples(dataset)
    tests = []
    for picture in stream_pictures(dataset, list(samples.index[samples["split"] == "test"])):
        states = read_patches(counter.encoder, decode_image(picture.image), *view, normalised)
        tests.append(([sample for sample in picture.samples if sample.label in labels], states))

    shuffled = random.Random(0).sample(data.examples, len(data.examples))
    rows = []
    for size in sizes:
        examples = shuffled[:size]
        examples += flipped_copies(examples, encoding, view)
        encoding.keep(examples, *view)
        projection = encoding.projection(examples[:30], view)
        folds = folds_of([encoding.encode(example, view, projection) for example in examples], data)
        heads = [fit_head(fold.train, data, stamp.settings.steps, 0, runtime.device) for fold in folds]
        held_out = [one for fold, head in zip(folds, heads, strict=True) for one in fold.sightings(head)]
        decisions = [decide(held_out, index) for index in range(len(labels))]
        decisions = joint_decisions(heads, [image for fold in folds for image in fold.held_out], decisions)
        for questions, states in tests:
            sighting = Sighting.of(heads, projection(states))
            for sample in questions:
                index = labels.index(sample.label)
                error = abs(len(sighting.find(index, decisions[index]).points) - sample.count)
                rows.append({"label": sample.label, "photos": size, "group": sample.group, "error": error})
    by_size = pd.DataFrame(rows).groupby(["label", "photos"])
    return by_size.apply(lambda part: pd.Series(intervals.mean(part["error"], part["group"])._asdict()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("study", type=Path)
    parser.add_argument("--sizes", type=int, nargs="+", default=[5, 15, 60])
    options = parser.parse_args()
    with chdir(options.study):
        print(curve(options.sizes).to_string(float_format="%.2f"))


if __name__ == "__main__":
    main()
