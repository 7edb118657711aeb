"""The job that trains a counter."""

import itertools
import logging
import random
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from countlens.analyses.repair.methods.counter.calibration import decide
from countlens.analyses.repair.methods.counter.encoding import Encoding, View
from countlens.analyses.repair.methods.counter.examples import FLIPS, Example, TrainingSet, read_photos, read_scenes
from countlens.analyses.repair.methods.counter.fitting import Encoded, fit_head
from countlens.analyses.repair.methods.counter.plan import METHOD
from countlens.analyses.repair.methods.counter.selection import Search, first_scale, trial_examples
from countlens.analyses.repair.methods.counter.stamps import CounterStamp, FinderTraining, HeldOutCount
from countlens.analyses.repair.methods.counter.validation import (
    N_FOLDS,
    FoldResult,
    cross_validate,
    folds_of,
    joint_decisions,
)
from countlens.analyses.repair.repaired import write_repaired_record
from countlens.analyses.repair.specs import CounterTraining
from countlens.analyses.repair.tensors import write_tensors
from countlens.core.errors import InputError
from countlens.core.jobs import progress
from countlens.core.stamps import read_stamp
from countlens.datasets.file import DatasetStamp
from countlens.models.counter.finder import Finder, summary_of
from countlens.models.counter.head import Head
from countlens.models.counter.settings import ClassSettings, CounterSettings, FinderSettings, Scale
from countlens.models.counter.weights import tensors_of
from countlens.models.local.dual import DualEncoder
from countlens.models.local.generative import WhiteBox
from countlens.models.local.patches import PatchEncoder

_ENOUGH_ENCODING = 55  # In passes of a tile through the whole encoder. With less, photos are also learned flipped.
_TRIAL_SHARE = 1 / 3  # Of the steps
_UNFAMILIAR = 1.2  # Times the distance to the nearest other group that 95% of the training images stay within

log = logging.getLogger(__name__)


def train_counter(
    model: WhiteBox | DualEncoder,
    scenes: list[Path],
    photos: list[Path],
    details: list[Path],
    settings: CounterTraining,
    seed: int,
    weights: Path,
    repaired: Path,
) -> None:
    """Write a counter's `weights`, and the record of the `repaired` model. `details` has the boxes of the `photos`."""
    training_sets = [*map(read_scenes, scenes), *read_photos(photos, details)]
    for data in training_sets:
        _require_enough(data)
    encoder = PatchEncoder.of(model)
    finders, trainings = zip(
        *(train_finder(Encoding(encoder), data, settings, seed) for data in training_sets), strict=True
    )

    contents = {path.stem: read_stamp(path, DatasetStamp).content for path in [*scenes, *photos]}
    stamp = CounterStamp(
        **dict(model.record.stamp()),
        dtype=model.runtime.dtype_name,
        train="+".join(contents),
        method=METHOD.name,
        seed=seed,
        contents=contents,
        settings=settings,
        counter=CounterSettings(finders=tuple(finder.settings for finder in finders)),
        trainings=trainings,
    )
    write_tensors(weights, tensors_of(finders), stamp)
    write_repaired_record(model.record, weights, stamp, repaired)


def _require_enough(data: TrainingSet) -> None:
    if len({example.group for example in data.examples}) < 2:
        raise InputError(
            f"{data.name}: a counter needs at least two unrelated photos outside the test split, with a box or a "
            "point on each object. Label more photos."
        )


def train_finder(
    encoding: Encoding, data: TrainingSet, settings: CounterTraining, seed: int
) -> tuple[Finder, FinderTraining]:
    shuffled = random.Random(seed).sample(data.examples, len(data.examples))
    scale = first_scale(data, encoding.encoder.grid)
    on_trial = trial_examples(shuffled, encoding, scale)
    search = Search(encoding, data, on_trial, max(round(_TRIAL_SHARE * settings.steps), 1), seed)
    view = search.best_view(scale)

    examples = _within(settings.max_tiles, shuffled, encoding, view.scale, data.is_drawn)
    copies = [] if data.is_drawn else flipped_copies(examples, encoding, view)
    projection = encoding.projection(on_trial, view)
    images = []
    for example in progress([*examples, *copies], f"encoding {data.name}", main=True):
        images.append(encoding.encode(example, view, projection))

    heads, classes, held_out_counts = learn(images, data, settings.steps, seed, encoding.encoder.runtime.device)
    originals = images[: len(examples)]
    summaries = torch.stack([summary_of(image.features) for image in originals])
    finder_settings = FinderSettings(
        name=data.name,
        blocks=view.blocks,
        scale=view.scale,
        n_heads=len(heads),
        classes=tuple(classes),
        colors=data.colors,
        shapes=data.shapes,
        unfamiliar_from=_unfamiliar_from(summaries, examples),
    )
    training = FinderTraining(
        images=len(examples),
        left_out=len(shuffled) - len(examples),
        trials=tuple(search.trials),
        held_out=tuple(held_out_counts),
    )
    return Finder(finder_settings, projection, heads, summaries), training


def learn(
    images: Sequence[Encoded], data: TrainingSet, steps: int, seed: int, device: torch.device
) -> tuple[list[Head], list[ClassSettings], list[HeldOutCount]]:
    """Train a head for each fold, and settle each class's threshold and range on what they didn't learn from."""
    folds = folds_of(images, data)
    # The one head for drawn scenes takes the steps of all the heads for photos.
    steps *= N_FOLDS if data.is_drawn else 1
    heads, results = [], []
    for number, fold in enumerate(progress(folds, f"training on {data.name}")):
        own_seed = seed + 1000 * number
        heads.append(fit_head(fold.train, data, steps, own_seed, device))
        with_half = (
            [] if data.is_drawn else fold.sightings(fit_head(fold.halved().train, data, steps, own_seed, device))
        )
        results.append(FoldResult(fold, fold.sightings(heads[-1]), with_half))

    held_out = [one for result in results for one in result.held_out]
    decisions = [decide(held_out, index) for index in range(len(data.classes))]
    if len(heads) > 1:
        decisions = joint_decisions(heads, [image for fold in folds for image in fold.held_out], decisions)
    classes, held_out_counts = [], []
    for index, photo_class in enumerate(data.classes):
        calibration = None
        if photo_class:
            rows, calibration = cross_validate(results, index, photo_class.label)
            held_out_counts += rows
        counts = [len(image.example.boxes[index]) for image in images if index in image.example.boxes]
        of_class = ClassSettings(
            photo_class=photo_class,
            decision=decisions[index],
            smallest_count=min(counts, default=0),
            largest_count=max(counts, default=0),
            calibration=calibration,
        )
        classes.append(of_class)
    return heads, classes, held_out_counts


def _within(
    max_tiles: int, shuffled: Sequence[Example], encoding: Encoding, scale: Scale, is_drawn: bool
) -> list[Example]:
    """The first examples, until they have so many tiles.

    After those it takes only what a class still lacks: one part that shows it to learn from, and one to validate on.
    The parts of drawn scenes are their splits, and those of photos their groups.
    """
    chosen: list[Example] = []
    parts: set[str] = set()
    parts_showing: dict[int, set[str]] = defaultdict(set)  # By a class's number
    tiles = 0
    for example in shuffled:
        part = example.split if is_drawn else example.group
        shown = [parts_showing[index] for index, boxes in example.boxes.items() if len(boxes)]
        is_needed = any(len(known) < 2 and part not in known for known in (parts, *shown))
        if tiles < max_tiles or is_needed:
            chosen.append(example)
            tiles += encoding.tiles(example, scale)
            for known in (parts, *shown):
                known.add(part)
    if len(chosen) < len(shuffled):
        log.warning("`max_tiles` leaves out %d of %d images.", len(shuffled) - len(chosen), len(shuffled))
    return chosen


def flipped_copies(examples: Sequence[Example], encoding: Encoding, view: View) -> list[Example]:
    """As many flipped copies as there is time to encode. They keep a head from learning few photos by heart."""
    most_tiles = _ENOUGH_ENCODING * encoding.encoder.n_blocks / max(view.blocks)
    tiles = sum(encoding.tiles(example, view.scale) for example in examples)
    copies = []
    for flip, example in itertools.product(FLIPS, examples):
        tiles += encoding.tiles(example, view.scale)
        if tiles <= most_tiles:
            copies.append(example.flipped(flip))
    return copies


def _unfamiliar_from(summaries: Tensor, examples: Sequence[Example]) -> float:
    groups = np.array([example.group for example in examples])
    is_related = torch.tensor(groups[:, None] == groups)
    nearest = torch.cdist(summaries, summaries).masked_fill(is_related, torch.inf).min(1).values
    return _UNFAMILIAR * float(nearest.quantile(0.95))
