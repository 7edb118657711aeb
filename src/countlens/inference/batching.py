"""Feeding a model: batches of like length, prepared ahead, and smaller ones when memory runs out."""

import itertools
import logging
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from PIL import Image

from countlens.core.errors import InputError, SampleError
from countlens.core.jobs import progress
from countlens.datasets.file import Row
from countlens.datasets.images import decode_image, image_size
from countlens.models.local.runtime import leave_cores_to_the_model, memory_errors

Prepared = TypeVar("Prepared")
Result = TypeVar("Result")

_SORTED_BATCHES = 8

log = logging.getLogger(__name__)


def shard_range(n_samples: int, shard: int, n_shards: int) -> range:
    return range(n_samples * shard // n_shards, n_samples * (shard + 1) // n_shards)


def images_of(rows: list[Row]) -> list[Image.Image]:
    return [decode_image(row["image"]["bytes"]) for row in rows]


def in_batches(
    rows: Iterable[Row],
    total: int,
    batch_size: int,
    prepare: Callable[[list[Row]], Prepared],
    compute: Callable[[list[Row], Prepared], list[Result]],
    description: str,
    main: bool = False,
) -> Iterator[tuple[Row, Result]]:
    """Each row with its result, not necessarily in order.

    `compute` raises FloatingPointError with the index of a row whose numbers are not finite.
    """
    limit = batch_size

    def run(batch: list[Row], prepared: Prepared | None) -> list[Result]:
        nonlocal limit
        if len(batch) <= limit:
            try:
                with memory_errors():
                    return compute(batch, prepared or background.submit(prepare, batch).result())
            except FloatingPointError as error:
                raise InputError(
                    f"{description}: the model's states are NaN or infinite for sample {batch[error.args[0]]['id']}. "
                    "Try `dtype: float32` in its catalog entry."
                ) from None
            except SampleError as error:
                raise InputError(f"{description}, sample {batch[error.index]['id']}: {error}") from None
            except MemoryError:
                if len(batch) == 1:
                    raise InputError(
                        f"{description}: out of memory on sample {batch[0]['id']} alone. Use a larger GPU, spread "
                        "the model (`device: spread`, `gpus`), or lower the resolution in its `processor` options."
                    ) from None
                limit = len(batch) // 2
                log.warning("Out of memory with %d images; going on with %d.", len(batch), limit)
        size = limit
        return [result for i in range(0, len(batch), size) for result in run(batch[i : i + size], None)]

    def results() -> Iterator[list[tuple[Row, Result]]]:
        started = ((batch, background.submit(prepare, batch)) for batch in _batches(rows, lambda: limit))
        # Pairing each batch with the next one starts that one's preparation.
        for current, _ in itertools.pairwise(itertools.chain(started, [None])):
            assert current is not None
            batch, prepared = current
            if isinstance(error := prepared.exception(), InputError):
                raise InputError(f"{error} The samples were: {', '.join(row['id'] for row in batch)}.")
            yield list(zip(batch, run(batch, prepared.result()), strict=True))

    with ThreadPoolExecutor(1, initializer=leave_cores_to_the_model) as background:
        yield from itertools.chain.from_iterable(progress(results(), description, total, len, main))


def _batches(rows: Iterable[Row], size: Callable[[], int]) -> Iterator[list[Row]]:
    rows = iter(rows)
    while window := sorted(itertools.islice(rows, size() * _SORTED_BATCHES), key=_length):
        for alike in (list(run) for _, run in itertools.groupby(window, lambda row: len(row.get("asked", ())))):
            while alike:
                batch, alike = alike[: size()], alike[size() :]
                yield batch


def _length(row: Row) -> tuple[int, int]:
    """The number of its questions; and of its pixels, through which prompts differ most in length."""
    width, height = image_size(row["image"]["bytes"]) if "image" in row else (0, 0)
    return len(row.get("asked", ())), width * height
