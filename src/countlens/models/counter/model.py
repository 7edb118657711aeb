"""A model with a counter beside it. The gate decides for each question which of the two replies."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Any, NamedTuple

from PIL.Image import Image

from countlens.models.counter.counter import Counter, load_counter
from countlens.models.counter.gate import plain_count
from countlens.models.counter.replies import CountRequest
from countlens.models.counter.vocabulary import Subject
from countlens.models.counts import Count
from countlens.models.local.runtime import Runtime
from countlens.models.protocols import Generation, Usage
from countlens.models.record import ModelRecord


class CounterReply(NamedTuple):
    text: str
    counted: Count


class GatedPrompts(NamedTuple):
    images: Sequence[Image]
    requests: list[list[CountRequest | None]]  # [questions][images]; None where the gate is shut
    for_base: object  # None if the gate opens for all


class GatedContext(NamedTuple):
    replies: list[CounterReply | None]  # For each row; None where the base model replies
    of_base: object


@dataclass
class WithCounter:
    """The base model is loaded only once something needs it."""

    record: ModelRecord
    runtime: Runtime
    build_base: Callable[[], Any]

    def __post_init__(self) -> None:
        self.counter: Counter = load_counter(self.record, self.runtime)
        self._base: object = None

    def base_model(self) -> Any:
        if self._base is None:
            self._base = self.build_base()
        return self._base

    def counts(self, image: Image, labels: Sequence[str]) -> list[Count | None]:
        """The count of each label, or None for one that the counter doesn't know."""
        return self._counts(image, [self.counter.vocabulary.subject(label) for label in labels])

    def _counts(self, image: Image, subjects: Sequence[Subject | None]) -> list[Count | None]:
        """A count for each subject that is not None."""
        known = list(dict.fromkeys(subject for subject in subjects if subject is not None))
        by_subject: dict[Subject | None, Count] = dict(zip(known, self.counter.count(image, known), strict=True))
        return [by_subject.get(subject) for subject in subjects]


class AnswersWithCounter(WithCounter):
    """If the gate is shut for any question of a batch, the base model reads the very batch that it would read alone.

    Its replies are therefore its own token for token, whatever padding or batching does to its arithmetic.
    """

    def prepare(self, images: Sequence[Image], questions: Sequence[Sequence[str]], system: str = "") -> GatedPrompts:
        """A system prompt can change what is asked for, so the gate reads it in front of each question."""
        before = f"{system}\n" if system else ""
        requests = [[plain_count(before + text, self.counter.vocabulary) for text in texts] for texts in questions]
        needs_base = any(None in of_question for of_question in requests)
        for_base = self.base_model().prepare(images, questions, system) if needs_base else None
        return GatedPrompts(images, requests, for_base)

    def prepare_text(self, texts: Sequence[str]) -> GatedPrompts:
        """Without an image there is nothing to count."""
        return GatedPrompts([], [[None] * len(texts)], self.base_model().prepare_text(texts))

    def read(self, prompts: GatedPrompts, pool: int = 0, groups: Sequence[int] = ()) -> Iterator[GatedContext]:
        replies: list[list[CounterReply | None]] = [[None] * len(row) for row in prompts.requests]
        for row, image in enumerate(prompts.images):
            requests = [of_question[row] for of_question in prompts.requests]
            try:
                counts = self._counts(image, [request.subject if request else None for request in requests])
            except FloatingPointError:
                raise FloatingPointError(row) from None
            for of_question, request, count in zip(replies, requests, counts, strict=True):
                if request and count and count.value is not None:
                    of_question[row] = CounterReply(request.reply(count.value), count)
        base_contexts = repeat(None) if prompts.for_base is None else self.base_model().read(prompts.for_base)
        return map(GatedContext, replies, base_contexts)

    def generate(self, context: GatedContext, max_new_tokens: int) -> Generation:
        """The token limit cuts only the base model's replies. The counter's cost no tokens."""
        texts, cut_off = [""] * len(context.replies), [False] * len(context.replies)
        usage = [Usage(0, 0)] * len(context.replies)
        if None in context.replies:
            of_base = self.base_model().generate(context.of_base, max_new_tokens)
            texts, cut_off, usage = list(of_base.texts), list(of_base.cut_off), list(of_base.usage)
        for row, reply in enumerate(context.replies):
            if reply:
                texts[row], cut_off[row], usage[row] = reply.text, False, Usage(0, 0)
        counts = [reply.counted if reply else None for reply in context.replies]
        return Generation(texts, cut_off, counts=counts, usage=usage)
