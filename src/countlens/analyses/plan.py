"""What all analyses share, from the config alone: the models, the datasets, and which meets which."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

from countlens.analyses.config import Config, narrowed
from countlens.analyses.paths import PLACES, RANDOM
from countlens.analyses.repair.methods import MODEL_REPAIRS
from countlens.analyses.repair.methods.method import ModelRepair
from countlens.core.fingerprints import Fingerprints
from countlens.core.specs import Precision
from countlens.datasets.photos.size import most_images
from countlens.datasets.roles import BASELINE, NOT_TESTS, QUANTIFIER_SCENES, RECOGNITION, SCENES, SIDE_EFFECTS, TRAINING
from countlens.datasets.scenes.stimuli import scene_set
from countlens.datasets.specs import Benchmark, SceneSet
from countlens.inference.specs import (
    CLOSED,
    OPEN,
    REWORDED,
    SERVED_TOKENS,
    Asking,
    AskingKeys,
    Factor,
    Keep,
    Showing,
    WayOfAsking,
)
from countlens.inference.ways import (
    TILES,
    added_entries,
    built_in_way,
    caption_way,
    has_gaps,
    is_on,
    own_way,
    switched_on,
)
from countlens.models.counter.file import is_counter, read_base
from countlens.models.kinds import ModelKind
from countlens.models.logged import Log
from countlens.models.record import fetching
from countlens.models.specs import CatalogEntry, Fetching, ModelSource


class RepairedModel(NamedTuple):
    base: str
    method: ModelRepair
    seed: int

    @property
    def weights(self) -> str:
        return self.method.weights.format(model=self.base, seed=self.seed)


@dataclass(frozen=True)
class Plan:
    """A model's name here may go on after a plus sign: MODEL+adapter-0 is repaired, MODEL+random is a control."""

    config: Config
    fingerprints: Fingerprints = field(default_factory=Fingerprints, compare=False)

    # Models

    @property
    def named(self) -> list[str]:
        """Those under `models` in the config."""
        return list(self.config.models)

    @cached_property
    def repaired(self) -> dict[str, RepairedModel]:
        """By name, the models that this study's repairs make."""
        methods = [method for name, method in MODEL_REPAIRS.items() if name in self.config.repair.methods]
        models = {}
        for base in self.named:
            for method in methods:
                if not method.applies_to(self._entry_kind(base)):
                    continue
                for seed in sorted(self.config.repair.seeds):
                    models[method.model_name(base, seed)] = RepairedModel(base, method, seed)
        return models

    @property
    def models(self) -> list[str]:
        return [*self.named, *self.repaired]

    def has_model(self, model: str) -> bool:
        """Whether the name means a model at all, even one that this study doesn't run."""
        return model.removesuffix(RANDOM) in self.config.catalog or model in self.repaired

    def entry(self, model: str) -> CatalogEntry:
        return self.config.catalog[model.partition("+")[0]]

    def kind(self, model: str) -> ModelKind:
        kind = self._entry_kind(model)
        return kind.with_counter() if model in self.repaired and self.repaired[model].method.is_counter else kind

    def _entry_kind(self, model: str) -> ModelKind:
        """An exported counter is of its base model's kind."""
        entry = self.entry(model)
        folder = Path(entry.checkpoint).expanduser()
        if not entry.model_kind.served and is_counter(folder):
            return read_base(folder).model_kind.with_counter()
        return entry.model_kind

    def is_white_box(self, model: str) -> bool:
        return self.kind(model).white_box

    def precision(self, model: str) -> Precision:
        return Precision(dtype=self.entry(model).dtype or self.config.inference.dtype)

    def device(self, model: str) -> str:
        entry = self.entry(model)
        return entry.device or ("spread" if entry.gpus > 1 else self.config.inference.device)

    def batch_size(self, model: str) -> int:
        return self.entry(model).batch_size or self.config.inference.batch_size

    def max_new_tokens(self, model: str) -> int:
        return self.own_max_new_tokens(model) or self.config.inference.max_new_tokens

    def own_max_new_tokens(self, model: str) -> int | None:
        """The length of this model's answers, if it has another than the study's."""
        answers_at_length = self.kind(model).served and self.config.inference.long_served_answers
        return self.entry(model).max_new_tokens or (SERVED_TOKENS if answers_at_length else None)

    def fetching(self, source: ModelSource) -> Fetching:
        return fetching(source, self.fingerprints)

    def logs(self, model: str) -> dict[str, Log]:
        """A logged model's logs, by dataset."""
        listed = self.config.asked_about.get(model, self.datasets)
        return self.entry(model).logs(
            model, [name for name in self.datasets if name in listed and name not in NOT_TESTS]
        )

    def learned_photos(self, model: str) -> list[str]:
        """The photo datasets that a repaired model is trained on."""
        if model not in self.repaired:
            return []
        datasets = self.repaired[model].method.module("plan").training_sets(self)
        return [name for name in datasets if self.has_dataset(name)]

    def places(self, model: str) -> list[str]:
        """The file of the model's sweep over places for an adapter, if it has one."""
        if self.config.repair.adapter.sweep.places and model not in self.repaired:
            return [PLACES.format(model=model)]
        return []

    # Datasets

    @cached_property
    def datasets(self) -> list[str]:
        """Those of the counting study. Defining a folder of photos is enough to run it."""
        return list(dict.fromkeys([*self.config.datasets, *sorted(self.config.photos)]))

    @cached_property
    def evaluated(self) -> list[tuple[str, str]]:
        """Each (model, dataset). The training scenes are shown only to models whose head can be repaired."""
        pairs = []
        for model in self.models:
            repairable = model in self.named and self.is_white_box(model)
            pairs += [(model, dataset) for dataset in self.shown_to(model) if dataset != TRAINING or repairable]
        return pairs

    def shows(self, model: str, dataset: str) -> bool:
        """Whether `asked_about` lets the model see the dataset. It never keeps drawn scenes from a local model.

        Nor is a repaired model shown a set of photos of which it has learned all.
        """
        if self.kind(model).logged:
            return dataset in self.logs(model) and dataset in self.config.asked_about.get(model, [dataset])
        if self.has_no_test(dataset) and dataset in self.learned_photos(model):
            return False
        listed = self.config.asked_about.get(model.partition("+")[0])
        if listed is None or dataset in listed:
            return True
        return not (self.is_photos(dataset) or self.kind(model).served)

    def shown_to(self, model: str) -> list[str]:
        return [dataset for dataset in self.datasets if self.shows(model, dataset)]

    @property
    def countable_datasets(self) -> list[str]:
        """The names that `datasets` can list."""
        scenes = [name for name in self.config.stimuli if name not in (SIDE_EFFECTS, QUANTIFIER_SCENES)]
        return [*scenes, *self.config.benchmarks, *self.config.photos]

    def dataset_entries(self) -> list[tuple[str, str]]:
        """Each dataset that the config defines, as its section and its name."""
        sections = ("stimuli", "benchmarks", "photos")
        return [(section, name) for section in sections for name in getattr(self.config, section)]

    def has_dataset(self, dataset: str) -> bool:
        """Whether the config defines a dataset of this name."""
        return dataset in self._sizes

    @property
    def has_scenes(self) -> bool:
        return not all(map(self.is_photos, self.datasets))

    def is_photos(self, dataset: str) -> bool:
        return dataset not in self.config.stimuli

    def can_train_on(self, dataset: str) -> bool:
        """Whether it has a train split."""
        if dataset in self.config.benchmarks:
            return self.config.benchmarks[dataset].trains
        return dataset == TRAINING or dataset in self.config.photos

    def keeps_layers(self, dataset: str) -> bool:
        folder = self.config.photos.get(dataset)
        if self.is_test_only(dataset):
            return False
        return dataset in self.config.probes.datasets or bool(folder and folder.probe)

    def is_test_only(self, dataset: str) -> bool:
        """Whether no model is asked about its other splits, so that there are no states to learn from."""
        return dataset in self.config.photos and self.config.photos[dataset].evaluation == "test"

    def has_no_test(self, dataset: str) -> bool:
        return dataset in self.config.photos and self.config.photos[dataset].evaluation == "cross-validation"

    def scenes(self, name: str) -> SceneSet:
        return scene_set(name, self.config.stimuli)

    def benchmark(self, name: str) -> Benchmark:
        """The two benchmarks of the counting paper also take keys at the top of the config."""
        sections = {"bpc": self.config.bpc, "countbenchqa": self.config.countbenchqa}
        overrides = sections[name].model_dump(exclude_none=True) if name in sections else {}
        return narrowed(Benchmark, self.config.benchmarks[name], **overrides)

    @property
    def described(self) -> list[str]:
        """The datasets that have a file of details: a user's photos, and benchmarks with metrics of their own."""
        benchmarks = [name for name, entry in self.config.benchmarks.items() if entry.metrics and name in self.datasets]
        return sorted([*self.config.photos, *benchmarks])

    def size(self, dataset: str) -> int:
        """The number of images: exact for scenes, and an upper bound for photographs."""
        return self._sizes[dataset]

    @cached_property
    def _sizes(self) -> dict[str, int]:
        sizes = {name: self.scenes(name).size for name in self.config.stimuli}
        sizes |= {name: benchmark.planned_size for name, benchmark in self.config.benchmarks.items()}
        sizes |= {name: most_images(photos) for name, photos in self.config.photos.items()}
        return sizes

    def n_shards(self, images: int) -> int:
        return max(math.ceil(images / self.config.inference.shard_size), 1)

    # What is asked

    def main_ways(self, model: str, dataset: str) -> tuple[WayOfAsking, ...]:
        """The built-in ways of asking that states and repairs rest on. They are always asked together.

        Where they are switched off, the first further way takes their place, and no states are kept.
        """
        if self.kind(model).logged:
            name = self.logs(model)[dataset].prompt
            return (WayOfAsking(name=name, prompt=("{question}", "{options}") if name == CLOSED else ("{question}",)),)
        prompts = self.config.prompts
        factors: list[Factor] = ["shape", "color"] if dataset == RECOGNITION else ["count"]
        if self.kind(model).matches:
            return tuple(caption_way(factor, prompts) for factor in factors)
        if dataset == RECOGNITION:
            names = list(map(str, factors))
        elif dataset in (BASELINE, SIDE_EFFECTS) or self.is_photos(dataset):
            names = switched_on([CLOSED, OPEN], self.config.asking)
        else:
            names = switched_on([CLOSED], self.config.asking)
        ways = tuple(self._built_in_way(name, model, dataset) for name in names)
        return ways if self.has_built_in_way(dataset) else ways + self.further_ways(model, dataset)[:1]

    def has_built_in_way(self, dataset: str) -> bool:
        """Whether one is sure to be asked. Photographs get a closed question only if they bring options."""
        if dataset == RECOGNITION or is_on(OPEN, self.config.asking):
            return True
        return is_on(CLOSED, self.config.asking) and not self.is_photos(dataset)

    def has_sparse_options(self, dataset: str) -> bool:
        """Whether the closed question about a set of scenes lists counts such as 5, 20 and 50."""
        return not self.is_photos(dataset) and dataset not in NOT_TESTS and has_gaps(self.count_options(dataset))

    def count_options(self, scenes: str) -> tuple[int, ...]:
        return self.scenes(scenes).options or self.scenes(scenes).counts

    def _built_in_way(self, name: str, model: str, dataset: str) -> WayOfAsking:
        """A benchmark's own wording takes the place of the open question's, and has no instruction in front."""
        way = built_in_way(name, self.config.prompts, self.max_new_tokens(model))
        benchmark = self.config.benchmarks.get(dataset)
        if name == OPEN and benchmark and benchmark.prompt:
            return way.model_copy(update={"prompt": ("", benchmark.prompt)})
        return way

    def further_ways(self, model: str, dataset: str) -> tuple[WayOfAsking, ...]:
        """The ways of asking that only add answers."""
        if not self.kind(model).writes or model.endswith(RANDOM):
            return ()
        prompts, limit = self.config.prompts, self.max_new_tokens(model)
        ways = []
        if dataset == BASELINE and prompts.reworded:
            ways.append(built_in_way(REWORDED, prompts, limit))
        is_own_set = dataset in self.datasets and dataset not in SCENES
        if is_own_set and self.has_sparse_options(dataset) and is_on(OPEN, self.config.asking):
            ways.append(built_in_way(OPEN, prompts, limit))  # The options give the closed question's answer away.
        for name, keys in added_entries(self.config.asking).items():
            applies = dataset not in NOT_TESTS if keys.datasets is None else dataset in keys.datasets
            if applies:
                ways.append(self._own_way(name, keys, model, dataset))
        return tuple(ways)

    def _own_way(self, name: str, keys: AskingKeys, model: str, dataset: str) -> WayOfAsking:
        """The shipped tiles ask what the open question asks, also in a benchmark's own wording."""
        entry = self.entry(model)
        checkpoint = entry.base_checkpoint or entry.checkpoint
        way = own_way(name, keys, self.config.prompts, self.max_new_tokens(model), checkpoint)
        if name == TILES and keys.prompt is None:
            return way.model_copy(update={"prompt": self._built_in_way(OPEN, model, dataset).prompt})
        return way

    def main_asking(self, model: str, dataset: str) -> Asking:
        """The main ways alone, with no states kept."""
        return Asking(dtype=self.precision(model).dtype, ways=self.main_ways(model, dataset))

    def inference(self, model: str, dataset: str) -> Asking:
        """All that a model is asked about a dataset, and the states that are kept."""
        ways = tuple(dict.fromkeys(self.main_ways(model, dataset) + self.further_ways(model, dataset)))
        return Asking(**dict(self.showing(model, dataset)), ways=ways, keep=self._keep(model, dataset))

    def showing(self, model: str, dataset: str) -> Showing:
        """A counter is not shown the photos that it learned from, on which it would not be scored."""
        has_learned = self.kind(model).has_counter and dataset in self.learned_photos(model)
        split: Literal["test"] | None = "test" if has_learned or self.is_test_only(dataset) else None
        return Showing(dtype=self.precision(model).dtype, split=split)

    def _keep(self, model: str, dataset: str) -> Keep:
        if model.endswith(RANDOM):
            return "encoder"
        if dataset == RECOGNITION or self.is_test_only(dataset) or not self.kind(model).has_states:
            return "nothing"
        if self.kind(model).writes and not self.has_built_in_way(dataset):
            return "nothing"
        return "layers" if self.keeps_layers(dataset) else "answer"
