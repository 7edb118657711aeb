"""What all analyses share, from the config alone: the models, the datasets, and which meets which.

A job is redone when its settings change, so they hold nothing that it doesn't use.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from countlens.core.digests import Local, list_files
from countlens.core.files import read_json
from countlens.datasets.scenes.checks import scene_count
from countlens.inference.settings import Asking, Keep
from countlens.models.connection import Connection, connection_of
from countlens.models.families import FAMILIES, Ability, Family, family_key
from countlens.models.record import LOADING, hash_checkpoint, without_defaults

Config = dict[str, Any]

RANDOM = "+random"
"""Marks a model whose vision encoder has random weights."""
ADAPTED = "+adapter-"
"""Between the name of a model and the seed of an adapter that the study trains for it."""

# Upper bounds are enough: a shard takes its share of however many images there turn out to be.
DOWNLOADED = {"bpc": 3960, "countbenchqa": 491, "vaquum": 1089}

_PROBED_IN_A_JOB = 3000


@dataclass(frozen=True)
class Plan:
    config: Config

    @property
    def named(self) -> list[str]:
        return list(self.config["models"])

    @cached_property
    def adapted(self) -> dict[str, tuple[str, int]]:
        """Each with its base and its seed."""
        repair = self.config["repair"]
        seeds = sorted(repair["seeds"]) if "adapter" in repair["methods"] else []
        return {adapted_name(m, seed): (m, seed) for m in self.named for seed in seeds if self.can(m, "opens")}

    @property
    def models(self) -> list[str]:
        return [*self.named, *self.adapted]

    @cached_property
    def datasets(self) -> list[str]:
        return list(dict.fromkeys([*self.config["datasets"], *sorted(self.config["photos"])]))

    @cached_property
    def evaluated(self) -> list[tuple[str, str]]:
        """(model, dataset). The training scenes are shown only to models whose head can be repaired."""
        repairable = {model for model in self.named if self.can(model, "opens")}
        return [(m, d) for m in self.models for d in self.datasets if d != "training" or m in repairable]

    @property
    def has_scenes(self) -> bool:
        return not all(map(self.is_photos, self.datasets))

    @property
    def sweeps(self) -> bool:
        return bool(self.config["repair"]["adapter"]["sweep"]["places"])

    def entry(self, model: str) -> Config:
        return dict(self.config["catalog"][model.partition("+")[0]])

    def setting(self, model: str, key: str) -> Any:
        """An inference setting, which a catalog entry can override."""
        entry = self.entry(model)
        spread = {"device": "spread"} if entry.get("gpus", 1) > 1 else {}
        return (self.config["inference"] | spread | entry)[key]

    def family(self, model: str) -> Family:
        return FAMILIES[family_key(self.entry(model))]

    def can(self, model: str, ability: Ability) -> bool:
        return ability in self.family(model).abilities

    def has_states(self, model: str) -> bool:
        return self.can(model, "opens") or self.can(model, "matches")

    def is_photos(self, dataset: str) -> bool:
        return dataset not in self.config["stimuli"]

    def keeps_layers(self, dataset: str) -> bool:
        own = self.config["photos"].get(dataset)
        return dataset in self.config["probes"]["datasets"] or bool(own and own.get("probe", True))

    def size(self, dataset: str) -> int:
        """The number of images: exact for scenes, an estimate for photographs."""
        if dataset in self.config["stimuli"]:
            return scene_count(dataset, self.config["stimuli"][dataset])
        if dataset in DOWNLOADED:
            return DOWNLOADED[dataset]
        own = self.config["photos"][dataset]
        return int(min(len(list_files(own["path"])), own.get("sample") or math.inf))

    def n_shards(self, images: int) -> int:
        return max(math.ceil(images / int(self.config["inference"]["shard_size"])), 1)

    def inference_shards(self, dataset: str) -> int:
        return self.n_shards(self.size(dataset))

    def shard_images(self, dataset: str) -> float:
        return self.size(dataset) / self.inference_shards(dataset)

    def probed_samples(self, dataset: str) -> int:
        return int(min(self.size(dataset), self.config["probes"]["max_samples"]))

    def probe_parts(self, model: str, dataset: str) -> list[str]:
        """A probe's time grows with the square of its samples."""
        n = 1 if model.endswith(RANDOM) else max(math.ceil((self.probed_samples(dataset) / _PROBED_IN_A_JOB) ** 2), 1)
        return [f"results/probes/{model}/{dataset}/{part}.parquet" for part in range(n)]

    def places(self, model: str) -> list[str]:
        """The file of the model's sweep over places for an adapter, if it has one."""
        return [f"results/places/{model}.parquet"] if self.sweeps and model not in self.adapted else []

    def loading(self, model: str) -> Config:
        """Unless a served model has a `revision`, only its address tells it from another of the same name."""
        entry = self.entry(model)
        return {key: entry[key] for key in entry if key in LOADING or (key == "url" and not entry.get("revision"))}

    def connection(self, model: str) -> Connection | None:
        return connection_of(self.entry(model))

    def why_closed(self, model: str) -> str:
        """Of a model that doesn't open."""
        if self.can(model, "matches"):
            return "a dual encoder writes no text"
        return "a server gives text, and no states" if self.connection(model) else "its adapter records no states"

    def checkpoint(self, model: str) -> Config:
        return checkpoint_settings(model, self.loading(model))

    def scenes(self, dataset: str) -> Config:
        return dict(self.config["stimuli"][dataset])

    def photos(self, dataset: str) -> Config:
        entry = (
            {"seed": 0} | self.config["photos"][dataset] if dataset in self.config["photos"] else self.config[dataset]
        )
        return with_files(
            {key: entry[key] for key in entry if key not in ("max_loss", "probe", "images")},
            "path",
            "source",
            "manifest",
        )

    def dtype(self, model: str) -> Config:
        return {"dtype": self.setting(model, "dtype")}

    def questions(self, model: str, dataset: str) -> Asking:
        prompts, dtype = self.config["prompts"], self.setting(model, "dtype")
        recognition = dataset == "recognition"
        factors = ["shape", "color"] if recognition else ["count"]
        if self.can(model, "matches"):
            wording = {factor: prompts["captions"][factor] for factor in factors}
            return Asking(dtype=dtype, kinds=factors if recognition else ["closed"], wording=wording)
        also_open = dataset in ("baseline", "side-effects") or self.is_photos(dataset)
        reworded = ["reworded"] if dataset == "baseline" and prompts["reworded"] else []
        return Asking(
            dtype=dtype,
            kinds=factors if recognition else ["closed", "open", *reworded] if also_open else ["closed"],
            wording={key: prompts[key] for key in ("instruction", "choices", *factors, *reworded)},
            max_new_tokens=self.setting(model, "max_new_tokens"),
        )

    def inference(self, model: str, dataset: str) -> Asking:
        keep: Keep = "layers" if self.keeps_layers(dataset) else "answer"
        if model.endswith(RANDOM):
            keep = "encoder"
        elif dataset == "recognition" or not self.has_states(model):
            keep = "nothing"
        return {**self.questions(model, dataset), "keep": keep}


def adapted_name(model: str, seed: int) -> str:
    return f"{model}{ADAPTED}{seed}"


def checkpoint_settings(model: str, entry: Config) -> Config:
    """A folder stands for its files, wherever it lies; and while it is out of reach, for those that it had."""
    settings, folder = without_defaults(entry), Path(entry["checkpoint"]).expanduser()
    if entry.get("kind") == "served":
        return settings
    if folder.is_dir():
        return settings | {"checkpoint": hash_checkpoint(folder)}
    record = read_json(Path(f"results/models/{model}.json"))
    away = record.get("local") and Path(record["checkpoint"]).expanduser() == folder
    return settings | {"checkpoint": record.get("files") or record["revision"]} if away else settings


def with_files(settings: Config, *keys: str) -> Config:
    return settings | {key: Local(settings[key]) for key in keys if settings.get(key)}
