"""Files on the Hugging Face hub. Its library knows the user's token, a mirror in HF_ENDPOINT, and its rate limits."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

from huggingface_hub import HfUri, constants, dataset_info, hf_hub_download, parse_hf_uri
from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError, OfflineModeIsEnabled, XetDownloadError
from huggingface_hub.utils import httpx  # type: ignore[attr-defined]

from countlens.datasets.download import download_error
from countlens.datasets.faults import Fault, TransferError, status_error


def hub_file(url: str) -> HfUri | None:
    """The file in a hub repository that `url` names, or None if it names something else."""
    file = _in_repository(url)
    return file if file and file.path_in_repo else None


def hub_folder(url: str) -> HfUri | None:
    """The hub repository, or the folder in one, that `url` names."""
    # The library reads ".../resolve/REVISION" only with a file's name after it.
    if file := hub_file(f"{url.rstrip('/')}/file"):
        return replace(file, path_in_repo=file.path_in_repo.removesuffix("file").rstrip("/"))
    return _in_repository(url)


def _in_repository(url: str) -> HfUri | None:
    try:
        parts = urlsplit(url)
        place = parse_hf_uri(url, constants.ENDPOINT)
    except ValueError:
        return None
    if parts.username or parts.password:  # The library would drop them.
        return None
    return place if place.is_repo else None


def list_hub_dataset(dataset: HfUri) -> tuple[str, list[str]]:
    """The commit that its revision stands for now, and the paths of all its files."""
    with _explained(dataset):
        info = dataset_info(dataset.id, revision=dataset.revision, timeout=60)
    return str(info.sha), [file.rfilename for file in info.siblings or []]


def download_hub_file(file: HfUri, destination: Path) -> None:
    """Fetch the file to `destination`, which appears whole or not at all. It is streamed, and resumed if it breaks."""
    folder = destination.with_name(f".partial.{destination.name}")
    shutil.rmtree(folder, ignore_errors=True)  # The library doesn't go on with what a killed process left.
    with _explained(file):
        downloaded = hf_hub_download(
            file.id, file.path_in_repo, repo_type=file.type, revision=file.revision, local_dir=folder
        )
    Path(downloaded).replace(destination)
    shutil.rmtree(folder)


@contextmanager
def _explained(place: HfUri) -> Iterator[None]:
    try:
        yield
    except (HfHubHTTPError, LocalEntryNotFoundError, OfflineModeIsEnabled, XetDownloadError, httpx.HTTPError) as error:
        raise download_error(place.to_url(constants.ENDPOINT), _transfer_error(error)) from None


def _transfer_error(error: Exception) -> TransferError:
    if isinstance(error, OfflineModeIsEnabled):
        return TransferError(Fault.TRANSIENT, "HF_HUB_OFFLINE is set")
    # The library reports a rate limit as a LocalEntryNotFoundError, whose cause has the status.
    for cause in (error, error.__cause__):
        if isinstance(cause, HfHubHTTPError):
            return status_error(cause.response.status_code)
    return TransferError(Fault.TRANSIENT, "the connection failed or broke off")
