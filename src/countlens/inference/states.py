"""The HDF5 file of states.

    id                        [samples]
    layers/<representation>   [layers, samples, width]    Enc has one layer, numbered 0; the rest start at 1
    layers/<lens>_top, _text  [layers, samples]           the lens's top token
    layers/<lens>_digits      [layers, samples, 10]       its logits for the digits
    answer/state              [positions, width]          final states along each true answer
    answer/sample, step, token                            whose, how far past the answer position, and what is next

Files are opened without locks, which fail on many cluster file systems; each has one writer and is renamed
into place when complete.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np
from numpy.typing import NDArray

from countlens.core.files import atomic
from countlens.core.stamps import STAMP_KEY, Stamp, decode_stamp, encode_stamp

END = -1
"""In `answer/token`: the number is over, whatever comes next."""

LENSES = ("Lens", "Out")

Array = NDArray[Any]


class AnswerStates(NamedTuple):
    state: Array
    sample: Array
    step: Array
    token: Array


class StatesWriter:
    def __init__(self, file: h5py.File, ids: Sequence[str]) -> None:
        self._file, self._n = file, len(ids)
        self._answers: dict[int, AnswerStates] = {}
        file["id"] = np.array(ids, dtype=h5py.string_dtype())

    def put(self, start: int, layers: Mapping[str, Array], answer: AnswerStates | None) -> None:
        """Store the arrays [layers, samples, ...] of the samples from `start` on. `answer.sample` counts from it."""
        for name, values in layers.items():
            shape = (values.shape[0], self._n, *values.shape[2:])
            stored = self._file.require_dataset(f"layers/{name}", shape, values.dtype)
            for layer in range(len(values)):  # One at a time, so that `values` can be a file's and larger than memory.
                stored[layer, start : start + values.shape[1]] = values[layer]
        if answer is not None:
            self._answers[start] = answer._replace(sample=answer.sample + start)

    def finish(self) -> None:
        parts = [self._answers[start] for start in sorted(self._answers)]
        for name, arrays in zip(AnswerStates._fields, zip(*parts, strict=True), strict=False):
            self._file[f"answer/{name}"] = np.concatenate(arrays)


@contextmanager
def write_states(path: Path, ids: Sequence[str], stamp: Mapping[str, Any]) -> Iterator[StatesWriter]:
    with atomic(path) as scratch, h5py.File(scratch, "w", locking=False) as file:
        file.attrs[STAMP_KEY] = encode_stamp(stamp)
        yield (writer := StatesWriter(file, ids))
        writer.finish()


class States:
    def __init__(self, file: h5py.File, path: Path) -> None:
        self.stamp: Stamp = decode_stamp(file.attrs.get(STAMP_KEY), path)
        self.ids: list[str] = list(file["id"].asstr()[:])
        self.layers: Mapping[str, Any] = file.get("layers", {})
        self._answer = file.get("answer")

    def representations(self) -> list[tuple[str, int]]:
        """Each (representation, layer) that can be probed."""
        names = [name for name in self.layers if not name.startswith(LENSES)]
        return [(name, i + (name != "Enc")) for name in names for i in range(len(self.layers[name]))]

    def features(self, representation: str, layer: int) -> Array:
        return np.asarray(self.layers[representation][layer - (representation != "Enc")])

    def answer(self) -> AnswerStates | None:
        return None if self._answer is None else AnswerStates(*(self._answer[name][:] for name in AnswerStates._fields))


@contextmanager
def read_states(path: Path) -> Iterator[States]:
    with h5py.File(path, "r", locking=False) as file:
        yield States(file, path)
