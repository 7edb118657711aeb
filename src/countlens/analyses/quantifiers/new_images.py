"""Prepare a user's photos as VAQUUM's were: evenly over counts, with covered area and size norm."""

import logging
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL.Image import Image

from countlens.analyses.quantifiers.measures import label_key, read_size_norms
from countlens.core.errors import InputError
from countlens.core.jobs import progress
from countlens.datasets.file import read_rows, read_samples, write_dataset
from countlens.datasets.images import decode_image
from countlens.models.local.segmentation import Segmenter
from countlens.models.record import ModelRecord

Segment = Callable[[Sequence[Image], Sequence[str]], Sequence[float]]

_BATCH = 4

logger = logging.getLogger(__name__)


def sample_photos(dataset: Path, segmenter: Path, settings: dict[str, Any], device: str, output: Path) -> None:
    segment = Segmenter(ModelRecord.read(segmenter).folder(), device, settings["threshold"])
    norms = Path(settings["size_norms"]).expanduser() if settings["size_norms"] else None
    build_new_images(dataset, output, segment, norms, settings["bins"], settings["per_bin"], settings["seed"])


def count_bins(counts: pd.Series, bins: int) -> pd.Series:
    """Bins of equal width from the lowest count to the highest: 33 of them cut 2-100 as VAQUUM does."""
    span = counts.max() - counts.min() + 1
    return (counts - counts.min()) * min(bins, span) // span


def draw_evenly(counts: pd.Series, bins: int, per_bin: int, seed: int) -> pd.Index:
    """Up to `per_bin` rows of each bin, in their original order."""
    shuffled = count_bins(counts, bins).iloc[np.random.default_rng(seed).permutation(len(counts))]
    return counts.index[counts.index.isin(shuffled.groupby(shuffled).head(per_bin).index)]


def build_new_images(
    photos: Path, output: Path, segment: Segment, size_norms: Path | None, bins: int, per_bin: int, seed: int
) -> None:
    """Areas and size norms that the dataset has are kept; `segment` and the table supply the rest."""
    everything, stamp = read_samples(photos)
    source = stamp.get("source", photos.stem)
    drawn = draw_evenly(everything["count"], bins, per_bin, seed)
    columns = ["id", "label", "count", "group", "area", "size_norm"]
    samples = everything.loc[drawn].reindex(columns=columns).astype({"area": float, "size_norm": float})
    if len(odd := samples.query("area < 0 or area > 1")):
        raise InputError(
            f"The metadata of {source} gives {odd['id'].iloc[0]} an area of {odd['area'].iloc[0]:g}. "
            "Write the share of the image, from 0 to 1, or remove the column to have it measured."
        )
    notes = []
    if len(samples) < len(everything):
        sizes = count_bins(everything["count"], bins)[drawn].value_counts()
        notes.append(
            f"{len(samples)} of {len(everything)} photos were drawn: "
            f"{sizes.min()} to {sizes.max()} from each of {len(sizes)} count bins."
        )
    if "question" in everything and everything.loc[drawn, "question"].notna().any():
        notes.append("The photos' own questions are not used: statements name the label alone.")
    if size_norms is not None:
        norms = samples["label"].map(label_key).map(read_size_norms(size_norms)).astype(float)
        samples["size_norm"] = samples["size_norm"].fillna(norms)
        unknown = ", ".join(sorted(set(samples.loc[samples["size_norm"].isna(), "label"])))
        if samples["size_norm"].isna().all():
            raise InputError(
                f"{size_norms} has a size_norm for no label of {source} ({unknown:.200}). "
                "Spell the labels as the photos' metadata does, in the plural."
            )
        if unknown:
            notes.append(f"These labels have no size norm, and are left out of the slopes: {unknown}.")
    if len(unmeasured := samples.index[samples["area"].isna()]):
        areas = list(progress(_areas(photos, list(unmeasured), segment), "Segmenting", len(unmeasured)))
        samples.loc[unmeasured, "area"] = areas
        notes.append(f"The segmenter measured {len(areas)} areas, and found nothing in {areas.count(0)}.")
    for note in notes:
        logger.warning(note)
    images = ((row["image"]["path"], row["image"]["bytes"]) for row in read_rows(photos, list(drawn)))
    made = {"source": source, "photos": True, "bins": bins, "per_bin": per_bin, "seed": seed}
    write_dataset(output, samples, images, {**made, "notes": [*stamp.get("notes", []), *notes]})


def _areas(photos: Path, positions: list[int], segment: Segment) -> Iterator[float]:
    rows = read_rows(photos, positions)
    while batch := list(islice(rows, _BATCH)):
        images = [decode_image(row["image"]["bytes"]) for row in batch]
        yield from segment(images, [row["label"] for row in batch])
