"""Counting new photos with a counter: its pace against asking the model, and its memory."""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.subjects import CONFIG, NEW_TOKENS, load
from benchmarks.timing import NONE, Result, timed
from benchmarks.untrained_counter import save_untrained_counter
from countlens.datasets.images import decode_image
from countlens.inference.batching import in_batches
from countlens.inference.specs import OPEN
from countlens.inference.ways import built_in_way
from countlens.models.counter.counter import Counter, load_counter
from countlens.models.counter.vocabulary import PhotoClass, Subject
from countlens.models.local.fetch import fetch_model
from countlens.models.local.runtime import choose_runtime
from countlens.models.specs import ModelSource
from countlens.new_photos.asking import Asker, picture
from tests.tiny import overrides

_CLASSES = [PhotoClass(label=label) for label in ("apples", "pears", "plums")]

# A process between ours and the command, since Linux hands a process's peak of memory down to its children.
_MEASURE = """
import resource, subprocess, sys
command = [sys.executable, "-c", "import sys; from countlens.cli import main; sys.exit(main())", *sys.argv[1:]]
subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
"""


def count(source: ModelSource, exported: Path | None = None) -> Iterator[Result]:
    """`exported` is a trained counter of that model, with classes of photos."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        counter = exported.resolve() if exported else save_untrained_counter(source, _CLASSES, folder / "counter")
        yield from pace(source, counter, _photos(folder / "few", 4, (640, 480)))
        yield _many_photos(folder)
        gigabytes, seconds = _command(counter, _photos(folder / "large", 1, (8660, 5774)))
        yield Result("count-50-megapixels", NONE, seconds, NONE, f"the whole command; peak {gigabytes:.2f} GB")


def pace(source: ModelSource, exported: Path, photos: Path) -> Iterator[Result]:
    """From the bytes of the photos to their counts, with both models loaded and warm."""
    files = [file.read_bytes() for file in sorted(photos.iterdir())]
    counter = load_counter(fetch_model("counter", ModelSource(checkpoint=str(exported))), choose_runtime())
    asker = Asker(load(source, "auto"), built_in_way(OPEN, CONFIG.prompts, NEW_TOKENS))
    routes: list[Callable[[list[bytes], list[str]], None]] = [partial(_ask, asker), partial(_count, counter)]
    labels = [photo_class.label for photo_class in counter.vocabulary.classes]
    for route in routes:
        route(files[:1], labels[:1])

    depth = max(max(finder.settings.blocks) for finder in counter.finders)
    for n_labels in sorted({1, min(len(labels), 3)}):
        asking_s, counting_s = (timed(partial(route, files, labels[:n_labels]))[1] for route in routes)
        rates = f"{len(files) / counting_s:.2f} photos a second against {len(files) / asking_s:.2f}"
        note = f"{len(files)} photos; {rates}; {depth} of {counter.encoder.n_blocks} blocks"
        yield Result("count" if n_labels == 1 else f"count-{n_labels}-labels", asking_s, counting_s, NONE, note)


def _ask(asker: Asker, files: list[bytes], labels: list[str]) -> None:
    pictures = [picture(str(number), file, labels) for number, file in enumerate(files)]
    list(in_batches(pictures, len(pictures), CONFIG.inference.batch_size, asker.prepare, asker.compute, "Asking"))


def _count(counter: Counter, files: list[bytes], labels: list[str]) -> None:
    for file in files:
        counter.count(decode_image(file), [Subject(label) for label in labels])


def _many_photos(folder: Path) -> Result:
    """On a tiny encoder, since a real one would take many minutes, and in one shard, so that a leak shows."""
    tiny = ModelSource(**overrides("smolvlm-500m", folder))
    counter = save_untrained_counter(tiny, _CLASSES, folder / "tiny-counter")
    config = folder / "one-shard.yaml"
    config.write_text("inference: {shard_size: 1000}")
    few, few_s = _command(counter, _photos(folder / "thirty", 30, (640, 480)), "--config", config)
    many, many_s = _command(counter, _photos(folder / "three-hundred", 300, (640, 480)), "--config", config)
    note = f"a tiny encoder; ten times the time of 30 photos, against 300; peak {few:.2f} and {many:.2f} GB"
    return Result("count-memory", 10 * few_s, many_s, NONE, note)


def _command(counter: Path, photos: Path, *options: str | Path) -> tuple[float, float]:
    """The gigabytes of the largest process of `countlens count`, and its seconds."""
    line = [sys.executable, "-c", _MEASURE, "count", counter, photos, "-d", f"{photos}-counts", *options]
    peak, seconds = timed(lambda: subprocess.check_output(line))
    return int(peak) / 1e9, seconds


def _photos(folder: Path, number: int, size: tuple[int, int]) -> Path:
    """Patches of random colours, no two photos alike."""
    folder.mkdir()
    random = np.random.default_rng(0)
    for index in range(number):
        patches = Image.fromarray(random.integers(256, size=(24, 32, 3), dtype=np.uint8))
        patches.resize(size, Image.Resampling.NEAREST).save(folder / f"{index}.jpg")
    return folder
