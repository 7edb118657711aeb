"""A model that is ready to count: its record, the words in which it is asked, and how it runs."""

from dataclasses import dataclass, replace
from pathlib import Path

from countlens.analyses.plan import Plan
from countlens.core.digests import digest
from countlens.inference.specs import OPEN, WayOfAsking
from countlens.inference.ways import built_in_way, caption_way
from countlens.models.counter.file import is_counter, read_settings
from countlens.models.counter.vocabulary import Vocabulary
from countlens.models.local.fetch import fetch_model
from countlens.models.provenance import Provenance
from countlens.models.record import ModelRecord
from countlens.models.specs import CatalogEntry
from countlens.new_photos.specs import Counting


@dataclass(frozen=True)
class ChosenModel:
    """A model of the plan's catalog. What the user's config sets comes before what an export brings along."""

    plan: Plan
    name: str
    sets_prompts: bool = False
    sets_length: bool = False

    @property
    def entry(self) -> CatalogEntry:
        return self.plan.entry(self.name)

    @property
    def is_counter(self) -> bool:
        return not self.entry.url and is_counter(Path(self.entry.checkpoint))

    def fetch(self) -> ModelRecord:
        return fetch_model(self.name, self.entry.source)

    def pin(self) -> Path:
        """The file of its record in the working folder. Once that is there, a new commit on the hub redoes nothing."""
        source = self.entry.source
        file = Path("results/models", digest(self.plan.fetching(source).identity()) + ".json")
        record = ModelRecord.read(file) if file.is_file() else self.fetch()
        replace(record, checkpoint=source.checkpoint).write(file)  # A folder may have moved.
        return file

    def counting(self, record: ModelRecord) -> Counting:
        way = None if record.counter_folder() else self._way(record)
        return Counting(dtype=self.plan.precision(self.name).dtype, way=way)

    def _way(self, record: ModelRecord) -> WayOfAsking:
        """The open question, by which a study measures a model on photos."""
        prompts = self.plan.config.prompts
        if record.model_kind.matches:
            return caption_way("count", prompts)
        way = built_in_way(OPEN, prompts, self.plan.max_new_tokens(self.name))
        measured = None if record.model_kind.served else Provenance.read(record.folder()).wording
        prompt, length = way.template, way.max_new_tokens
        if measured and not self.sets_prompts:
            prompt = measured.prompt
        if measured and not (self.sets_length or self.entry.max_new_tokens):
            length = measured.max_new_tokens
        return WayOfAsking(name=OPEN, prompt=(prompt,), max_new_tokens=length)


def vocabulary_of(record: ModelRecord) -> Vocabulary | None:
    """What a counter knows. None for any other model."""
    folder = record.counter_folder()
    return read_settings(folder).vocabulary if folder else None
