"""CountBenchQA: a question for generative models, and nine rival captions for dual encoders."""

import hashlib
import logging
import re
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq

from countlens.core.errors import InputError
from countlens.datasets import cells
from countlens.datasets.file import write_dataset
from countlens.datasets.images import decode_image
from countlens.datasets.photos.splits import listing
from countlens.datasets.sources import describe, split_file
from countlens.datasets.tables import read_table

WORDS = dict(enumerate(("two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"), 2))
_LABEL = re.compile(r"how many (.+?)(?: (?:are|is|were|can|do|does|appear)\b|\W*$)", re.IGNORECASE)

logger = logging.getLogger(__name__)


def build_countbenchqa(output: Path, cache: Path, source: str) -> None:
    path = split_file(source, "test", cache)
    parsers: cells.Parsers = {"text": cells.optional_text, "question": cells.text, "number": cells.count}
    rows = cells.parse_rows(read_table(path, list(parsers)), parsers)
    for row, data in zip(rows, _images(path), strict=True):
        row["group"] = hashlib.sha256(data).hexdigest()
        if "number" in row and row["number"] not in WORDS:
            row["faults"].append(f"number {row['number']} is not from 2 to 10; check `source`")
        try:
            decode_image(data)
        except InputError as error:
            row["faults"].append(str(error))
    cells.refuse_faults(rows)

    plain = []
    for position, row in enumerate(rows):
        label = match[1] if (match := _LABEL.search(row["question"])) else "objects"
        captions = rival_captions(row["text"] or "", row["number"])
        if captions is None:
            captions = [f"a photo of {word} {label}" for word in WORDS.values()]
            plain.append(str(position))
        row.update(id=str(position), label=label, count=row["number"], captions=captions, options=list(WORDS))
    notes = []
    if plain:
        notes.append(
            f'Dual encoders get "a photo of two ..." and its rivals for {len(plain)} of {len(rows)} images, '
            f"whose caption doesn't spell out the count: {listing(plain)}."
        )
        logger.warning(notes[0])
    columns = ["id", "label", "count", "group", "split", "question", "options", "captions"]
    samples = pd.DataFrame(rows).assign(split="test")[columns]
    stamp = {"source": describe(source), "seed": None, "photos": True, "notes": notes}
    write_dataset(output, samples, zip(samples["id"], _images(path), strict=True), stamp)


def rival_captions(caption: str, count: int) -> list[str] | None:
    """The caption once for each of two to ten, or None if it doesn't have the count as a whole word.

    In "two-tone set of five chairs" only the count's own word makes rivals of which one is true. Each of its
    occurrences is replaced, or the remaining one would give the answer away.
    """
    pieces = re.split(rf"\b({WORDS[count]})\b", caption, flags=re.IGNORECASE)
    if len(pieces) == 1:
        return None
    return [
        "".join(_cased_like(piece, word) if index % 2 else piece for index, piece in enumerate(pieces))
        for word in WORDS.values()
    ]


def _cased_like(model: str, word: str) -> str:
    return word.upper() if model.isupper() else word.capitalize() if model[0].isupper() else word


def _images(path: Path) -> Iterator[bytes]:
    with pq.ParquetFile(path) as file:
        if "image" not in file.schema_arrow.names:
            raise InputError(f"{path} has no column named image. Check `countbenchqa: source`.")
        for batch in file.iter_batches(32, columns=["image"]):
            for image in batch["image"].to_pylist():
                yield (image.get("bytes") if isinstance(image, dict) else None) or b""
