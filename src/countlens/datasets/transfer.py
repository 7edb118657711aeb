"""Fetch one URL from a server that may be gone, busy, slow or endless."""

import socket
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

import requests
import tenacity
import urllib3
from requests.adapters import HTTPAdapter

from countlens import __version__

MAX_SILENCE = 30
MAX_PAUSE = 300
_PASSING_STATUSES = (408, 429, 500, 502, 503, 504)
_FAULTS: dict[type[Exception], tuple[str, bool]] = {
    requests.exceptions.InvalidSchema: ("redirects to a link that is not http(s)", False),
    requests.TooManyRedirects: ("too many redirects", False),
    requests.exceptions.SSLError: ("no secure connection (TLS)", True),
    ValueError: ("a malformed link", False),
    requests.RequestException: ("the connection failed or broke off", True),
    urllib3.exceptions.HTTPError: ("the connection failed or broke off", True),
}


@dataclass(frozen=True)
class Limits:
    workers: int = 8
    timeout: float = 60
    """Seconds for one attempt, from connecting to the last byte."""
    retries: int = 3
    max_megabytes: float = 50


class TransferError(Exception):
    """The message is the reason; `passing` says whether another attempt may succeed."""

    def __init__(self, reason: str, passing: bool = False) -> None:
        super().__init__(reason)
        self.passing = passing


class Client:
    """Shared by the workers, so that all of them leave a host alone once it has asked one to."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._not_before: dict[str, float] = {}

    def get(self, url: str) -> bytes:
        """urllib3's retries end where the body begins, so they would miss a transfer that breaks off."""
        if not url.lower().startswith(("http://", "https://")):
            raise TransferError("not an http(s) link")
        return tenacity.Retrying(
            retry=tenacity.retry_if_exception(lambda error: isinstance(error, TransferError) and error.passing),
            stop=tenacity.stop_after_attempt(self._limits.retries + 1),
            wait=tenacity.wait_exponential(0.5, MAX_PAUSE),
            reraise=True,
        )(self._attempt, url)

    def _attempt(self, url: str) -> bytes:
        try:
            host = urlsplit(url).netloc
            while (pause := self._not_before.get(host, 0) - time.monotonic()) > 0:
                if pause > MAX_PAUSE:
                    raise TransferError(f"the server asks for a pause of more than {MAX_PAUSE} s")
                time.sleep(pause)
            return self._transfer(url, host)
        except tuple(_FAULTS) as error:
            raise TransferError(*next(_FAULTS[kind] for kind in _FAULTS if isinstance(error, kind))) from None

    def _transfer(self, url: str, host: str) -> bytes:
        silence = min(self._limits.timeout, MAX_SILENCE)
        deadline = _Deadline(self._limits.timeout)
        with requests.Session() as session:
            session.mount("http://", deadline)
            session.mount("https://", deadline)
            session.headers["User-Agent"] = f"countlens/{__version__}"
            # requests would read a redirect's body whole, whatever its size.
            session.hooks["response"].append(lambda response, **_: response.close() if response.is_redirect else None)
            try:
                with session.get(url, stream=True, timeout=silence) as response:
                    self._check(response, host)
                    data = self._read(response)
                if not deadline.passed():  # Without a stated length, a body that was cut off looks complete.
                    return data
            except (requests.RequestException, TransferError) as error:
                if not (deadline.passed() or isinstance(error, requests.Timeout)):
                    raise
        raise TransferError("timed out", passing=True)

    def _check(self, response: requests.Response, host: str) -> None:
        status = response.status_code
        if status in _PASSING_STATUSES:
            with suppress(urllib3.exceptions.InvalidHeader):
                until = time.monotonic() + (urllib3.Retry().get_retry_after(response.raw) or 0)
                self._not_before[host] = max(until, self._not_before.get(host, 0))
        if status != 200:
            raise TransferError(f"HTTP {status}", passing=status in _PASSING_STATUSES)

    def _read(self, response: requests.Response) -> bytes:
        data = bytearray()
        for chunk in response.iter_content(2**16):
            data += chunk
            if max(len(data), response.raw.length_remaining or 0) > self._limits.max_megabytes * 1e6:
                raise TransferError(f"larger than {self._limits.max_megabytes:g} MB")
        # By content, since servers give images and error pages all sorts of types.
        if data[:512].lstrip().lower().startswith((b"<!doctype html", b"<html")):
            raise TransferError("an HTML page")
        return bytes(data)


class _Deadline(HTTPAdapter):
    """Cuts its connections after `seconds`. A socket's own time-out starts anew with every byte."""

    def __init__(self, seconds: float) -> None:
        super().__init__()
        self._end = time.monotonic() + seconds
        self._timers: list[threading.Timer] = []

    def passed(self) -> bool:
        return time.monotonic() >= self._end

    def get_connection_with_tls_context(self, *args: Any, **kwargs: Any) -> Any:
        pool: Any = super().get_connection_with_tls_context(*args, **kwargs)
        end, timers = self._end, self._timers

        class Watched(type(pool).ConnectionCls):  # type: ignore[misc]
            def getresponse(self) -> Any:
                timers.append(threading.Timer(end - time.monotonic(), _cut, [self.sock]))
                timers[-1].daemon = True
                timers[-1].start()
                return super().getresponse()

        pool.ConnectionCls = Watched
        return pool

    def close(self) -> None:
        for timer in self._timers:
            timer.cancel()
        super().close()


def _cut(connection: socket.socket) -> None:
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
