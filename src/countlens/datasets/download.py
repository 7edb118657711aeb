"""Download thousands of ageing links into a cache that holds nothing but whole, checked files."""

import hashlib
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from countlens.core.digests import list_files
from countlens.core.errors import InputError
from countlens.core.files import atomic
from countlens.core.jobs import progress
from countlens.datasets.images import decode_image
from countlens.datasets.transfer import DEAD_HOST, THROTTLED, Client, Limits, TransferError, host_of

__all__ = [
    "Client",
    "Limits",
    "Link",
    "Outcome",
    "adopt_images",
    "download_file",
    "download_images",
    "refuse_passing",
    "tally",
]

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
    passing: bool = False
    """Whether a later run may get it."""


def download_images(
    links: Sequence[Link], cache: Path, limits: Limits = _IMAGE_LIMITS, client: Client | None = None
) -> list[Outcome]:
    """An outcome for each link, in order. Cached images are not fetched again; lost ones are tried anew.

    Calls that share a `client` remember which hosts to leave alone.
    """
    names = [_digest(((link.sha256 or "").lower() or "\n".join(link.urls)).encode()) for link in links]
    same: dict[str, Link] = {}
    for name, link in zip(names, links, strict=True):
        same[name] = Link(tuple(dict.fromkeys(same.get(name, link).urls + link.urls)), link.sha256)
    client, pool = client or Client(limits), ThreadPoolExecutor(limits.workers)
    outcomes: dict[str, Outcome] = {}
    turn = list(same)
    try:
        while turn:
            done = pool.map(lambda name: _download_image(same[name], cache / name, client), turn)
            outcomes.update(zip(turn, progress(done, "Downloading images", len(turn)), strict=True))
            # A throttle can outlast a link's retries. Such links get further turns while these bring images.
            again = limits.retries and any(outcomes[name].path for name in turn)
            turn = [name for name in turn if again and THROTTLED in (outcomes[name].reason or "")]
    finally:
        pool.shutdown(cancel_futures=True)  # An interrupt or a full disk must not wait for the whole queue.
    # When the network goes down, every host looks dead. One whose images are in the cache is trusted to return.
    alive = {host_of(url) for name in same if outcomes[name].path for url in same[name].urls}
    for name, outcome in outcomes.items():
        looks_dead = any(reason in (outcome.reason or "") for reason in DEAD_HOST.values())
        if looks_dead and alive.intersection(map(host_of, same[name].urls)):
            outcomes[name] = replace(outcome, passing=True)
    return [outcomes[name] for name in names]


def adopt_images(folder: Path, wanted: Collection[str], cache: Path) -> None:
    """Put those of a folder's files in the cache whose SHA-256 is wanted, whatever their names."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Correct `bpc.images`, or remove it.")
    for file in progress(list_files(str(folder)), f"Looking through {folder}"):
        if (sha256 := _digest(data := file.read_bytes())) in wanted:
            _store(cache / _digest(sha256.encode()), data)


def refuse_passing(outcomes: Iterable[Outcome], dataset: str, limits: Limits) -> None:
    """A finished dataset is not built again, so it would lack these images for good."""
    reasons = [outcome.reason for outcome in outcomes if outcome.passing]
    if reasons and not limits.accept_passing_faults:
        raise InputError(
            f"{len(reasons):,} of the images of {dataset} met a fault that may pass ({tally(reasons)}). "
            "Run again to resume: the images so far are kept. If the faults stay, set "
            "`downloads.accept_passing_faults` to true to count these images as lost."
        )


def tally(reasons: Iterable[str | None]) -> str:
    return ", ".join(f"{reason}: {n}" for reason, n in Counter(reasons).most_common(5))


def download_file(url: str, target: Path, sha256: str | None = None, limits: Limits = _FILE_LIMITS) -> Path:
    """Fetch `url` to `target`. A file that is already there is kept only if `sha256` vouches for it."""
    if sha256 and _is_cached(target, sha256):
        return target
    try:
        _store(target, _get(Client(limits), url, sha256))
    except TransferError as error:
        advice = "Run again later, check the network" if error.passing else "Check the address and the network"
        raise InputError(f"Could not download {url}: {error}. {advice}, or give a local copy.") from None
    return target


def _download_image(link: Link, path: Path, client: Client) -> Outcome:
    if _is_cached(path, link.sha256):
        return Outcome(path)
    reasons, passing = [], False
    for url in link.urls:
        try:
            data = _get(client, url, link.sha256)
            decode_image(data)
        except (TransferError, InputError) as error:
            reasons.append(str(error).partition(";")[0])  # The advice is for an image's owner.
            passing |= isinstance(error, TransferError) and error.passing
        else:
            _store(path, data)
            return Outcome(path)
    return Outcome(reason="; ".join(dict.fromkeys(reasons)) or "no link", passing=passing)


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
