"""From the path or the URL of a dataset to its files."""

from pathlib import Path

from countlens.core.errors import InputError
from countlens.datasets.locations import is_url, local_place
from countlens.datasets.repository import LocalRepository, Repository


def open_repository(location: str) -> Repository:
    """`location` is the path or the URL of a dataset, or of its one table."""
    root = local_place(location)
    if not is_url(location):
        if not root.exists():
            raise InputError(f"There is no folder or file {location}. Relative paths start at {Path.cwd()}.")
        return LocalRepository(root.parent, root.name) if root.is_file() else LocalRepository(root, None)

    from countlens.datasets.remote import open_remote  # The network's libraries are slow to import.

    return open_remote(location)
