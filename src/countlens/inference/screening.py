"""Photos that a model's processor refuses, or that it has learned from, are set aside. The others are scored."""

import io
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

import pandas as pd
from PIL import Image

from countlens.core.errors import InputError
from countlens.core.stamps import read_stamp
from countlens.datasets.file import DatasetStamp, Sample, stream_pictures, stream_samples
from countlens.datasets.images import image_size
from countlens.datasets.photos.sketches import Sketches
from countlens.inference.specs import RunStamp
from countlens.models.provenance import photo_hash
from countlens.models.record import ModelRecord

LEARNED = "the model was trained on it"

_SHORTEST_SIDE = 32
_MOST_ASPECT_RATIO = 10


def refused(dataset: Path, positions: Iterable[int], prepare: Callable[[list[Sample]], object]) -> dict[str, str]:
    """By its id, why `prepare` fails on a sample."""
    reasons = {}
    for sample in stream_samples(dataset, positions):
        if reason := refusal(sample, prepare):
            reasons[sample.id] = reason
    return reasons


def refusal(sample: Sample, prepare: Callable[[list[Sample]], object]) -> str | None:
    """Why `prepare` fails on a sample, if it does. Trying costs as much as preparing, so only odd shapes are tried."""
    width, height = image_size(sample.image)
    if not _is_odd(width, height):
        return None
    try:
        prepare([sample])
    except (InputError, ValueError):
        prepare([replace(sample, image=_plain_image())])  # If this fails too, the photo is not to blame.
        return f"the processor refuses its size, {width} x {height}"
    return None


def learned(dataset: Path, positions: Iterable[int], record: ModelRecord) -> dict[str, str]:
    """The ids of the samples whose photo, or its original, an exported model was trained on, each with that reason."""
    if not record.learned_photos:
        return {}
    hashes, sketches = set(record.learned_photos), Sketches(record.learned_sketches)
    are_photos = read_stamp(dataset, DatasetStamp).photos
    reasons: dict[str, str] = {}
    for picture in stream_pictures(dataset, list(positions)):
        if photo_hash(picture.image) in hashes or (are_photos and sketches.has_original(picture.image)):
            reasons |= {sample.id: LEARNED for sample in picture.samples}
    return reasons


def shown(samples: pd.DataFrame, stamp: RunStamp) -> pd.DataFrame:
    """The samples that a model's file covers. Their index stays their position in the dataset."""
    samples = in_split(samples, stamp.split)
    return samples[~samples["id"].isin(list(stamp.set_aside))]


def in_split(samples: pd.DataFrame, split: str | None) -> pd.DataFrame:
    return samples[samples["split"] == split] if split else samples


def _is_odd(width: int, height: int) -> bool:
    short, long = sorted((width, height))
    return short < _SHORTEST_SIDE or long > _MOST_ASPECT_RATIO * short


def _plain_image() -> bytes:
    file = io.BytesIO()
    Image.new("RGB", (224, 224)).save(file, "PNG")
    return file.getvalue()
