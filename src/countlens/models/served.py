"""The backend for a model behind an OpenAI-compatible server. It answers, and does nothing more."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from PIL.Image import Image

from countlens.core.errors import SampleError
from countlens.models.chat_client import ChatClient, Question, RequestError
from countlens.models.image_forms import Upload
from countlens.models.journal import Journal
from countlens.models.local.runtime import choose_runtime
from countlens.models.protocols import Generation, Usage
from countlens.models.record import ModelRecord
from countlens.models.replies import ServerReply
from countlens.models.specs import Connection


@dataclass
class Batch:
    """Some images, their questions and, once those have been asked, the replies."""

    images: list[Upload]
    questions: Sequence[Sequence[str]]  # [question][image]
    system: str
    replies: dict[tuple[int, int], ServerReply] = field(default_factory=dict)  # By question and image


class Context(NamedTuple):
    """One question about each image of a batch."""

    batch: Batch
    question: int


class ServedModel:
    """Sends a batch's requests side by side, but none whose reply is in the folder `journal`."""

    def __init__(self, record: ModelRecord, connection: Connection, journal: Path | None) -> None:
        self.record = record
        self.runtime = choose_runtime("cpu", "float32")
        self._concurrency = connection.concurrency
        self._journal = Journal(journal)
        self._client = ChatClient(record, connection)

    def prepare(self, images: Sequence[Image], questions: Sequence[Sequence[str]], system: str = "") -> Batch:
        return Batch([Upload(image, self.record.longest_side) for image in images], questions, system)

    def read(self, prompts: Batch, pool: int = 0, groups: Sequence[int] = ()) -> Iterator[Context]:
        for question in range(len(prompts.questions)):
            yield Context(prompts, question)

    def generate(self, context: Context, max_new_tokens: int) -> Generation:
        """The first call for a batch asks all of its questions, so that they run side by side."""
        if not context.batch.replies:
            context.batch.replies = self._ask_all(context.batch, max_new_tokens)
        replies = self.details(context)
        texts = [reply.raw for reply in replies]
        cut_off = [reply.cut_off for reply in replies]
        usage = [Usage(reply.prompt_tokens, reply.completion_tokens) for reply in replies]
        return Generation(texts, cut_off, usage=usage)

    def details(self, context: Context) -> list[ServerReply]:
        batch, question = context
        return [batch.replies[question, image] for image in range(len(batch.images))]

    def _ask_all(self, batch: Batch, max_new_tokens: int) -> dict[tuple[int, int], ServerReply]:
        """The first failure ends it. Requests that are under way by then still finish, and are saved.

        Two ways of asking may put the same words to an image. Those are sent once.
        """
        sent: dict[tuple[str, int], Future[ServerReply]] = {}
        futures: dict[tuple[int, int], Future[ServerReply]] = {}
        self._client.pacer.stopped.clear()
        pool = ThreadPoolExecutor(self._concurrency)
        try:
            for question, texts in enumerate(batch.questions):
                for image, text in enumerate(texts):
                    if (text, image) not in sent:
                        upload, words = batch.images[image], Question(text, batch.system)
                        sent[text, image] = pool.submit(self._reply, upload, words, max_new_tokens, image)
                    futures[question, image] = sent[text, image]
            finished, _ = wait(sent.values(), return_when=FIRST_EXCEPTION)
        finally:
            self._client.pacer.stopped.set()
            pool.shutdown(cancel_futures=True)
        for future in finished:
            future.result()  # Raises the failure itself, where a cancelled request would hide it.
        return {place: future.result() for place, future in futures.items()}

    def _reply(self, image: Upload, question: Question, max_new_tokens: int, index: int) -> ServerReply:
        """The journal's reply, or else the server's. `index` is the image's place in its batch."""
        record = self.record
        for revision in (record.revision, *record.other_revisions):
            if stored := self._journal.get(self._request_hash(revision, image, question, max_new_tokens)):
                return stored
        try:
            reply = self._client.ask(image, question, max_new_tokens)
        except RequestError as error:
            raise SampleError(str(error), index) from None
        self._journal.add(self._request_hash(record.revision, image, question, max_new_tokens), reply)
        return reply

    def _request_hash(self, revision: str, image: Upload, question: Question, max_new_tokens: int) -> str:
        """The image counts as a PNG, in whichever form it is sent. A change here has every request paid for again."""
        identity = [revision, self.record.body, image.lossless.data_url, question.text, max_new_tokens]
        if question.system:
            identity.append(question.system)
        return hashlib.sha256(json.dumps(identity).encode()).hexdigest()
