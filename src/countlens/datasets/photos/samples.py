"""Photographs that need no download: cuts from the three that scikit-learn and matplotlib bring along."""

import io
import random
from collections.abc import Iterator, Mapping
from pathlib import Path

import pandas as pd
from matplotlib.cbook import get_sample_data
from PIL import Image, ImageOps
from sklearn.datasets import load_sample_images

from countlens.datasets.file import write_dataset


def cut_samples(settings: Mapping[str, int], output: Path) -> None:
    photos = list(map(Image.fromarray, load_sample_images().images))
    photos.append(Image.open(str(get_sample_data("grace_hopper.jpg", asfileobj=False))))
    names = [f"cut-{index}" for index in range(settings["cuts"])]

    def cuts() -> Iterator[tuple[str, bytes]]:
        for index, name in enumerate(names):
            rng, photo = random.Random(name), photos[index % len(photos)]
            width, height = (round(side * rng.uniform(0.35, 1)) for side in photo.size)
            left, top = rng.randint(0, photo.width - width), rng.randint(0, photo.height - height)
            cut = photo.crop((left, top, left + width, top + height))
            cut = Image.merge("RGB", rng.sample(cut.split(), 3)) if rng.random() < 0.5 else cut
            (ImageOps.mirror(cut) if rng.random() < 0.5 else cut).save(data := io.BytesIO(), "JPEG", quality=90)
            yield f"{name}.jpg", data.getvalue()

    write_dataset(output, pd.DataFrame({"id": names}), cuts(), {"settings": settings})
