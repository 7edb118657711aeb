"""Choosing the encoder's blocks and the images' scale, by short trainings on a few of the images.

The search begins with cheap views, and pays for a deeper or a finer one only where that may help.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from countlens.analyses.repair.methods.counter.calibration import HeldOut, quality
from countlens.analyses.repair.methods.counter.encoding import Encoding, View
from countlens.analyses.repair.methods.counter.examples import Example, TrainingSet
from countlens.analyses.repair.methods.counter.fitting import fit_head
from countlens.analyses.repair.methods.counter.stamps import Trial
from countlens.models.counter.finder import Sighting
from countlens.models.counter.settings import Scale

_DEPTHS = ((1 / 12, 1 / 4), (1 / 4, 1 / 2), (1 / 2, 1))  # Pairs of blocks, as shares of the encoder
_TRIAL_TILES = 30
_FEWEST_TRIAL_IMAGES = 6
_CLEAR_GAIN = 0.15  # A dearer view must close this share of the gap to a perfect F1.
_GOOD_ENOUGH = 0.98
_SMALL_QUANTILE = 0.2  # The objects of a class below this quantile are its small ones.
_LEAST_PATCHES = 0.9  # Along the side of a small object, at the first scale
_AMPLE_PATCHES = 1.5  # From here on, a finer scale is not tried.
_FINER = 1.5

log = logging.getLogger(__name__)


@dataclass
class Search:
    """`examples` are those of the trials. Of their groups, a third are held out."""

    encoding: Encoding
    data: TrainingSet
    examples: Sequence[Example]
    steps: int
    seed: int
    trials: list[Trial] = field(default_factory=list)

    def best_view(self, scale: Scale) -> View:
        n_blocks = self.encoding.encoder.n_blocks
        pairs = [tuple(sorted({max(round(share * n_blocks), 1) for share in pair})) for pair in _DEPTHS]
        views = [View(scale, blocks) for blocks in dict.fromkeys(pairs)]
        self.encoding.keep(self.examples, scale, [block for view in views[:2] for block in view.blocks])
        best, best_f1 = views[0], self._f1(views[0])
        for view in views[1:]:
            if best_f1 >= _GOOD_ENOUGH:
                break
            f1 = self._f1(view)
            if not _is_clear_gain(f1, best_f1):
                break
            best, best_f1 = view, f1

        finer = View(scale.times(_FINER), best.blocks)
        may_help = best_f1 < _GOOD_ENOUGH and _small_side(self.data, scale) < _AMPLE_PATCHES
        if may_help and _is_clear_gain(self._f1(finer), best_f1):
            return finer
        return best

    def _f1(self, view: View) -> float:
        projection = self.encoding.projection(self.examples, view)
        images = [self.encoding.encode(example, view, projection) for example in self.examples]
        held_groups = list(dict.fromkeys(example.group for example in self.examples))[1::3]
        train = [image for image in images if image.example.group not in held_groups]
        head = fit_head(train, self.data, self.steps, self.seed, self.encoding.encoder.runtime.device)
        held_out = [
            HeldOut(image.example, Sighting.of([head], image.features))
            for image in images
            if image.example.group in held_groups
        ]
        trial = Trial(blocks=view.blocks, scale=view.scale, f1=quality(held_out, self.data))
        log.info(
            "%s: blocks %s at %s give an F1 of %.3f.", self.data.name, view.blocks, view.scale.describe(), trial.f1
        )
        self.trials.append(trial)
        return trial.f1


def _is_clear_gain(f1: float, before: float) -> bool:
    return f1 > before + _CLEAR_GAIN * (1 - before)


def trial_examples(shuffled: Sequence[Example], encoding: Encoding, scale: Scale) -> list[Example]:
    """The first image of each of the first groups, until there are enough tiles. Unusually large ones come last."""
    by_group: dict[str, Example] = {}
    for example in shuffled:
        by_group.setdefault(example.group, example)
    most_tiles = 4 * np.median([encoding.tiles(example, scale) for example in shuffled])
    usual = [one for one in by_group.values() if encoding.tiles(one, scale) <= most_tiles]
    large = [one for one in by_group.values() if encoding.tiles(one, scale) > most_tiles]

    chosen: list[Example] = []
    tiles = 0
    for example in usual + large:
        if tiles >= _TRIAL_TILES and len(chosen) >= _FEWEST_TRIAL_IMAGES:
            break
        chosen.append(example)
        tiles += encoding.tiles(example, scale)
    return chosen


def first_scale(data: TrainingSet, tile: int) -> Scale:
    """The usual image fills a tile of so many patches a side, or more tiles if its small objects would be lost."""
    usual_side = float(np.median([max(example.size) for example in data.examples]))
    scale = Scale(patches=tile / usual_side, per="pixel") if _size_is_fixed_in_pixels(data) else Scale(patches=tile)
    return scale.times(max(_LEAST_PATCHES / _small_side(data, scale), 1))


def _size_is_fixed_in_pixels(data: TrainingSet) -> bool:
    """Whether objects vary less in pixels, from image to image, than as shares of their image."""
    in_pixels = as_shares = 0.0
    for index in range(len(data.classes)):
        showing = [example for example in data.examples if len(example.boxes.get(index, ()))]
        if showing:
            log_sides = np.log([np.median(example.sides(index)) for example in showing])
            log_image_sides = np.log([max(example.size) for example in showing])
            in_pixels += len(showing) * np.var(log_sides)
            as_shares += len(showing) * np.var(log_sides - log_image_sides)
    return bool(in_pixels < 0.95 * as_shares)


def _small_side(data: TrainingSet, scale: Scale) -> float:
    """The side in patches of a small object, in the class where that is least."""
    by_class = []
    for index in range(len(data.classes)):
        sides: list[float] = []
        for example in data.examples:
            if index in example.boxes:
                longer = max(example.size)
                sides += list(example.sides(index) * scale.patches_along(longer) / longer)
        if sides:
            by_class.append(np.quantile(sides, _SMALL_QUANTILE))
    return float(np.quantile(by_class, _SMALL_QUANTILE, method="lower")) if by_class else np.inf
