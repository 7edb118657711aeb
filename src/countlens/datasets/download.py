"""Download thousands of ageing links into a cache that holds nothing but whole, checked files."""

import hashlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from countlens.core.errors import InputError
from countlens.core.files import atomic
from countlens.core.jobs import progress
from countlens.datasets.images import decode_image
from countlens.datasets.transfer import Client, Limits, TransferError

__all__ = ["Limits", "Link", "Outcome", "download_file", "download_images"]

_IMAGE_LIMITS = Limits()
_FILE_LIMITS = Limits(timeout=1800, max_megabytes=1000)


@dataclass(frozen=True)
class Link:
    """One image. Its URLs are tried in order."""

    urls: tuple[str, ...]
    sha256: str | None = None


@dataclass(frozen=True)
class Outcome:
    """Where the image lies, or else why it is lost."""

    path: Path | None = None
    reason: str | None = None


def download_images(links: Sequence[Link], cache: Path, limits: Limits = _IMAGE_LIMITS) -> list[Outcome]:
    """An outcome for each link, in order. Cached images are not fetched again; lost ones are tried anew."""
    names = [_digest(((link.sha256 or "").lower() or "\n".join(link.urls)).encode()) for link in links]
    same: dict[str, Link] = {}
    for name, link in zip(names, links, strict=True):
        same[name] = Link(tuple(dict.fromkeys(same.get(name, link).urls + link.urls)), link.sha256)
    client, pool = Client(limits), ThreadPoolExecutor(limits.workers)
    try:
        done = pool.map(lambda name: _download_image(same[name], cache / name, client), same)
        outcomes = dict(zip(same, progress(done, "Downloading images", len(same)), strict=True))
    finally:
        pool.shutdown(cancel_futures=True)  # An interrupt or a full disk must not wait for the whole queue.
    return [outcomes[name] for name in names]


def download_file(url: str, target: Path, sha256: str | None = None, limits: Limits = _FILE_LIMITS) -> Path:
    """Fetch `url` to `target`. A file that is already there is kept only if `sha256` vouches for it."""
    if sha256 and _is_cached(target, sha256):
        return target
    try:
        _store(target, _get(Client(limits), url, sha256))
    except TransferError as error:
        raise InputError(
            f"Could not download {url}: {error}. Check the address and the network, or give a local copy."
        ) from None
    return target


def _download_image(link: Link, path: Path, client: Client) -> Outcome:
    if _is_cached(path, link.sha256):
        return Outcome(path)
    reasons = []
    for url in link.urls:
        try:
            data = _get(client, url, link.sha256)
            decode_image(data)
        except (TransferError, InputError) as error:
            reasons.append(str(error).partition(";")[0])  # The advice is for an image's owner.
        else:
            _store(path, data)
            return Outcome(path)
    return Outcome(reason="; ".join(dict.fromkeys(reasons)) or "no link")


def _get(client: Client, url: str, sha256: str | None) -> bytes:
    data = client.get(url)
    if sha256 and _digest(data) != sha256.lower():
        raise TransferError("wrong SHA-256")
    return data


def _is_cached(path: Path, sha256: str | None) -> bool:
    return path.is_file() and (not sha256 or _digest(path.read_bytes()) == sha256.lower())


def _store(path: Path, data: bytes) -> None:
    with atomic(path) as scratch:
        scratch.write_bytes(data)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
