"""What is left to count, divided into shards, as the config of workflow/count.smk."""

import math
import shutil
from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel

from countlens.core.digests import digest
from countlens.core.errors import ERRORS
from countlens.core.files import write_json
from countlens.models.specs import Connection
from countlens.new_photos.listing import Photo
from countlens.new_photos.model import ChosenModel
from countlens.new_photos.specs import Counting, Task, write_tasks
from countlens.new_photos.store import CountStore
from countlens.study.order import JobOrder
from countlens.study.store import MadeFrom

SHARDS = Path("results/shards")
TASKS = str(SHARDS / "{shard}.json")
DONE = str(SHARDS / "{shard}.done")


class CountRun(BaseModel):
    """All that the rules need to know."""

    model: str
    record: str
    settings: Counting
    store: str
    shards: dict[str, int]  # By its name, the photos of each
    environment: str
    billions: float
    gpus: int
    device: str
    batch_size: int
    check: bool
    connection: Connection | None

    @property
    def function(self) -> str:
        return "new_photos.shard:ask_shard" if self.settings.way else "new_photos.shard:count_shard"

    def order(self, shard: str) -> JobOrder:
        settings = self.settings.model_dump(mode="json")
        return JobOrder(
            key=shard,
            version=1,
            joins=1,
            settings=settings,
            share=(list(self.shards).index(shard), len(self.shards)),
            made_from=MadeFrom(spec=settings, inputs={}),
            first_output=DONE.format(shard=shard),
            reads_user_files=True,
        )


def open_store(record: Path, settings: Counting) -> CountStore:
    """The store of a model in one wording. The name of its record's file is a hash of the model."""
    made_from = {"record": record.name, "settings": settings.identity()}
    folder = Path("results/counts", digest(made_from)).absolute()
    write_json(folder / "made_from.json", made_from)
    return CountStore(folder)


def open_tasks(photos: Sequence[Photo], labels: Sequence[str], store: CountStore) -> list[Task]:
    """What the store lacks. Copies of a photo are counted once."""
    distinct = {photo.sha256: photo for photo in photos if not photo.problem}
    tasks = []
    for photo in distinct.values():
        if lacking := list(filter(store.read(photo.sha256).lacks, labels)):
            tasks.append(Task(photo, lacking))
    return tasks


def plan_run(model: ChosenModel, record: Path, settings: Counting, store: CountStore, tasks: list[Task]) -> CountRun:
    """Write the shards, in place of those of the last run."""
    plan, name, entry = model.plan, model.name, model.entry
    for folder in (SHARDS, ERRORS):
        shutil.rmtree(folder, ignore_errors=True)
    size = math.ceil(len(tasks) / plan.n_shards(len(tasks)))
    shards = {}
    for start in range(0, len(tasks), size):
        part = tasks[start : start + size]
        shard = digest([store.folder.name, [(task.photo.sha256, task.labels) for task in part]])
        write_tasks(Path(TASKS.format(shard=shard)), part)
        shards[shard] = len(part)
    return CountRun(
        model=name,
        record=str(record),
        settings=settings,
        store=str(store.folder),
        shards=shards,
        environment=plan.kind(name).environment,
        billions=entry.billions,
        gpus=entry.gpus,
        device=plan.device(name),
        batch_size=4 * entry.concurrency if entry.connection else plan.batch_size(name),
        check=plan.config.inference.check,
        connection=entry.connection,
    )
