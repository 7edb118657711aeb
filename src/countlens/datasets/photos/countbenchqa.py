"""CountBenchQA: a question for generative models, and nine rival captions for dual encoders."""

import hashlib
import logging
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pyarrow.parquet as pq

from countlens.core.errors import InputError
from countlens.datasets import cells
from countlens.datasets.file import DatasetStamp, write_dataset
from countlens.datasets.images import ImageError, decode_image
from countlens.datasets.photos.splits import draw_sample, listing
from countlens.datasets.sources import describe, split_file
from countlens.datasets.specs import Benchmark, Downloads
from countlens.datasets.tables import read_table

WORDS = {2: "two", 3: "three", 4: "four", 5: "five", 6: "six", 7: "seven", 8: "eight", 9: "nine", 10: "ten"}
_LABEL = re.compile(r"how many (.+?)(?: (?:are|is|were|can|do|does|appear)\b|\W*$)", re.IGNORECASE)

logger = logging.getLogger(__name__)


class _Row(NamedTuple):
    caption: str
    question: str
    number: int
    image_sha256: str


def build_countbenchqa(benchmark: Benchmark, _limits: Downloads, cache: Path, output: Path) -> None:
    """Its one file holds the photos too, so the limits for downloading images don't apply."""
    path = split_file(benchmark.source, "test", cache)
    samples = []
    without_rivals = []
    for position, row in enumerate(_read_rows(path)):
        label = _label(row.question)
        captions = rival_captions(row.caption, row.number)
        if captions is None:
            captions = [f"a photo of {word} {label}" for word in WORDS.values()]
            without_rivals.append(str(position))
        samples.append(
            {
                "id": str(position),
                "label": label,
                "count": row.number,
                "group": row.image_sha256,
                "split": "test",
                "question": row.question,
                "options": list(WORDS),
                "captions": captions,
            }
        )
    notes = []
    if without_rivals:
        notes.append(
            f'Dual encoders get "a photo of two ..." and its rivals for {len(without_rivals)} of {len(samples)} '
            f"images, whose caption doesn't spell out the count: {listing(without_rivals)}."
        )
        logger.warning(notes[0])
    table = pd.DataFrame(samples)
    chosen = draw_sample(list(table["id"]), benchmark.sample or len(table), benchmark.seed)
    if len(chosen) < len(table):
        notes.append(f"A sample of {len(chosen):,} of the {len(table):,} questions is used.")
    images = (image for image in zip(table["id"], _read_images(path), strict=True) if image[0] in chosen)
    stamp = DatasetStamp(source=describe(benchmark.source), photos=True, notes=tuple(notes))
    write_dataset(output, table[table["id"].isin(chosen)], images, stamp)


def rival_captions(caption: str, count: int) -> list[str] | None:
    """The caption once for each of two to ten, or None if it doesn't have the count as a whole word.

    In "two-tone set of five chairs" only the count's own word makes rivals of which one is true. Each of its
    occurrences is replaced, or the remaining one would give the answer away.
    """
    true_word = re.compile(rf"\b{WORDS[count]}\b", re.IGNORECASE)
    if not true_word.search(caption):
        return None

    def with_word(word: str) -> str:
        return true_word.sub(lambda found: _cased_like(found[0], word), caption)

    return [with_word(word) for word in WORDS.values()]


def _cased_like(example: str, word: str) -> str:
    if example.isupper():
        return word.upper()
    if example[0].isupper():
        return word.capitalize()
    return word


def _label(question: str) -> str:
    """What a question counts: "cats" in "How many cats are there?"."""
    match = _LABEL.search(question)
    return match[1] if match else "objects"


def _read_rows(path: Path) -> list[_Row]:
    """Refuses the file if any row or image is at fault."""
    parsers = [cells.RowParser(record) for record in read_table(path, ["text", "question", "number"])]
    rows = []
    for parser, image in zip(parsers, _read_images(path), strict=True):
        caption = parser.parse("text", cells.optional_text, None) or ""
        question = parser.parse("question", cells.text, "")
        number = parser.parse("number", _number, 0)
        try:
            decode_image(image)
        except ImageError as error:
            parser.faults.append(str(error))
        rows.append(_Row(caption, question, number, hashlib.sha256(image).hexdigest()))
    cells.refuse_faults(parsers)
    return rows


def _number(value: object) -> int:
    number = cells.count(value)
    if number not in WORDS:
        raise InputError(f"{number} is not from 2 to 10; check `source`")
    return number


def _read_images(path: Path) -> Iterator[bytes]:
    """Each row's image file, or no bytes where it has none."""
    with pq.ParquetFile(path) as file:
        if "image" not in file.schema_arrow.names:
            raise InputError(f"{path} has no column named image. Check the benchmark's `source`.")
        for batch in file.iter_batches(32, columns=["image"]):
            for image in batch["image"].to_pylist():
                data = image.get("bytes") if isinstance(image, dict) else None
                yield data or b""
