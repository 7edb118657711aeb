"""Download a file of any size from a plain web server, going on from where an earlier attempt stopped."""

from pathlib import Path

import requests
from urllib3 import Retry

from countlens.core import __version__
from countlens.datasets.download import download_error
from countlens.datasets.faults import NETWORK_ERRORS, Fault, TransferError, network_error, status_error
from countlens.datasets.locations import describe
from countlens.datasets.transfer import BACKOFF_FACTOR, MAX_SILENCE

_RETRIES = 3
_PARTIAL_CONTENT, _BEYOND_THE_END = 206, 416
_NO_SUCH_FILE = (404, 410)


def stream_file(url: str, destination: Path) -> bool:
    """Fetch `url` to `destination`, which appears whole or not at all. False if the server has no such file."""
    partial = destination.with_name(f".partial.{destination.name}")
    version = destination.with_name(f".version.{destination.name}")
    retry = Retry(total=_RETRIES, backoff_factor=BACKOFF_FACTOR)
    while True:
        try:
            if not _fetch_rest(url, partial, version):
                return False
            partial.replace(destination)
            version.unlink()
            return True
        except (TransferError, *NETWORK_ERRORS) as error:
            failure = error if isinstance(error, TransferError) else network_error(error)
            if not failure.fault.is_transient or retry.total == 0:
                raise download_error(describe(url), failure) from None
        retry = retry.increment(error=failure)
        retry.sleep()


def _fetch_rest(url: str, partial: Path, version: Path) -> bool:
    """The file `version` holds the server's tag for `partial`. If its file has changed since, it sends all of it."""
    headers = {"User-Agent": f"countlens/{__version__}", "Accept-Encoding": "identity"}
    tag = version.read_text() if partial.is_file() and version.is_file() else ""
    if tag:
        headers |= {"Range": f"bytes={partial.stat().st_size}-", "If-Range": tag}
    with requests.get(url, headers=headers, stream=True, timeout=MAX_SILENCE) as response:
        if response.status_code in _NO_SUCH_FILE:
            return False
        if response.status_code == _BEYOND_THE_END:
            partial.unlink(missing_ok=True)
            raise TransferError(Fault.TRANSIENT, "the download has to begin again")
        if response.status_code not in (200, _PARTIAL_CONTENT):
            raise status_error(response.status_code)
        if response.headers.get("Content-Type", "").startswith("text/html"):
            raise TransferError(Fault.DEAD_LINK, "an HTML page")

        goes_on = response.status_code == _PARTIAL_CONTENT
        with partial.open("ab" if goes_on else "wb") as file:
            if not goes_on:
                version.write_text(response.headers.get("ETag") or response.headers.get("Last-Modified", ""))
            for chunk in response.iter_content(2**16):
                file.write(chunk)
    return True
