"""One question about one image to an OpenAI-compatible server, with the quirks of the known ones."""

import json
import logging
import os
import re
import time
from dataclasses import asdict, replace
from typing import Any, NamedTuple

import openai

from countlens.core.errors import InputError
from countlens.models.image_forms import ImageForm, Upload
from countlens.models.pacing import Pacer, quota_wait, stated_wait
from countlens.models.record import ModelRecord
from countlens.models.replies import FILTER, LENGTH, NoAnswerError, ServerReply, read_completion, valid_text
from countlens.models.request_fields import Dialect, was_sampled
from countlens.models.specs import Connection

_SHORTEST_HIDDEN_KEY = 8  # A placeholder of a few characters could be part of any answer.
_CONNECT_TIMEOUT_S = 5
_MOST_TIMEOUTS = 2  # A request that timed out may have been paid for.

# What servers say in an HTTP error that concerns only this one request.
_OUT_OF_TOKENS = re.compile(r"could not finish the message|output limit was reached", re.IGNORECASE)
_WITHHELD = re.compile(r"content[_ ](filter|policy|management policy)|data_?inspection_?failed", re.IGNORECASE)
_TOO_LARGE = re.compile(
    r"(image|picture|photo|file|payload|request|body|base64|data-uri)\b[^\n]{0,80}"
    r"(too (large|big)|exceed|larger than|(below|less than|smaller than) \d)|exceed[^\n]{0,40}\b(bytes|pixels|\d+ ?mb)",
    re.IGNORECASE,
)

_CHECK_KEY = "Check the key in the variable that `key_variable` names."
_CHECK_BODY = "Check the entry's `body` and `max_new_tokens`. If the image is too large, set its `longest_side`."
_CHECK_SYSTEM = "If the model takes no system prompt, move the text of `system` under `asking` into `prompt`."
_CHECK_SERVER = "Check `url`, and that the server is up."
_CHECK_REPLY = "Check `url`, which mostly ends in /v1, and look in the server's log."
_FIX_BY_STATUS = {
    400: _CHECK_BODY,
    401: _CHECK_KEY,
    403: _CHECK_KEY,
    404: "Check `url`, which mostly ends in /v1, and that `checkpoint` is the server's name for the model.",
    413: "The server takes not even a small image. Raise its limit on a request's size.",
    422: _CHECK_BODY,
    429: "Wait for the quota to return, or lower `concurrency`.",
}

log = logging.getLogger(__name__)


class Question(NamedTuple):
    text: str
    system: str = ""  # The system prompt


class RequestError(Exception):
    """A request gave no answer, even when it was repeated. The message is for the user, and holds no key."""


class ChatClient:
    """Asks for greedy decoding and a token limit, and remembers in which form the server accepts them."""

    def __init__(self, record: ModelRecord, connection: Connection) -> None:
        self.pacer = Pacer()
        self._record = record
        self._connection = connection
        self._key = _read_key(record.name, connection.key_variable)
        self._client = _openai_client(connection, self._key)
        self._dialect = Dialect()
        self._last_answer_at = 0.0

    def ask(self, image: Upload, question: Question, max_new_tokens: int) -> ServerReply:
        try:
            reply = self._ask_in_accepted_form(image, question, max_new_tokens)
        except (openai.OpenAIError, NoAnswerError, OSError) as error:
            raise RequestError(self._explain(error, question)) from None
        self._last_answer_at = time.monotonic()
        texts = {name: self._hide_key(value) for name, value in asdict(reply).items() if isinstance(value, str)}
        return replace(reply, **texts)  # type: ignore[arg-type]

    def _ask_in_accepted_form(self, image: Upload, question: Question, max_new_tokens: int) -> ServerReply:
        """Follow each refusal that a smaller image or other fields can meet."""
        forms = image.forms()
        form = next(forms)
        dialect = self._dialect
        body = self._record.body
        while True:
            fields = dialect.fields(body, max_new_tokens)
            try:
                reply = self._ask_patiently(form, question, fields)
            except openai.APIStatusError as error:
                if _is_too_large(error) and (smaller := next(forms, None)):
                    form = smaller
                    continue
                other = _other_dialect(dialect, error, body)
                if other is None:
                    raise
                dialect = other
                continue
            self._dialect = dialect
            return replace(reply, sampled=was_sampled(fields, reply.provider), image_form=form.description)

    def _ask_patiently(self, image: ImageForm, question: Question, fields: dict[str, Any]) -> ServerReply:
        """Repeat a request after a transient fault. A quota is waited for as long as other requests get answers."""
        n_faults = n_timeouts = 0
        refused_at = time.monotonic()
        while True:
            self.pacer.wait_for_turn()
            try:
                return self._send(image, question, fields)
            except openai.RateLimitError as error:
                n_faults = 1 if n_faults and self._last_answer_at > refused_at else n_faults + 1
                refused_at = time.monotonic()
                seconds = quota_wait(error.response.headers, error.response.text)
                if seconds is None or n_faults > self._connection.retries:
                    raise
                if self.pacer.pause_all(seconds):
                    log.warning("The quota of %s is spent, so its requests wait %.0f s.", self._record.name, seconds)
            except (openai.OpenAIError, NoAnswerError, OSError) as error:
                n_faults += 1
                n_timeouts += _is_timeout(error)
                if not _is_transient(error) or n_faults > self._connection.retries or n_timeouts == _MOST_TIMEOUTS:
                    raise
                self.pacer.back_off(n_faults, _asked_wait(error))

    def _send(self, image: ImageForm, question: Question, fields: dict[str, Any]) -> ServerReply:
        """Some servers report as an HTTP error what others report as the end of a reply: a filter, or the limit."""
        try:
            text = self._post(image, question, fields)
        except openai.BadRequestError as error:
            if _OUT_OF_TOKENS.search(error.response.text):
                return ServerReply.of({"finish_reason": LENGTH})
            if _WITHHELD.search(error.response.text):
                return ServerReply.of({"finish_reason": FILTER, "refusal": error.response.text})
            raise
        try:
            completion = json.loads(text)
        except ValueError:
            raise NoAnswerError(f"a reply that is no JSON: {text}") from None
        return read_completion(completion, fields.get("max_completion_tokens") or fields.get("max_tokens"))

    def _post(self, image: ImageForm, question: Question, fields: dict[str, Any]) -> str:
        """The library's time-out is for silence. A gateway that sends a space now and then needs a deadline too."""
        content = [{"type": "image_url", "image_url": {"url": image.data_url}}, {"type": "text", "text": question.text}]
        messages: list[Any] = [{"role": "user", "content": content}]
        if question.system:
            messages.insert(0, {"role": "system", "content": question.system})
        deadline = time.monotonic() + self._connection.timeout
        received = bytearray()
        with self._client.chat.completions.with_streaming_response.create(
            model=self._record.checkpoint, messages=messages, extra_body=fields
        ) as response:
            try:
                for chunk in response.iter_bytes():
                    received += chunk
                    if time.monotonic() > deadline:
                        raise TimeoutError
            except Exception as error:  # The client passes on the errors of whichever HTTP library it uses.
                if time.monotonic() > deadline:
                    raise TimeoutError from None
                raise ConnectionError(f"the reply broke off: {error}") from None
        return received.decode("utf-8-sig", errors="replace")

    def _explain(self, error: Exception, question: Question) -> str:
        if isinstance(error, openai.APIStatusError):
            said = f"HTTP {error.status_code}: {error.response.text}"
            fix = _FIX_BY_STATUS.get(error.status_code, _CHECK_SERVER)
            if question.system and fix == _CHECK_BODY:
                fix += f" {_CHECK_SYSTEM}"
        elif _is_timeout(error):
            said = "it timed out"
            fix = (
                f"{_CHECK_SERVER} If it is only slow, raise the entry's `timeout` from {self._connection.timeout:g} s."
            )
        else:
            said = f"{error} {error.__cause__ or ''}"
            fix = _CHECK_REPLY if isinstance(error, NoAnswerError) else _CHECK_SERVER
        on_one_line = " ".join(valid_text(self._hide_key(said)).split())
        printable = "".join(filter(str.isprintable, on_one_line[:500]))
        return (
            f"catalog.{self._record.name}: a request to {self._connection.url} failed ({printable}). "
            f"{fix} Then run again: the answers so far are kept."
        )

    def _hide_key(self, text: str) -> str:
        """Servers quote a key that they refuse."""
        return text.replace(self._key, "***") if len(self._key) >= _SHORTEST_HIDDEN_KEY else text


def _read_key(model: str, variable: str | None) -> str:
    if not variable:
        return ""
    key = os.environ.get(variable, "").strip()
    if not (key and key.isascii() and key.isprintable()):
        raise InputError(f"catalog.{model}.key_variable: {variable} holds no key. Export it, and run again.")
    return key


def _openai_client(connection: Connection, key: str) -> openai.OpenAI:
    """By default the library sends keys and headers from OPENAI_* variables to any server, and follows redirects."""
    hidden = {name: value for name, value in os.environ.items() if name.startswith("OPENAI_")}
    for name in hidden:
        del os.environ[name]
    try:
        return openai.OpenAI(
            base_url=connection.url.rstrip("/"),
            api_key=key or "none",
            max_retries=0,  # Its retries know no quota that a server states in the text, and pause only one thread.
            timeout=openai.Timeout(connection.timeout, connect=_CONNECT_TIMEOUT_S),
            http_client=openai.DefaultHttpxClient(follow_redirects=False, event_hooks={"response": [_read_error]}),
        )
    finally:
        os.environ.update(hidden)


def _read_error(response: Any) -> None:
    """The library may raise an error without having read the server's reason."""
    if not response.is_success:
        response.read()


def _other_dialect(dialect: Dialect, error: openai.APIStatusError, body: dict[str, Any]) -> Dialect | None:
    """The fields to try after a refusal. Only where the server sets no `param` does its message say what it blames."""
    if error.status_code not in (400, 404, 422):  # A gateway answers 404 if no provider has all the fields.
        return None
    blamed = str(error.param or error.message)
    return dialect.without_blamed(blamed, body) or dialect.without_penalty(body)


def _is_too_large(error: openai.APIStatusError) -> bool:
    if error.status_code == 413:
        return True
    text = error.response.text
    return error.status_code in (400, 422) and bool(_TOO_LARGE.search(text)) and "token" not in text.lower()


def _is_timeout(error: Exception) -> bool:
    return isinstance(error, openai.APITimeoutError | TimeoutError)


def _is_transient(error: Exception) -> bool:
    if isinstance(error, openai.APIStatusError):
        return error.status_code in (408, 409) or error.status_code >= 500
    return True


def _asked_wait(error: Exception) -> float | None:
    """A gateway may report a spent quota with status 200, so the text of such a reply counts too."""
    if isinstance(error, openai.APIStatusError):
        return stated_wait(error.response.headers, error.response.text)
    return stated_wait({}, str(error))
