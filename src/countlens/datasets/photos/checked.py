"""What a user's folder of photos holds, as planning needs to know it."""

from functools import cache
from pathlib import Path

from countlens.core.digests import hash_files, list_files, remembered
from countlens.datasets.photos.size import at_hand
from countlens.datasets.photos.summary import FolderSummary
from countlens.datasets.roles import ids_file
from countlens.datasets.specs import CheckedPhotos, PhotoFolder


def check_photos(name: str, folder: PhotoFolder) -> CheckedPhotos:
    """Reads every label and photo, and raises InputError for a bad one. An untouched folder is read only once."""
    return CheckedPhotos(folder=folder, content=summary_of(name, folder).content)


def summary_of(name: str, folder: PhotoFolder) -> FolderSummary:
    """What `check_photos` finds."""

    def read() -> str:
        from countlens.datasets.photos.folder import summarise_folder

        return summarise_folder(name, folder).model_dump_json(ensure_ascii=True)

    files = list_files(at_hand(folder)) + list_files(str(ids_file(name)))
    return FolderSummary.model_validate_json(remembered([name, folder.identity(), _readers()], files, read))


def has_places(folder: PhotoFolder) -> bool:
    """Whether its labels say where the objects are, and not only how many."""

    def read() -> str:
        from countlens.datasets.photos.asked import questions_about

        return "yes" if any(question.boxes for question in questions_about(folder).questions) else ""

    return bool(remembered(["places", folder.identity(), _readers()], list_files(at_hand(folder)), read))


@cache
def _readers() -> str:
    """A hash of the code that reads labels. What other code found in a folder is not to be remembered."""
    return hash_files(sorted(Path(__file__).parents[1].rglob("*.py")))
