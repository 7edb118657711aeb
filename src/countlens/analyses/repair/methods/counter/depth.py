"""The counter as a probe: after which of the encoder's blocks can the objects be read?

Each scene is shown whole, in one tile. The same head is trained for as long on each block, and on what the connector
hands to the decoder. It learns on crowded scenes, takes its threshold from others of those, and is tested on the
baseline.
"""

import itertools
import random
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from PIL import Image
from torch import Tensor

from countlens.analyses.repair.methods.counter.calibration import HeldOut, decide, quality
from countlens.analyses.repair.methods.counter.encoding import fit_projection
from countlens.analyses.repair.methods.counter.examples import TrainingSet, read_scenes
from countlens.analyses.repair.methods.counter.fitting import Encoded, fit_head
from countlens.analyses.repair.methods.counter.stamps import DepthStamp
from countlens.analyses.repair.specs import DepthProbe
from countlens.core.jobs import progress
from countlens.core.parquet import write_parquet
from countlens.datasets.boxes import Box, true_boxes
from countlens.datasets.file import Sample, read_samples, stream_samples
from countlens.datasets.images import decode_image
from countlens.models.counter.finder import Sighting
from countlens.models.counter.head import CELLS_PER_PATCH, normalised
from countlens.models.counter.settings import Decision
from countlens.models.local.dual import DualEncoder
from countlens.models.local.generative import WhiteBox
from countlens.models.local.patches import CONNECTOR, PatchEncoder
from countlens.scoring.points import n_matched

_IMAGES_FOR_PROJECTION = 12
_VALIDATION_SHARE = 1 / 6  # Beside the training scenes
_TEST_SHARE = 3 / 4


def probe_depth(model: WhiteBox | DualEncoder, scenes: Path, test: Path, settings: DepthProbe, output: Path) -> None:
    """Write a row for each block and each test scene."""
    encoder = PatchEncoder.of(model)
    data = read_scenes(scenes)
    train = [one for one in data.examples if one.split == "train"][: settings.scenes]
    validation = [one for one in data.examples if one.split == "validation"]
    examples = train + validation[: max(round(_VALIDATION_SHARE * len(train)), 1)]
    table, stamp = read_samples(test)
    n_tests = min(max(round(_TEST_SHARE * len(train)), 1), len(table))
    samples = list(stream_samples(test, random.Random(0).sample(range(len(table)), n_tests)))
    boxes = true_boxes(table, stamp, None)

    images = itertools.chain((one.image() for one in examples), (decode_image(one.image) for one in samples))
    by_block = _features(encoder, progress(images, "encoding scenes", len(examples) + len(samples), main=True))
    rows = []
    for block, features in progress(by_block.items(), "training on each block"):
        cells_per_patch = max(round(CELLS_PER_PATCH * encoder.grid / len(features[0])), 1)
        encoded = [Encoded.of(one, own, cells_per_patch) for one, own in zip(examples, features, strict=False)]
        head = fit_head(encoded[: len(train)], data, settings.steps, 0, encoder.runtime.device)
        held_out = [HeldOut(one.example, Sighting.of([head], one.features)) for one in encoded[len(train) :]]
        decision = decide(held_out, 0)
        of_block = {
            "block": "connector" if block == CONNECTOR else str(block),
            "validation_f1": quality(held_out, data),
        }
        for sample, own in zip(samples, features[len(examples) :], strict=True):
            rows.append(of_block | _result(sample, boxes[sample.id], Sighting.of([head], own), decision, data))
    depth_stamp = DepthStamp(**dict(model.record.stamp()), settings=settings, dtype=model.runtime.dtype_name)
    write_parquet(output, pd.DataFrame(rows), depth_stamp)


def _features(encoder: PatchEncoder, images: Iterable[Image.Image]) -> dict[int, list[Tensor]]:
    """For each block, the features of each image."""
    blocks = [*range(1, encoder.n_blocks + 1), *([CONNECTOR] if encoder.has_connector else [])]
    states = _states(encoder, images, blocks)
    first = list(itertools.islice(states, _IMAGES_FOR_PROJECTION))
    projections = [fit_projection(of_block) for of_block in zip(*first, strict=True)]
    by_block: dict[int, list[Tensor]] = {block: [] for block in blocks}
    for of_image in itertools.chain(first, states):
        for block, projection, of_block in zip(blocks, projections, of_image, strict=True):
            by_block[block].append(projection(of_block.float()).half())
    return by_block


def _states(encoder: PatchEncoder, images: Iterable[Image.Image], blocks: Sequence[int]) -> Iterator[list[Tensor]]:
    for image in images:
        tile = image.resize((encoder.side, encoder.side), Image.Resampling.BICUBIC)
        with torch.no_grad():
            states = [normalised([of_block[0]]).half().cpu() for of_block in encoder.encode([tile], blocks)]
        yield states


def _result(
    sample: Sample, boxes: list[Box], sighting: Sighting, decision: Decision, data: TrainingSet
) -> dict[str, object]:
    """`count` is of the objects with the right colour and shape, as the counter would answer. `found` is of all."""
    found = sighting.find(0, decision)
    kind = data.colors.index(sample.factors["color"]), data.shapes.index(sample.factors["shape"])
    is_of_kind = (sighting.kinds(found.cells, len(data.colors)) == kind).all(1)
    return {
        "id": sample.id,
        "group": str(sample.group),
        "truth": sample.count,
        "count": int(is_of_kind.sum()),
        "found": len(found.points),
        "matched": n_matched(found.points, np.array(boxes).reshape(-1, 4)),
    }
