"""The job that tries a counter's gate on the held-out prompts, through the model's ordinary way of answering."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from countlens.analyses.repair.methods.counter.held_out_prompts import NEAR_MISSES, PLAIN_COUNTS
from countlens.analyses.repair.methods.counter.stamps import PLAIN
from countlens.analyses.repair.queries import REPLY_TOKENS, NamedPrompt, Query, generate_replies
from countlens.analyses.repair.stamps import ORIGINAL, HeadName
from countlens.core.parquet import write_parquet
from countlens.core.prompts import fill
from countlens.datasets.file import Sample, read_samples, stream_samples
from countlens.models.counter.gate import plain_count
from countlens.models.counter.model import AnswersWithCounter
from countlens.models.counter.vocabulary import Vocabulary

_N_IMAGES = 8


def try_gate(model: AnswersWithCounter, dataset: Path, batch_size: int, output: Path) -> None:
    """Write a row for each prompt: whether the gate opens and, for a near miss, both models' replies."""
    vocabulary = model.counter.vocabulary
    samples = _samples_with_objects(dataset, vocabulary)
    near_misses = [NamedPrompt(text, kind) for kind, texts in NEAR_MISSES.items() for text in texts]
    queries = _queries(near_misses, samples, vocabulary)

    rows: list[tuple[str, str, str | None, str | None]] = []
    for query in _queries([NamedPrompt(text, PLAIN) for text in PLAIN_COUNTS], samples, vocabulary):
        rows += [(PLAIN, prompt.text, None, None) for prompt in query.questions]
    base = model.base_model()
    with_counter = generate_replies(
        model, {HeadName("counter"): model.generate}, queries, len(queries), batch_size, REPLY_TOKENS
    )
    alone = generate_replies(base, {ORIGINAL: base.generate}, queries, len(queries), batch_size, REPLY_TOKENS)
    for reply, base_reply in zip(list(with_counter), list(alone), strict=True):
        rows.append((reply.question.prompt, reply.question.text, reply.raw, base_reply.raw))

    table = pd.DataFrame(rows, columns=["kind", "question", "raw", "raw_before"])
    table["opens"] = [plain_count(text, vocabulary) is not None for text in table["question"]]
    write_parquet(output, table, model.record.stamp())


def _samples_with_objects(dataset: Path, vocabulary: Vocabulary) -> list[Sample]:
    """Some that show what they ask about, from different groups, repeated if there are too few."""
    table, _ = read_samples(dataset)
    is_known = table["label"].map(vocabulary.subject).notna()
    fullest_first = table[is_known].sort_values("count", key=lambda counts: counts == 0, kind="stable")
    samples = list(stream_samples(dataset, fullest_first.drop_duplicates("group").index[:_N_IMAGES]))
    return [samples[index % len(samples)] for index in range(_N_IMAGES)]


def _queries(prompts: Sequence[NamedPrompt], samples: Sequence[Sample], vocabulary: Vocabulary) -> list[Query]:
    """Deal the prompts out over the images, with each image's own label."""
    labels = [*(sample.label for sample in samples), *(one.label for one in vocabulary.classes), "bicycles"]
    queries = []
    for index, sample in enumerate(samples):
        other = next(label for label in labels if label != sample.label)
        own = prompts[index :: len(samples)]
        filled = [NamedPrompt(fill(text, label=sample.label, other=other), kind) for text, kind in own]
        queries.append(Query(f"{index}: {sample.id}", filled, sample.image))
    return queries
