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

import io
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np
from numpy.typing import NDArray

from countlens.core.errors import InputError
from countlens.core.files import atomic
from countlens.core.stamps import STAMP_KEY, Stamp, damaged, decode_stamp, encode_stamp, reading

END = -1
"""In `answer/token`: the number is over, whatever comes next."""

LENSES = ("Lens", "Out")
_CHUNK_CELLS = 2048
_ZEROS = 64

Array = NDArray[Any]


class AnswerStates(NamedTuple):
    state: Array
    sample: Array
    step: Array
    token: Array


class _Disk(io.FileIO):
    """h5py drops an error that comes as it frees an object, and crashes later. So HDF5 is told of none, and we look."""

    error: OSError | None = None

    def write(self, data: Any) -> int:
        rest = memoryview(data).cast("B")
        try:
            while rest and not self.error:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.error = error
        return memoryview(data).nbytes

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.error = error
            return 0


class StatesWriter:
    def __init__(self, file: h5py.File, ids: Sequence[str], check: Callable[[], None]) -> None:
        self._file, self._n, self._check = file, len(ids), check
        self._answers: dict[int, AnswerStates] = {}
        self._layers: dict[str, Any] = {}
        file["id"] = np.array(ids, dtype=h5py.string_dtype())

    def put(self, start: int, layers: Mapping[str, Any], answer: AnswerStates | None) -> None:
        """Store the arrays [layers, samples, ...] of the samples from `start` on. `answer.sample` counts from it."""
        for name, values in layers.items():
            if name not in self._layers:
                shape = (values.shape[0], self._n, *values.shape[2:])
                chunk = (1, min(max(_CHUNK_CELLS // math.prod(shape[2:]), 1), self._n), *shape[2:])
                self._layers[name] = self._file.create_dataset(
                    f"layers/{name}", shape, values.dtype, chunks=chunk, fletcher32=True
                )
            for layer in range(len(values)):  # One at a time, so that `values` can be a file's and larger than memory.
                self._layers[name][layer, start : start + values.shape[1]] = values[layer]
        if answer is not None:
            self._answers[start] = answer._replace(sample=answer.sample + start)
        self._check()

    def finish(self) -> None:
        parts = [self._answers[start] for start in sorted(self._answers)]
        for name, arrays in zip(AnswerStates._fields, zip(*parts, strict=True), strict=False):
            self._file.create_dataset(f"answer/{name}", data=np.concatenate(arrays), fletcher32=True)


@contextmanager
def write_states(path: Path, ids: Sequence[str], stamp: Mapping[str, Any]) -> Iterator[StatesWriter]:
    def check() -> None:
        if disk.error:
            raise InputError(f"{path} could not be written: {disk.error.strerror}. Make room, and run again.")

    with atomic(path) as scratch, _Disk(scratch, "w+") as disk:
        try:
            with h5py.File(disk, "w", libver="v110") as file:  # From this version on, the index has checksums too.
                file.attrs[STAMP_KEY] = encode_stamp(stamp)
                yield (writer := StatesWriter(file, ids, check))
                writer.finish()
        finally:
            check()


class _Checked:
    """A stored array that names its file when it is damaged."""

    def __init__(self, stored: Any, path: Path) -> None:
        self._stored, self._path, self.shape, self.dtype = stored, path, stored.shape, stored.dtype

    def __len__(self) -> int:
        return len(self._stored)

    def __getitem__(self, index: Any) -> Array:
        with reading(self._path):
            values: Array = self._stored[index]
        # Zeros pass HDF5's checksum, and the first release wrote none. No model's states have so many in a row.
        flat = values.ravel()
        if values.dtype.kind == "f" and not flat[: len(flat) // _ZEROS * _ZEROS].reshape(-1, _ZEROS).any(1).all():
            raise damaged(self._path, "a part of it is all zeros")
        return values


class States:
    def __init__(self, file: h5py.File, path: Path) -> None:
        self.stamp: Stamp = decode_stamp(file.attrs.get(STAMP_KEY), path)
        self.ids: list[str] = list(file["id"].asstr()[:])
        groups: dict[str, Any] = dict(file.items())
        if None in groups.values():  # What h5py gives for a group that it can't open.
            raise damaged(path, "a group can't be opened")
        self.layers, self._answer = (
            {name: _Checked(groups[group][name], path) for name in groups.get(group, ())}
            for group in ("layers", "answer")
        )

    def representations(self) -> list[tuple[str, int]]:
        """Each (representation, layer) that can be probed."""
        names = [name for name in self.layers if not name.startswith(LENSES)]
        return [(name, i + (name != "Enc")) for name in names for i in range(len(self.layers[name]))]

    def features(self, representation: str, layer: int) -> Array:
        return np.asarray(self.layers[representation][layer - (representation != "Enc")])

    def answer(self) -> AnswerStates | None:
        return AnswerStates(*(self._answer[name][:] for name in AnswerStates._fields)) if self._answer else None


@contextmanager
def read_states(path: Path) -> Iterator[States]:
    with ExitStack() as stack:
        with reading(path):
            states = States(stack.enter_context(h5py.File(path, "r", locking=False)), path)
        yield states
