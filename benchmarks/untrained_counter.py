"""A counter's export with random weights. It counts nothing right, and takes as long as a trained one."""

from collections.abc import Sequence
from pathlib import Path

import torch
from PIL import Image

from countlens.analyses.repair.tensors import write_tensors
from countlens.core.files import write_text
from countlens.models.counter.file import BASE_FILE, COUNTER_FILE
from countlens.models.counter.finder import Finder
from countlens.models.counter.head import Head, Projection
from countlens.models.counter.settings import ClassSettings, CounterSettings, Decision, FinderSettings, Scale
from countlens.models.counter.vocabulary import PhotoClass
from countlens.models.counter.weights import tensors_of
from countlens.models.local.fetch import fetch_model
from countlens.models.local.patches import PatchEncoder
from countlens.models.local.runtime import choose_runtime
from countlens.models.record import ModelStamp
from countlens.models.specs import ModelSource

_COMPONENTS = 256
_HEADS = 4


class _Stamp(ModelStamp):
    counter: CounterSettings


def save_untrained_counter(source: ModelSource, classes: Sequence[PhotoClass], folder: Path) -> Path:
    """It reads the blocks at a quarter and at half of the encoder's depth, and sees a photo as one tile."""
    record = fetch_model("base", source)
    encoder = PatchEncoder.load(record, choose_runtime("cpu", "float32"), depth=1)
    blocks = (max(encoder.n_blocks // 4, 1), max(encoder.n_blocks // 2, 1))
    (states,) = encoder.encode([Image.new("RGB", (encoder.side, encoder.side))], [1])
    width = len(blocks) * states.shape[-1]

    decision = Decision(threshold=0.2, spacing=0.5)
    known = [ClassSettings(photo_class=one, decision=decision, smallest_count=0, largest_count=999) for one in classes]
    settings = FinderSettings(
        name="nothing", blocks=blocks, scale=Scale(patches=encoder.grid), n_heads=_HEADS, classes=tuple(known)
    )
    torch.manual_seed(0)
    projection = Projection(torch.zeros(width), torch.randn(width, _COMPONENTS) / width**0.5)
    heads = [Head(_COMPONENTS, len(classes), n_colors=0, n_shapes=0) for _ in range(_HEADS)]
    for head in heads:
        torch.nn.init.normal_(head.exit.weight, std=0.25)  # So that it finds some objects, as a trained one does
    finder = Finder(settings, projection, heads, summaries=torch.zeros(1, 2 * _COMPONENTS))

    stamp = _Stamp(**dict(record.stamp()), counter=CounterSettings(finders=(settings,)))
    write_tensors(folder / COUNTER_FILE, tensors_of([finder]), stamp)
    write_text(folder / BASE_FILE, source.model_dump_json(exclude_defaults=True))
    return folder
