"""The three ways of asking a model about quantifiers, and the count, in one visit to each image."""

import io
import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from string import ascii_uppercase
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from countlens.analyses.quantifiers.plan import Settings
from countlens.analyses.quantifiers.vocabulary import BASE, QUANTIFIERS, STATEMENTS
from countlens.core.parquet import write_parquet
from countlens.core.prompts import fill
from countlens.datasets.file import Row, read_rows, read_samples
from countlens.inference.batching import images_of, in_batches, shard_range
from countlens.inference.screening import refused, shown
from countlens.inference.shard import run_stamp
from countlens.models.protocols import Answers, Scores

COLUMNS = [
    "id",
    "label",
    "blank",
    "method",
    "quantifier",
    "question",
    "raw",
    "logprob",
    "tokens",
    "options",
    "statements",
    "cut_off",
]


@dataclass(frozen=True)
class Asker:
    model: Answers[Any, Any]
    prompts: Mapping[str, str]
    rotations: int
    max_new_tokens: int

    def statement(self, quantifier: str, label: str) -> str:
        return fill(self.prompts["statement"], objects=label if quantifier == BASE else f"{quantifier} {label}")

    def questions(self, row: Row) -> Iterator[Row]:
        label = row["label"]
        if isinstance(self.model, Scores):
            yield {"method": "logprob", "question": fill(self.prompts["describe"], label=label)}
        if row.get("blank"):
            return
        for quantifier in STATEMENTS:
            question = fill(self.prompts["rating"], label=label, statement=self.statement(quantifier, label))
            yield {"method": "rating", "quantifier": quantifier, "question": question}
        for names in (STATEMENTS, QUANTIFIERS):
            turns = min(self.rotations, len(names))
            for start in (turn * len(names) // turns for turn in range(turns)):
                options = [*names[start:], *names[:start]]
                statements = [self.statement(quantifier, label) for quantifier in options]
                lines = "\n".join(
                    f"{letter}. {text}" for letter, text in zip(ascii_uppercase, statements, strict=False)
                )
                question = fill(self.prompts["choice"], label=label, options=lines)
                yield {"method": "choice", "question": question, "options": options, "statements": statements}
        yield {"method": "count", "question": fill(self.prompts["count"], label=label)}

    def prepare(self, rows: list[Row]) -> Any:
        texts = ([question["question"] for question in self.questions(row)] for row in rows)
        return self.model.prepare(images_of(rows), list(zip(*texts, strict=True)))

    def compute(self, rows: list[Row], prompts: Any) -> list[list[Row]]:
        asked = list(zip(*map(self.questions, rows), strict=True))
        # Questions of one method with as many options are of like length.
        runs = itertools.groupby((first["method"], len(first.get("options", []))) for first, *_ in asked)
        contexts = self.model.read(prompts, groups=[len(list(run)) for _, run in runs])
        answers: list[list[Row]] = [[] for _ in rows]
        if isinstance(self.model, Scores):
            describing, described = asked.pop(0), next(contexts)
            for quantifier in STATEMENTS:
                scores = self.model.log_probs(described, [self.statement(quantifier, row["label"]) for row in rows])
                for i, (logprob, tokens) in enumerate(scores):
                    if not np.isfinite(logprob):
                        raise FloatingPointError(i)
                    answers[i].append(describing[i] | {"quantifier": quantifier, "logprob": logprob, "tokens": tokens})
        try:
            generated = (self.model.generate(context, self.max_new_tokens) for context in contexts)
            replies = [reply for one in generated for reply in zip(one.texts, one.cut_off, strict=True)]
        except FloatingPointError as error:
            raise FloatingPointError(error.args[0] % len(rows)) from None
        for i, (question, (raw, cut_off)) in enumerate(zip(itertools.chain(*asked), replies, strict=True)):
            answers[i % len(rows)].append(question | {"raw": raw, "cut_off": cut_off})
        return answers


def ask_shard(
    model: Answers[Any, Any], dataset: Path, settings: Settings, shard: tuple[int, int], batch_size: int, output: Path
) -> None:
    """Each shard also takes its share of the labels for the blank-image control."""
    samples, dataset_stamp = read_samples(dataset)
    asker = Asker(model, settings["prompts"], settings["rotations"], settings["max_new_tokens"])
    mine = samples.iloc[shard_range(len(samples), *shard)]
    stamp = run_stamp(model, dataset_stamp, settings, batch_size) | {
        "set_aside": refused(dataset, mine.index, asker.prepare)
    }
    positions = list(shown(mine, stamp).index)
    Image.new("RGB", (384, 384)).save(black := io.BytesIO(), "PNG")
    labels = sorted(samples["label"].unique())[shard[0] :: shard[1]] if isinstance(model, Scores) else []
    blanks = [{"id": "", "label": label, "blank": True, "image": {"bytes": black.getvalue()}} for label in labels]
    description = f"{model.record.name} on {dataset.stem} ({shard[0] + 1}/{shard[1]})"
    rows = read_rows(dataset, positions)
    results = itertools.chain(
        in_batches(rows, len(positions), batch_size, asker.prepare, asker.compute, description, main=True),
        in_batches(blanks, len(blanks), batch_size, asker.prepare, asker.compute, description),
    )
    records = [
        {"id": row["id"], "label": row["label"], "blank": "blank" in row, **answer}
        for row, answers in results
        for answer in answers
    ]
    write_parquet(output, pd.DataFrame(records, columns=COLUMNS), stamp)
