"""A model's answers and states for one shard of a dataset."""

import json
import logging
from dataclasses import asdict
from pathlib import Path

import pandas as pd

from countlens.core.parquet import write_parquet
from countlens.datasets.file import (
    DatasetStamp,
    Picture,
    Sample,
    read_files,
    read_samples,
    stream_pictures,
    stream_samples,
)
from countlens.datasets.images import upright_size
from countlens.inference.batching import in_batches, shard_range
from countlens.inference.predictions import Prediction, predictor_for
from countlens.inference.questions import Questions
from countlens.inference.screening import in_split, learned, refused, shown
from countlens.inference.specs import AnswersStamp, Asking, RunStamp
from countlens.inference.states import write_states
from countlens.models.counts import Count
from countlens.models.local.generative import WhiteBox
from countlens.models.protocols import Answers, HasCounter, Model, Served

_COLUMNS = ["id", "prompt", "question", "truth", "raw", "cut_off"]

log = logging.getLogger(__name__)


def run_stamp(model: Model, dataset: DatasetStamp, batch_size: int) -> RunStamp:
    """What made a model's output on a dataset."""
    served = isinstance(model, Served)
    return RunStamp(
        **dict(model.record.stamp()),
        dtype="unknown" if served else model.runtime.dtype_name,
        device="server" if served else model.runtime.device.type,
        batch_size=batch_size,
        content=dataset.content,
        seed=dataset.seed,
        rendered_prompt=model.prompter.render("{question}") if isinstance(model, WhiteBox) else "",
    )


def infer_shard(
    model: Model, dataset: Path, settings: Asking, shard: tuple[int, int], batch_size: int, answers: Path, states: Path
) -> None:
    """`shard` is this job's index, and the number of shards."""
    samples, dataset_stamp = read_samples(dataset)
    questions = Questions.of(samples, settings.ways)
    predictor = predictor_for(model, questions, settings.keep)
    samples = in_split(samples, settings.split)
    samples = samples.iloc[shard_range(len(samples), *shard)]

    run = run_stamp(model, dataset_stamp, batch_size)
    set_aside = refused(dataset, samples.index, lambda some: predictor.prepare(list(map(Picture.of, some))))
    details = {
        "set_aside": set_aside | learned(dataset, samples.index, model.record),
        "split": settings.split,
        "rendered_prompt": _example_prompt(model, dataset, questions),
        "as_written": questions.as_written and isinstance(model, Answers),
    }
    stamp = AnswersStamp(**dict(run.model_copy(update=details)), settings=settings, prompt=questions.ways[0].name)
    log.info("%s", stamp)

    samples = shown(samples, stamp)
    order = {sample_id: position for position, sample_id in enumerate(samples["id"])}
    files = read_files(dataset)
    n_pictures = len({files[position] for position in samples.index})
    pictures = stream_pictures(dataset, list(samples.index))
    description = f"{model.record.name} on {dataset.stem} ({shard[0] + 1}/{shard[1]})"
    results = in_batches(pictures, n_pictures, batch_size, predictor.prepare, predictor.compute, description, main=True)

    rows_of = {}
    with write_states(states, list(order), stamp) as writer:
        for picture, predictions in results:
            for sample, prediction in zip(picture.samples, predictions, strict=True):
                writer.put(order[sample.id], prediction.layers, prediction.answer_states)
                rows_of[sample.id] = _rows(sample, picture, prediction, questions)
    rows = [row for sample_id in order for row in rows_of[sample_id]]
    write_parquet(answers, pd.DataFrame(rows) if rows else pd.DataFrame(columns=_COLUMNS), stamp)


def _example_prompt(model: Model, dataset: Path, questions: Questions) -> str:
    """The dataset's first question, as the chat template renders it."""
    if isinstance(model, HasCounter):
        model = model.base_model()
    if not isinstance(model, WhiteBox):
        return ""
    (first,) = stream_samples(dataset, [0])
    return model.prompter.render(questions.text(first, questions.ways[0]))


def _rows(sample: Sample, picture: Picture, prediction: Prediction, questions: Questions) -> list[dict[str, object]]:
    """A row of the answers file for each way of asking. What a server or a counter adds goes in further columns."""
    rows = []
    for way in questions.ways:
        answer = prediction.answers[way.name]
        cells = sample.id, way.name, answer.question, questions.truth(sample, way), answer.raw, answer.cut_off
        row: dict[str, object] = dict(zip(_COLUMNS, cells, strict=True))
        if answer.server:
            row |= asdict(answer.server)
        row |= answer.added_cells()
        if answer.counted:
            row |= _count_cells(answer.counted, picture)
        rows.append(row)
    return rows


def _count_cells(count: Count, picture: Picture) -> dict[str, object]:
    """The `points` are JSON, as shares of the upright image's sides."""
    width, height = upright_size(picture.image)
    points = [(round(x / width, 4), round(y / height, 4)) for x, y in count.points]
    cells = {"points": json.dumps(points), "width": width, "height": height}
    return {**cells, "low": count.low, "high": count.high, "doubt": count.doubt, "review": count.review}
