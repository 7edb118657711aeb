"""VAQUUM's images as a dataset file. The ratings name them, and hold their counts, areas and size norms."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from countlens.analyses.quantifiers.sources import Collection, sources_of
from countlens.analyses.quantifiers.specs import VAQUUM, VaquumImages
from countlens.analyses.quantifiers.stamps import RatingsStamp, VaquumStamp
from countlens.core.errors import InputError
from countlens.core.parquet import read_parquet
from countlens.datasets.download import Link, Outcome, download_images, refuse_transient
from countlens.datasets.file import write_dataset
from countlens.datasets.images import decode_image
from countlens.datasets.sources import describe, is_url
from countlens.datasets.specs import Downloads
from countlens.datasets.transfer import Client

logger = logging.getLogger(__name__)

_IMAGE_NAME = re.compile(r"(fsc|tqa)_\d+\.jpg")


def build_vaquum(ratings: Path, output: Path, cache: Path, settings: VaquumImages, limits: Downloads) -> None:
    """Collect the rated images, and write them as a dataset.

    Each of the two sources is a folder or a base URL, of the images or of their parent; None is the public address.
    A download may lose at most the share `max_loss` of its collection. A folder holds whatever its owner chose.
    """
    table, ratings_stamp = read_parquet(ratings, RatingsStamp)
    images = _rated_images(table, ratings_stamp.source)

    client = Client(limits)
    found: dict[str, Path] = {}
    notes = []
    for collection, source in sources_of(settings).items():
        names = [name for name in images["id"] if name.startswith(collection.prefix)]
        files = [name.removeprefix(collection.prefix) for name in names]
        if source is None or is_url(source):
            outcomes = download_images(_links(files, collection, source), cache, limits, client)
            refuse_transient(outcomes, collection.name, limits)
            allowed_loss = settings.max_loss
        else:
            outcomes = _in_folder(files, collection, source)
            allowed_loss = 1
        by_name = dict(zip(names, outcomes, strict=True))
        found |= {name: outcome.path for name, outcome in by_name.items() if outcome.path}
        if note := _report_losses(by_name, collection, source, allowed_loss):
            notes.append(note)
    if not found:
        raise InputError(
            f"No VAQUUM image was found. {' '.join(notes)} "
            "Set quantifiers.fsc147 and quantifiers.visual_genome to the folders that hold them."
        )

    is_found = images["id"].isin(found)
    samples = images[is_found]
    missing = tuple(images.loc[~is_found, "id"])
    stamp = VaquumStamp(source=VAQUUM, photos=True, notes=tuple(notes), missing=missing, ratings=ratings_stamp.sha256)
    image_files = ((name, found[name].read_bytes()) for name in samples["id"])
    write_dataset(output, samples, image_files, stamp)


def _rated_images(ratings: pd.DataFrame, source: str) -> pd.DataFrame:
    """A row for each image, with the columns of a dataset. Each image is a group of its own."""
    images = ratings.drop_duplicates("img_name").sort_values("img_name")
    for name in images["img_name"]:
        if not _IMAGE_NAME.fullmatch(name):
            raise InputError(
                f"{source} names the image {name!r}, which is in neither FSC-147 nor Visual Genome. "
                "Write img_name as fsc_<number>.jpg or tqa_<number>.jpg."
            )
    images = images.rename(columns={"img_name": "id", "object": "label", "segmentation": "area"})
    return images.assign(group=images["id"])[["id", "label", "count", "group", "area", "size_norm"]]


def _report_losses(
    outcomes: dict[str, Outcome], collection: Collection, source: str | None, max_loss: float
) -> str | None:
    """Log each lost image, and give a note that sums them up. Raises InputError if too many are lost."""
    lost = [name for name, outcome in outcomes.items() if not outcome.path]
    if not lost:
        return None
    for name in lost:
        logger.warning("%s is left out: %s", name, outcomes[name].reason)
    note = (
        f"{len(lost)} of the {len(outcomes)} {collection.name} images are missing from "
        f"{describe(source or collection.url)}, such as {lost[0]} ({outcomes[lost[0]].reason})."
    )
    logger.warning(note)
    if len(lost) / len(outcomes) > max_loss:
        raise InputError(
            f"{note} That is more than `quantifiers.max_loss` ({max_loss:g}) allows. Check the network and run again, "
            f"set {collection.config_key} to a folder with the images that you have, or raise max_loss."
        )
    return note


def _links(files: Sequence[str], collection: Collection, source: str | None) -> list[Link]:
    """Each file is tried in the collection's usual folders and, at a user's address, first directly under it."""
    root = (source or collection.url).rstrip("/")
    folders = [f"{root}/{folder}" for folder in collection.folders]
    if source is not None:
        folders.insert(0, root)
    links = []
    for file in files:
        links.append(Link(tuple(f"{folder}/{file}" for folder in folders)))
    return links


def _in_folder(files: Sequence[str], collection: Collection, source: str) -> list[Outcome]:
    root = Path(source).expanduser()
    if not root.is_dir():
        raise InputError(
            f"{collection.config_key} is {source}, which is no folder. Name the folder of {collection.name}'s "
            "images, or remove the key to download them."
        )
    folders = collection.folders_under(root)
    return [_first_readable(file, folders) for file in files]


def _first_readable(file: str, folders: Sequence[Path]) -> Outcome:
    """The first copy of `file` in `folders` that is an image, or why there is none."""
    reason = "no such file"
    for folder in folders:
        path = folder / file
        if not path.is_file():
            continue
        try:
            decode_image(path.read_bytes())
        except (InputError, OSError) as error:
            reason = str(error)
        else:
            return Outcome(path)
    return Outcome(reason=reason)
