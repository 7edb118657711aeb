"""The two public collections from which VAQUUM takes its photos, and how many of these a study can have."""

from dataclasses import dataclass
from pathlib import Path

from countlens.analyses.quantifiers.specs import VaquumImages


@dataclass(frozen=True)
class Collection:
    """A public dataset of photos, some of which VAQUUM's participants rated."""

    name: str
    n_rated: int
    prefix: str  # What the ratings put before the name of an image's file
    config_key: str
    url: str
    folders: tuple[str, ...]  # Where its archives put the images

    def folders_under(self, root: Path) -> list[Path]:
        """Where its images may lie in a user's folder."""
        return [root, *(root / folder for folder in self.folders)]


FSC147 = Collection(
    name="FSC-147",
    n_rated=1020,
    prefix="fsc_",
    config_key="quantifiers.fsc147",
    url="https://huggingface.co/datasets/isentropic/FSC147/resolve/3e420cb6537e803dd6d4516623ce82a79c0317b8",
    folders=("images_384_VarV2",),
)
VISUAL_GENOME = Collection(
    name="Visual Genome",
    n_rated=69,
    prefix="tqa_",
    config_key="quantifiers.visual_genome",
    url="https://cs.stanford.edu/people/rak248",
    folders=("VG_100K", "VG_100K_2"),
)

PAPERS_PHOTOS = FSC147.n_rated + VISUAL_GENOME.n_rated


def sources_of(settings: VaquumImages) -> dict[Collection, str | None]:
    """Each collection's folder or base URL. None stands for its public address."""
    return {FSC147: settings.fsc147, VISUAL_GENOME: settings.visual_genome}


def most_photos(settings: VaquumImages) -> int:
    """An upper bound on the number of rated photos that the sources hold, found without reading the ratings."""
    n_photos = 0
    counted: set[Path] = set()  # One folder may serve both collections.
    for collection, source in sources_of(settings).items():
        files = _photos_in(source, collection)
        if files is None:
            n_photos += collection.n_rated
            continue
        new_files = sorted(files - counted)[: collection.n_rated]
        n_photos += len(new_files)
        counted.update(new_files)
    return n_photos


def _photos_in(source: str | None, collection: Collection) -> set[Path] | None:
    """The files that are named as the collection's are. None for a download, or a folder that is out of reach."""
    if source is None:
        return None
    root = Path(source).expanduser().resolve()
    if not root.is_dir():  # A URL is none either.
        return None
    files: set[Path] = set()
    for folder in collection.folders_under(root):
        files.update(file for file in folder.glob("*.jpg") if file.stem.isdigit())
    return files
