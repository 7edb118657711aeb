"""How many images an entry under `photos` can have, by which its jobs are planned."""

import pyarrow.parquet as pq

from countlens.core.digests import list_files
from countlens.datasets.locations import is_url
from countlens.datasets.photos.embedded import image_columns
from countlens.datasets.specs import PhotoFolder


def at_hand(photos: PhotoFolder) -> str:
    """The local path of its files. Those of a URL are downloaded first."""
    if not is_url(photos.path):
        return photos.path
    from countlens.datasets.photos.shipped_folder import download

    download(photos)
    return str(photos.folder)


def most_images(photos: PhotoFolder) -> int:
    """Each file counts as one, and a Parquet file with images as its rows."""
    n_images = 0
    for file in list_files(at_hand(photos)):
        has_images = file.suffix.lower() == ".parquet" and image_columns(file)
        if not has_images:
            n_images += 1
        elif photos.table is None or file.match(photos.table):
            n_images += pq.read_metadata(file).num_rows
    return min(n_images, photos.sample or n_images)
