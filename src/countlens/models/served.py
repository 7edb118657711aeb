"""A model behind an OpenAI-compatible server. It answers, and does nothing more."""

import base64
import hashlib
import io
import json
import os
import time
import uuid
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple

import openai
from PIL.Image import Image

from countlens.core.errors import InputError, SampleError
from countlens.models.connection import Connection
from countlens.models.local.runtime import choose_runtime
from countlens.models.protocols import Generation
from countlens.models.record import ModelRecord

Reply = dict[str, Any]
"""`raw`, and the details that are stored beside it."""


@dataclass
class Batch:
    images: list[str]  # As data URLs
    questions: Sequence[Sequence[str]]
    replies: list[list[Reply]] = field(default_factory=list)


class Context(NamedTuple):
    batch: Batch
    question: int


class Journal:
    """Every reply, written down as it arrives. Each process has a file of its own, as a network disk needs."""

    def __init__(self, folder: Path | None) -> None:
        self._file = folder and folder / f"{uuid.uuid4().hex}.jsonl"
        self._lock = Lock()
        files = sorted(folder.glob("*.jsonl")) if folder else []
        # A kill can cut the last line short.
        lines = (line for file in files for line in file.read_bytes().splitlines(True) if line.endswith(b"}\n"))
        self.replies: dict[str, Reply] = {entry.pop("request"): entry for entry in map(json.loads, lines)}

    def add(self, request: str, reply: Reply) -> None:
        with self._lock:
            self.replies[request] = reply
            if self._file:
                self._file.parent.mkdir(parents=True, exist_ok=True)
                with self._file.open("a") as file:
                    file.write(json.dumps({"request": request, **reply}) + "\n")


class ServedModel:
    def __init__(self, record: ModelRecord, connection: Connection, journal: Path | None) -> None:
        self.record, self.runtime = record, choose_runtime("cpu", "float32")
        self._connection, self._journal = connection, Journal(journal)
        variable = connection["key_variable"]
        self._key = os.environ.get(variable, "").strip() if variable else ""
        if variable and not (self._key.isascii() and self._key.isprintable() and self._key):
            raise InputError(f"catalog.{record.name}.key_variable: {variable} holds no key. Export it, and run again.")
        self._client = _client(connection, self._key)
        self._limit_name, self._greedy = "max_tokens", True

    def prepare(self, images: Sequence[Image], questions: Sequence[Sequence[str]]) -> Batch:
        return Batch(list(map(_data_url, images)), questions)

    def read(self, prompts: Batch, pool: int = 0, groups: Sequence[int] = ()) -> Iterator[Context]:
        return (Context(prompts, index) for index in range(len(prompts.questions)))

    def generate(self, context: Context, max_new_tokens: int) -> Generation:
        """The first call for a batch asks all of its questions, so that they run side by side."""
        batch = context.batch
        if not batch.replies:
            with ThreadPoolExecutor(self._connection["concurrency"]) as pool:
                asked = [
                    [pool.submit(self._reply, batch.images[i], text, max_new_tokens, i) for i, text in enumerate(texts)]
                    for texts in batch.questions
                ]
                try:
                    done, _ = wait([one for row in asked for one in row], return_when=FIRST_EXCEPTION)
                finally:
                    pool.shutdown(cancel_futures=True)  # Those under way still finish, and are saved.
            for one in done:
                one.result()
            batch.replies = [[one.result() for one in row] for row in asked]
        replies = self.details(context)
        return Generation([one["raw"] for one in replies], [one["finish_reason"] == "length" for one in replies])

    def details(self, context: Context) -> list[Reply]:
        return context.batch.replies[context.question]

    def _reply(self, image: str, text: str, limit: int, index: int) -> Reply:
        request = hashlib.sha256(json.dumps([self.record.revision, self.record.body, image, text, limit]).encode())
        if request.hexdigest() not in self._journal.replies:
            try:
                reply = self._ask(image, text, limit)
            except (openai.OpenAIError, ValueError) as error:
                raise SampleError(self._failure(error), index) from None
            hidden = {key: self._hidden(value) if isinstance(value, str) else value for key, value in reply.items()}
            self._journal.add(request.hexdigest(), hidden)
        return self._journal.replies[request.hexdigest()]

    def _ask(self, image: str, text: str, limit: int) -> Reply:
        """The client retries what HTTP calls a passing fault, but some gateways report one with status 200."""
        for attempt in range(self._connection["retries"] + 1):
            time.sleep(0.5 * 2 ** min(attempt - 1, 4) if attempt else 0)
            body, sampled = self._send(image, text, limit)
            choice = (body.get("choices") or [{}])[0]
            if isinstance(message := choice.get("message"), dict) and choice.get("finish_reason") not in (
                "error",
                "abort",
            ):
                break
        else:
            raise ValueError(f"a reply with no answer in it: {choice.get('error') or body.get('error') or body}")
        content, usage = message.get("content") or "", body.get("usage") or {}
        return {
            "raw": content if isinstance(content, str) else "".join(part.get("text", "") for part in content),
            "finish_reason": choice.get("finish_reason"),
            "reasoning": message.get("reasoning") or message.get("reasoning_content"),
            "refusal": message.get("refusal"),
            "served_model": body.get("model"),
            "date": datetime.now(UTC).isoformat(timespec="seconds"),
            "sampled": sampled,
            **{name: usage.get(name) for name in ("prompt_tokens", "completion_tokens")},
        }

    def _send(self, image: str, text: str, limit: int) -> tuple[dict[str, Any], bool]:
        """The reply, and whether it was sampled. `max_tokens` goes first, since Ollama ignores the other name."""
        name, greedy = self._limit_name, self._greedy
        fields = {name: limit} | ({"temperature": 0} if greedy else {}) | self.record.body
        parts: Any = [{"type": "image_url", "image_url": {"url": image}}, {"type": "text", "text": text}]
        try:
            response = self._client.chat.completions.with_raw_response.create(
                model=self.record.checkpoint, messages=[{"role": "user", "content": parts}], extra_body=fields
            )
        except openai.BadRequestError as error:
            blamed = f"{error.param or error.message}"
            if name == "max_tokens" and name in blamed and "max_completion_tokens" not in self.record.body:
                self._limit_name = "max_completion_tokens"
            elif greedy and "temperature" in blamed and "temperature" not in self.record.body:
                self._greedy = False
            else:
                raise
            return self._send(image, text, limit)
        if not isinstance(body := json.loads(response.content), dict):
            raise ValueError(f"a reply that is no chat completion: {body}")
        return body, fields.get("temperature") != 0

    def _failure(self, error: Exception) -> str:
        status = getattr(error, "status_code", None)
        fixes: dict[int | None, str] = dict.fromkeys(
            (401, 403), "Check the key in the variable that `key_variable` names."
        )
        fixes[404] = "Check `url`, which mostly ends in /v1, and that `checkpoint` is the server's name for the model."
        fixes[413] = "The image is too large for this server as a PNG. Scale the photos down."
        fixes[429] = "Wait for the quota to return, or lower `concurrency`."
        fixes |= dict.fromkeys((400, 422), "Check the entry's `body`, and that the model takes this image.")
        response = getattr(error, "response", None)
        said = f"{error} {error.__cause__ or ''}" if response is None else f"HTTP {status}: {response.text}"
        said = " ".join(self._hidden(said).split())
        return (
            f"catalog.{self.record.name}: a request to {self._connection['url']} failed ({said:.500}). "
            f"{fixes.get(status, 'Check `url`, and that the server is up.')} "
            "Then run again: the answers so far are kept."
        )

    def _hidden(self, text: str) -> str:
        """Servers quote a key that they refuse. A placeholder of a few characters could be part of any answer."""
        return text.replace(self._key, "***") if len(self._key) >= 8 else text


def _client(connection: Connection, key: str) -> openai.OpenAI:
    """The client would send keys and headers from OPENAI_* variables to any server, and follow a redirect."""
    others = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith("OPENAI_")}
    try:
        return openai.OpenAI(
            base_url=connection["url"],
            api_key=key or "none",
            max_retries=connection["retries"],
            # Told to wait long, the client gives up without reading why.
            http_client=openai.DefaultHttpxClient(
                follow_redirects=False, event_hooks={"response": [lambda r: r.read()]}
            ),
        )
    finally:
        os.environ.update(others)


def _data_url(image: Image) -> str:
    """PNG, since JPEG would blur the scenes."""
    image.save(data := io.BytesIO(), "PNG", compress_level=1)
    return f"data:image/png;base64,{base64.b64encode(data.getvalue()).decode()}"
