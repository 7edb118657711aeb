"""The jobs that count one shard of a folder's photos, and store each result at once."""

from collections.abc import Callable, Iterator
from pathlib import Path

from PIL.Image import Image

from countlens.core.errors import InputError
from countlens.core.jobs import progress
from countlens.datasets.file import Picture
from countlens.datasets.images import ImageError, decode_image, refuse_shallow
from countlens.datasets.photos.sketches import Sketches
from countlens.inference.batching import in_batches
from countlens.models.local.runtime import choose_runtime
from countlens.models.protocols import Model
from countlens.models.record import ModelRecord
from countlens.new_photos.asking import Asker, picture
from countlens.new_photos.labels import known_subject
from countlens.new_photos.listing import Photo, read_photo
from countlens.new_photos.specs import Counting, Task, read_tasks
from countlens.new_photos.store import CountStore, PhotoResult, Reply

_MOST_BATCHED_PIXELS = 16_000_000  # A batch holds its photos at their full size, so larger ones go alone.


def count_shard(record: Path, tasks: Path, settings: Counting, store: str, device: str, done: Path) -> None:
    """With a counter. Of its base model, only the blocks that it reads are loaded."""
    from countlens.models.counter.counter import load_counter  # Molmo's jobs import this file, and lack its libraries.

    model = ModelRecord.read(record)
    shard = _Shard(model, tasks, CountStore(Path(store)))
    counter = load_counter(model, choose_runtime(device, settings.dtype))

    def count(photo: Photo, labels: list[str]) -> None:
        data = read_photo(photo)
        image = shard.decoded(photo, data)
        if image is None:
            return
        try:
            counts = counter.count(image, [known_subject(label, counter.vocabulary) for label in labels])
        except FloatingPointError:
            raise InputError(
                f"the model's states are NaN or infinite for {photo.path}. "
                "Try --config with a file that holds `inference: {dtype: float32}`."
            ) from None
        shard.add(photo, data, PhotoResult(counts=dict(zip(labels, counts, strict=True))))

    for task in progress(shard.tasks, "Counting", main=True):
        count(task.photo, task.labels)
    done.touch()


def ask_shard(
    load: Callable[[], Model], tasks: Path, settings: Counting, store: str, batch_size: int, done: Path
) -> None:
    """With any other model."""
    assert settings.way is not None
    model = load()
    shard = _Shard(model.record, tasks, CountStore(Path(store)))
    asker = Asker(model, settings.way)
    photos = {task.photo.name: task.photo for task in shard.tasks}
    large: list[Task] = []

    def ordinary_pictures() -> Iterator[Picture]:
        for task in shard.tasks:
            one = _picture(task)
            image = shard.decoded(task.photo, one.image)
            if image is None:
                continue
            if problem := asker.refusal(one):
                shard.set_aside(task.photo, problem)
            elif image.width * image.height > _MOST_BATCHED_PIXELS:
                large.append(task)
            else:
                yield one

    def answered() -> Iterator[tuple[Picture, dict[str, Reply]]]:
        yield from in_batches(
            ordinary_pictures(), len(photos), batch_size, asker.prepare, asker.compute, model.record.name
        )
        yield from in_batches(map(_picture, large), len(large), 1, asker.prepare, asker.compute, model.record.name)

    for one, replies in progress(answered(), "Counting", len(photos), main=True):
        shard.add(photos[one.id], one.image, PhotoResult(replies=replies))
    done.touch()


def _picture(task: Task) -> Picture:
    return picture(task.photo.name, read_photo(task.photo), task.labels)


class _Shard:
    """A job's photos, and where their results go. A cluster may start a job again that has done part of its work."""

    def __init__(self, model: ModelRecord, tasks: Path, store: CountStore) -> None:
        self.tasks = [task for task in read_tasks(tasks) if any(map(store.read(task.photo.sha256).lacks, task.labels))]
        self._store = store
        self._learned = set(model.learned_photos)
        self._sketches = Sketches(model.learned_sketches)

    def decoded(self, photo: Photo, data: bytes) -> Image | None:
        """None for a damaged photo, which is set aside."""
        try:
            image = decode_image(data)
            refuse_shallow(data)
        except ImageError as error:
            self.set_aside(photo, str(error))
            return None
        return image

    def set_aside(self, photo: Photo, problem: str) -> None:
        self._store.add(photo.sha256, PhotoResult(problem=problem))

    def add(self, photo: Photo, data: bytes, result: PhotoResult) -> None:
        is_learned = photo.sha256 in self._learned or self._sketches.has_original(data)
        self._store.add(photo.sha256, result.model_copy(update={"is_learned": is_learned}))
