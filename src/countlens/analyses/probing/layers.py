"""Probing a model's stored states, and the controls that need no model."""

from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from countlens.analyses.probing.plan import Settings
from countlens.analyses.probing.probe import Probing
from countlens.core.errors import NotApplicableError
from countlens.core.jobs import progress
from countlens.core.parquet import write_parquet
from countlens.core.stamps import Stamp, require_same
from countlens.datasets.file import read_rows, read_samples
from countlens.datasets.images import decode_image
from countlens.inference.screening import shown
from countlens.inference.states import Array, read_states

_COARSE = (16, 16)

Case = tuple[str, int, str, Callable[[], Array]]  # Representation, layer, scaling, and its features


def probe_layers(states: Path, dataset: Path, settings: Settings, part: tuple[int, int], output: Path) -> None:
    """Probe every `part[1]`-th of the stored layers, holding one in memory at a time."""
    samples, dataset_stamp = read_samples(dataset)
    with read_states(states) as stored:
        require_same({states: stored.stamp, dataset: dataset_stamp}, "content")
        cases: list[Case] = [
            (name, layer, scaling, lambda name=name, layer=layer: stored.features(name, layer))  # type: ignore[misc]
            for name, layer in stored.representations()[part[0] :: part[1]]
            for scaling in settings["scaling"]
        ]
        stamp = {key: stored.stamp[key] for key in ("model", "revision", "dtype", "prompt", "content")}
        _run(
            shown(samples, stored.stamp),
            progress(cases, f"probing {stamp['model']} on {dataset.stem}"),
            settings,
            stamp,
            output,
        )


def probe_controls(dataset: Path, settings: Settings, output: Path) -> None:
    """How much of the count lies on the image's surface: in coarse pixels, lit area, or the objects' size."""
    samples, dataset_stamp = read_samples(dataset)

    def pixels() -> Array:
        images = (decode_image(row["image"]["bytes"]) for row in read_rows(dataset, range(len(samples))))
        return np.stack([np.asarray(image.resize(_COARSE, Image.Resampling.BOX)).ravel() / 255 for image in images])

    cases: list[Case] = [("pixels", 0, "none", pixels)]
    for name, column in (("area", "area"), ("size", "object_size")):
        if column in samples and samples[column].notna().all() and samples[column].nunique() > 1:
            cases.append((name, 0, "standard", samples[[column]].to_numpy))
    _run(samples, cases, settings, {"content": dataset_stamp["content"]}, output)


def _run(samples: pd.DataFrame, cases: Iterable[Case], settings: Settings, stamp: Stamp, output: Path) -> None:
    stamp = stamp | {"settings": settings, "seed": settings["seed"]}
    try:
        probing = Probing.plan(samples, settings)
    except NotApplicableError as reason:
        write_parquet(output, pd.DataFrame(), stamp | {"notes": [str(reason)]})
        return
    rows = [
        {"representation": name, "layer": layer, **row}
        for name, layer, scaling, features in cases
        for row in probing.run(features(), scaling)
    ]
    write_parquet(output, pd.DataFrame(rows), stamp | {"notes": probing.notes})
