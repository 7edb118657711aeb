"""Fetch one URL from a server that may be gone, busy, slow or endless."""

import socket
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

import requests
import urllib3
from requests.adapters import HTTPAdapter

from countlens import __version__

MAX_SILENCE = 30
MAX_PAUSE = 300
_PASSING_STATUSES = (408, 429, 500, 502, 503, 504)
_BACKOFF = 0.5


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
        for attempt in range(self._limits.retries):
            try:
                return self._attempt(url)
            except TransferError as error:
                if not error.passing:
                    raise
            time.sleep(min(_BACKOFF * 2**attempt, MAX_PAUSE))
        return self._attempt(url)

    def _attempt(self, url: str) -> bytes:
        try:
            host = urlsplit(url).netloc
            while (pause := self._not_before.get(host, 0) - time.monotonic()) > 0:
                if pause > MAX_PAUSE:
                    raise TransferError(f"the server asks for a pause of more than {MAX_PAUSE} s")
                time.sleep(pause)
            return self._transfer(url, host)
        except requests.exceptions.InvalidSchema:
            raise TransferError("redirects to a link that is not http(s)") from None
        except requests.TooManyRedirects:
            raise TransferError("too many redirects") from None
        except requests.exceptions.SSLError:
            raise TransferError("no secure connection (TLS)", passing=True) from None
        except ValueError:
            raise TransferError("a malformed link") from None
        except (requests.RequestException, urllib3.exceptions.HTTPError):
            raise TransferError("the connection failed or broke off", passing=True) from None

    def _transfer(self, url: str, host: str) -> bytes:
        silence = min(self._limits.timeout, MAX_SILENCE)
        deadline = _Deadline(self._limits.timeout)
        timed_out = TransferError("timed out", passing=True)
        with requests.Session() as session:
            session.mount("http://", deadline)
            session.mount("https://", deadline)
            session.headers["User-Agent"] = f"countlens/{__version__}"
            session.hooks["response"].append(_skip_redirect_body)
            try:
                with session.get(url, stream=True, timeout=silence) as response:
                    self._check(response, host)
                    data = self._read(response)
            except (requests.RequestException, TransferError) as error:
                if deadline.passed() or isinstance(error, requests.Timeout):
                    raise timed_out from None
                raise
            if deadline.passed():  # Without a stated length, a body that was cut off looks complete.
                raise timed_out
        return data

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


def _skip_redirect_body(response: requests.Response, **_: Any) -> None:
    """requests would read it whole, whatever its size."""
    if response.is_redirect:
        response.close()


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
        watch = self._watch

        class Watched(type(pool).ConnectionCls):  # type: ignore[misc]
            def getresponse(self) -> Any:
                watch(self.sock)
                return super().getresponse()

        pool.ConnectionCls = Watched
        return pool

    def _watch(self, connection: socket.socket) -> None:
        def cut() -> None:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

        timer = threading.Timer(self._end - time.monotonic(), cut)
        timer.daemon = True
        timer.start()
        self._timers.append(timer)

    def close(self) -> None:
        for timer in self._timers:
            timer.cancel()
        super().close()
