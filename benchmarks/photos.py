"""Real photos with their true counts, for the cases that run a whole evaluation."""

import shutil
from pathlib import Path

import pandas as pd

from countlens.core.errors import InputError
from countlens.core.files import read_json
from countlens.datasets.photos.plurals import plural

_ANNOTATIONS = "coco/annotations/instances.json"
_IMAGES = "coco/images"
_MOST_LABELS = 4


def write_photos(collection: Path, folder: Path, n_images: int, n_labels: int) -> None:
    """Copy COCO photos to a folder, with a metadata.csv that has the counts of each photo's commonest classes.

    They are the first photos that show four classes, whatever `n_labels` is, so that all cases have the same ones.
    """
    counts = _counts(collection)
    n_classes = counts.groupby("file_name").size()
    names = n_classes.index[n_classes >= _MOST_LABELS][:n_images]
    if len(names) < n_images:
        raise InputError(f"{collection / _ANNOTATIONS} has {len(names)} photos with four classes, and not {n_images}.")
    chosen = counts[counts["file_name"].isin(names)]
    commonest_first = chosen.sort_values(["file_name", "count"], ascending=[True, False])

    folder.mkdir(parents=True)
    commonest_first.groupby("file_name").head(n_labels).to_csv(folder / "metadata.csv", index=False)
    for name in names:
        shutil.copy(collection / _IMAGES / name, folder)


def _counts(collection: Path) -> pd.DataFrame:
    """A row for each photo and class in it. A class with a crowd region has no true count, and is left out."""
    if not (collection / _ANNOTATIONS).is_file():
        raise InputError(
            f"This case needs real photos, and there is no {collection / _ANNOTATIONS}. With --photos, name a folder "
            f"that has a part of COCO as {_ANNOTATIONS} and {_IMAGES}/."
        )
    coco = read_json(collection / _ANNOTATIONS)
    boxes = pd.DataFrame(coco["annotations"])
    boxes["file_name"] = boxes["image_id"].map({image["id"]: image["file_name"] for image in coco["images"]})
    labels = {category["id"]: plural(category["name"]) for category in coco["categories"]}
    boxes["label"] = boxes["category_id"].map(labels)
    pairs = boxes.groupby(["file_name", "label"], as_index=False).agg(count=("id", "size"), crowd=("iscrowd", "any"))
    return pairs.loc[~pairs["crowd"], ["file_name", "label", "count"]]
