"""Fetch one URL from a server that may be gone, busy, slow or endless."""

import math
import re
import socket
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import requests
import tenacity
import urllib3
from requests.adapters import HTTPAdapter

from countlens.core import __version__

MAX_SILENCE = 30
FIRST_BACKOFF = 0.5
FIRST_PAUSE = 2.0
MAX_PAUSE = 600.0
"""Seconds of pauses without a success, after which a host is given up: two of the hub's five-minute windows."""
MAX_FAILURES = 50
"""Links that meet a passing fault without a success between them, after which a host is given up."""

THROTTLED = "HTTP 429"
DEAD_HOST = {
    f"[Errno {socket.EAI_NONAME}]": "no such host",
    f"[Errno {socket.EAI_NODATA}]": "no such host",
    "CERTIFICATE_VERIFY_FAILED": "an invalid certificate",
}
"""From the text of an error, which is all that requests keeps of its cause, to the reason."""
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
    accept_passing_faults: bool = False
    """Whether a dataset may be finished without images that a later run might get."""


class TransferError(Exception):
    """The message is the reason; `passing` says whether another attempt may succeed."""

    def __init__(self, reason: str, passing: bool = False) -> None:
        super().__init__(reason)
        self.passing = passing


@dataclass
class _Host:
    """How long to leave a server alone. The tallies run from its last success."""

    not_before: float = 0
    paused_at: float = 0
    pauses: int = 0
    paused: float = 0
    failures: int = 0
    lock: threading.Lock = field(default_factory=threading.Lock)

    def wait(self) -> None:
        while self.not_before < math.inf and (pause := self.not_before - time.monotonic()) > 0:
            time.sleep(pause)
        if self.not_before == math.inf:
            raise TransferError("the server keeps failing or asks for a long pause", passing=True)

    def pause(self, sent: float, asked: float) -> None:
        with self.lock:
            now = time.monotonic()
            if sent > self.paused_at:  # Requests that were under way together are one refusal.
                self.paused_at, self.pauses = now, self.pauses + 1
            until = now + max(asked, FIRST_PAUSE * 2 ** (self.pauses - 1))
            if until > self.not_before:
                self.paused += until - max(now, self.not_before)
                self.not_before = until if self.paused <= MAX_PAUSE else math.inf

    def fail(self) -> None:
        with self.lock:
            self.failures += 1
            if self.failures >= MAX_FAILURES:
                self.not_before = math.inf

    def succeed(self, sent: float) -> None:
        with self.lock:
            if sent > self.paused_at:
                self.pauses = self.paused = self.failures = 0


def host_of(url: str) -> str:
    """Unlike urlsplit, it takes a malformed link."""
    return re.split(r"[/?#]", url.partition("://")[2])[0].lower()


class Client:
    """Shared by the workers, so that all of them leave a host alone once it has asked one to."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._hosts: dict[str, _Host] = {}

    def get(self, url: str) -> bytes:
        """urllib3's retries end where the body begins, so they would miss a transfer that breaks off."""
        if not url.lower().startswith(("http://", "https://")):
            raise TransferError("not an http(s) link")
        host = self._hosts.setdefault(host_of(url), _Host())
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(lambda error: isinstance(error, TransferError) and error.passing),
            stop=tenacity.stop_after_attempt(self._limits.retries + 1),
            wait=tenacity.wait_exponential(FIRST_BACKOFF, MAX_SILENCE),
            reraise=True,
        )
        host.wait()  # Outside the retries too, or each link of a host that was given up would sit them out.
        try:
            return retrying(self._attempt, url, host)
        except TransferError as error:
            if error.passing:
                host.fail()
            raise

    def _attempt(self, url: str, host: _Host) -> bytes:
        host.wait()
        try:
            return self._transfer(url, host)
        except tuple(_FAULTS) as error:
            dead = [(reason, False) for sign, reason in DEAD_HOST.items() if sign in str(error)]
            faults = dead or [fault for kind, fault in _FAULTS.items() if isinstance(error, kind)]
            raise TransferError(*faults[0]) from None

    def _transfer(self, url: str, host: _Host) -> bytes:
        sent = time.monotonic()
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
                    _check(response, host, sent)
                    data = self._read(response)
                if not deadline.passed():  # Without a stated length, a body that was cut off looks complete.
                    host.succeed(sent)
                    return data
            except (requests.RequestException, TransferError) as error:
                if not (deadline.passed() or isinstance(error, requests.Timeout)):
                    raise
        raise TransferError("timed out", passing=True)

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


def _check(response: requests.Response, host: _Host, sent: float) -> None:
    status = response.status_code
    passing = status in (408, 429) or status >= 500
    asked = 0.0
    with suppress(urllib3.exceptions.InvalidHeader):
        asked = urllib3.Retry().get_retry_after(response.raw) or 0
    if status == 429:
        # For each quota, the requests that remain and the seconds until it is renewed.
        quotas = re.findall(r"\br=(\d+)\s*;\s*t=(\d+)", response.headers.get("RateLimit", ""))
        _, renewal = max(((-float(left), float(seconds)) for left, seconds in quotas), default=(0, 0))
        host.pause(sent, max(asked, renewal))
    elif passing and asked:
        host.pause(sent, asked)
    if status != 200:
        raise TransferError(f"HTTP {status}", passing)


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
