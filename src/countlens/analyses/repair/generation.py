"""The jobs of a repair that generate with the model: anchor states, tests of trained heads, and side effects."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from countlens.analyses.repair.anchors import IMAGE_PROMPTS, anchor_texts
from countlens.analyses.repair.examples import read_examples
from countlens.analyses.repair.heads import CHUNK, TrainedHead, head_hash
from countlens.analyses.repair.held_out_tasks import (
    PHOTO_QUESTIONS,
    choose_photos,
    held_out_photo,
    held_out_pictures,
    held_out_texts,
)
from countlens.analyses.repair.queries import (
    REPLY_TOKENS,
    TEXTS_PER_IMAGE,
    Decoder,
    LocalWriter,
    NamedPrompt,
    Query,
    Reply,
    accepted_samples,
    generate_replies,
)
from countlens.analyses.repair.readout import COLUMNS, tested
from countlens.analyses.repair.specs import Anchoring
from countlens.analyses.repair.stamps import (
    ORIGINAL,
    AnchorsStamp,
    GeneratedStamp,
    HeadName,
    HeadStamp,
    SideEffectsStamp,
    SkippedSideEffectsStamp,
    SkippedStamp,
)
from countlens.analyses.repair.tensors import write_tensors
from countlens.analyses.repair.training import too_small
from countlens.core.parquet import write_parquet
from countlens.core.stamps import read_stamp
from countlens.datasets.file import DatasetStamp, Sample, read_samples, stream_samples
from countlens.inference.batching import shard_range
from countlens.inference.questions import Questions
from countlens.inference.shard import run_stamp
from countlens.inference.specs import Asking, WayOfAsking
from countlens.models.local.generative import WhiteBox
from countlens.models.protocols import Head

_REPLY_COLUMNS = ["id", "prompt", "question", "truth", "method", "seed", "raw", "cut_off", "group"]

Heads = dict[HeadName, Decoder]


def record_anchors(
    load: Callable[[], WhiteBox], dataset: Path, settings: Anchoring, batch_size: int, output: Path
) -> None:
    """Store the final state at every step of the model's own replies to the anchor prompts."""
    samples, dataset_stamp = read_samples(dataset)
    if reason := too_small(samples):
        write_tensors(output, {}, SkippedStamp(skipped=reason))
        return
    model = load()
    texts = [Query(text, [NamedPrompt(text)]) for text in sorted(anchor_texts(settings.anchor_texts), key=len)]
    shuffled = np.random.default_rng(0).permutation(np.flatnonzero(samples["split"] == "train"))
    positions = sorted(shuffled[: settings.anchor_images].tolist())
    questions = [NamedPrompt(text) for text in IMAGE_PROMPTS]
    chosen = accepted_samples(model, dataset, positions, IMAGE_PROMPTS[0])
    images = [Query(sample.id, questions, sample.image) for sample in chosen]

    heads: Heads = {ORIGINAL: model.generate}
    replies = list(generate_replies(model, heads, texts, len(texts), batch_size * TEXTS_PER_IMAGE, REPLY_TOKENS))
    replies += generate_replies(model, heads, images, len(images), batch_size, REPLY_TOKENS)
    states = torch.cat([reply.states for reply in replies])
    log_norm = torch.cat([model.logits(model.runtime.place(chunk)).logsumexp(1) for chunk in states.split(CHUNK)])
    stamp = AnchorsStamp(**dict(run_stamp(model, dataset_stamp, batch_size)), settings=settings)
    write_tensors(output, {"states": states, "log_norm": log_norm}, stamp)


def generate_shard(
    load: Callable[[], WhiteBox],
    trained: list[Path],
    states: Path,
    dataset: Path,
    settings: Asking,
    part: tuple[int, int],
    batch_size: int,
    output: Path,
) -> None:
    """Test heads by generation on one `part` (its index, and the number of parts) of a test set.

    That is needed only if some count takes several tokens. Otherwise the model isn't even loaded.
    """
    head_stamp = read_stamp(trained[0], HeadStamp)
    examples, samples, states_stamp = read_examples(states, dataset)
    is_tested = tested(samples, dataset, head_stamp.train)
    if head_stamp.skipped or not (head_stamp.multi_token or examples.of(is_tested).multi_token):
        write_parquet(output, pd.DataFrame(columns=COLUMNS), SkippedStamp(skipped="no count takes several tokens"))
        return
    model = load()
    # In the words of the stored answers, with which these replies are compared.
    questions = replace(Questions.of(samples, settings.ways), as_written=states_stamp.as_written)
    way = questions.ways[0]  # The one whose states the heads were trained on
    all_positions = samples.index[is_tested]
    positions = all_positions[shard_range(len(all_positions), *part)].tolist()
    queries = (_counting_query(sample, questions, [way]) for sample in stream_samples(dataset, positions))
    heads = _load_heads(model, trained)
    replies = generate_replies(model, heads, queries, len(positions), batch_size, way.max_new_tokens)
    table = _reply_table(replies)[[*COLUMNS, "cut_off"]]
    write_parquet(output, table, _generated_stamp(model, dataset, settings, batch_size))


def measure_side_effects(
    load: Callable[[], WhiteBox], trained: list[Path], dataset: Path, settings: Asking, batch_size: int, output: Path
) -> None:
    """Store what the original and the trained heads reply to the side-effect scenes and to the held-out tasks."""
    head_stamp = read_stamp(trained[0], HeadStamp)
    if head_stamp.skipped:
        stub = SkippedSideEffectsStamp(model=head_stamp.model, train=head_stamp.train, skipped=head_stamp.skipped)
        write_parquet(output, _reply_table([]), stub)
        return
    model = load()
    table = _side_effect_replies(model, _load_heads(model, trained), dataset, [], settings, batch_size)
    generated = _generated_stamp(model, dataset, settings, batch_size)
    write_parquet(output, table, SideEffectsStamp(**dict(generated), train=head_stamp.train, counts=head_stamp.counts))


def answer_other_tasks(
    model: LocalWriter, dataset: Path, photos: list[Path], settings: Asking, batch_size: int, output: Path
) -> None:
    """Store what a repaired model, or its base, replies to the side-effect scenes and to the held-out tasks.

    Here those include questions about some photographs of each dataset in `photos`.
    """
    photo_queries = []
    for path in photos:
        samples, _ = read_samples(path)
        positions = choose_photos(samples, len(photos))
        for sample in accepted_samples(model, path, positions, PHOTO_QUESTIONS[0]):
            photo_queries.append(held_out_photo(path.stem, sample))
    table = _side_effect_replies(model, {ORIGINAL: model.generate}, dataset, photo_queries, settings, batch_size)
    write_parquet(output, table, _generated_stamp(model, dataset, settings, batch_size))


def _side_effect_replies(
    model: LocalWriter, heads: Heads, dataset: Path, photos: Sequence[Query], settings: Asking, batch_size: int
) -> pd.DataFrame:
    samples, _ = read_samples(dataset)
    questions = Questions.of(samples, settings.ways)
    all_scenes = stream_samples(dataset, range(len(samples)))
    scenes = (_counting_query(sample, questions, questions.ways) for sample in all_scenes)
    count_tokens = max(way.max_new_tokens for way in questions.ways)
    pictures = [*held_out_pictures(), *photos]
    texts = held_out_texts()

    replies = list(generate_replies(model, heads, scenes, len(samples), batch_size, count_tokens))
    replies += generate_replies(model, heads, pictures, len(pictures), batch_size, REPLY_TOKENS)
    replies += generate_replies(model, heads, texts, len(texts), batch_size * TEXTS_PER_IMAGE, REPLY_TOKENS)
    return _reply_table(replies)


def _counting_query(sample: Sample, questions: Questions, ways: Sequence[WayOfAsking]) -> Query:
    asked = [NamedPrompt(questions.text(sample, way), way.name) for way in ways]
    return Query(sample.id, asked, sample.image, sample.group, sample.count)


def _load_heads(model: WhiteBox, trained: list[Path]) -> Heads:
    """The model's own head, and then the trained ones."""
    heads: Heads = {ORIGINAL: model.generate}
    base_head = head_hash(model.head.weight)
    for path in trained:
        head = TrainedHead.read(path, model.head.weight.device)
        head.require_base(model.record.revision, base_head)
        heads[head.stamp.name] = partial(model.generate, head=partial(_trained_logits, head, model.head))
    return heads


def _trained_logits(trained: TrainedHead, original: Head, states: Tensor) -> Tensor:
    return trained.logits(states, original(states))


def _reply_table(replies: Iterable[Reply]) -> pd.DataFrame:
    rows = []
    for query, question, head, raw, cut_off, _ in replies:
        asked = [query.id, question.prompt, question.text, query.truth]
        rows.append([*asked, head.method, head.seed, raw, cut_off, str(query.group)])
    return pd.DataFrame(rows, columns=_REPLY_COLUMNS)


def _generated_stamp(model: LocalWriter, dataset: Path, settings: Asking, batch_size: int) -> GeneratedStamp:
    run = run_stamp(model, read_stamp(dataset, DatasetStamp), batch_size)
    return GeneratedStamp(**dict(run), settings=settings)
