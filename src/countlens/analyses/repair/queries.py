"""Questions that the repair's jobs put to a model, and what each output head replies to them."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from countlens.analyses.repair.stamps import HeadName
from countlens.datasets.file import Sample, stream_samples
from countlens.inference.batching import images_of, in_batches
from countlens.inference.screening import refused
from countlens.models.counter.model import AnswersWithCounter
from countlens.models.local.generative import WhiteBox
from countlens.models.protocols import Generation

REPLY_TOKENS = 16  # The limit of a reply to a prompt that is not about counting
TEXTS_PER_IMAGE = 8  # Prompts without an image are short, so their batches are this many times as large.

LocalWriter = WhiteBox | AnswersWithCounter
Decoder = Callable[[Any, int], Generation]
"""A model's `generate`, with its own output head or with another."""


class NamedPrompt(NamedTuple):
    text: str
    prompt: str = ""  # What it is reported under: a way of asking, or a held-out task


@dataclass(frozen=True)
class Query:
    """An image, or none, with its questions. The queries of one batch must have equally many."""

    id: str
    questions: Sequence[NamedPrompt]
    image: bytes = b""
    group: str | int | None = None  # Queries of one group are not independent
    truth: int | None = None  # The true count, if the questions ask for one


class Reply(NamedTuple):
    query: Query
    question: NamedPrompt
    head: HeadName
    raw: str
    cut_off: bool
    states: Tensor  # [tokens, width]: the final state before each token of the reply. Empty beside a counter


def generate_replies(
    model: LocalWriter,
    decoders: Mapping[HeadName, Decoder],
    queries: Iterable[Query],
    total: int,
    batch_size: int,
    max_new_tokens: int,
) -> Iterator[Reply]:
    """Each decoder's reply to each question. All share one pass over the prompt, which no head can change."""

    def compute(batch: list[Query], prompts: Any) -> list[list[Reply]]:
        replies: list[list[Reply]] = [[] for _ in batch]
        for index, context in enumerate(model.read(prompts)):
            for name, decode in decoders.items():
                generated = decode(context, max_new_tokens)
                for row, query in enumerate(batch):
                    text, cut_off = generated.texts[row], generated.cut_off[row]
                    states = generated.states[row] if generated.states else torch.empty(0)
                    replies[row].append(Reply(query, query.questions[index], name, text, cut_off, states))
        return replies

    description = f"generating with {model.record.name}"
    for _, replies in in_batches(queries, total, batch_size, partial(prepare_queries, model), compute, description):
        yield from replies


def prepare_queries(model: LocalWriter, batch: Sequence[Query]) -> Any:
    """Either all queries of `batch` have an image, or each is one question without an image."""
    texts = []  # [questions, queries]
    for index in range(len(batch[0].questions)):
        texts.append([query.questions[index].text for query in batch])
    if batch[0].image:
        return model.prepare(images_of(batch), texts)
    return model.prepare_text(texts[0])


def refused_ids(model: LocalWriter, dataset: Path, positions: Sequence[int], question: str) -> set[str]:
    """The samples at `positions` whose image the model's processor refuses."""
    return set(refused(dataset, positions, lambda samples: model.prepare(images_of(samples), [[question]])))


def accepted_samples(model: LocalWriter, dataset: Path, positions: Sequence[int], question: str) -> list[Sample]:
    """The samples at `positions`, without those whose image the model's processor refuses."""
    left_out = refused_ids(model, dataset, positions, question)
    return [sample for sample in stream_samples(dataset, positions) if sample.id not in left_out]
