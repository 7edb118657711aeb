"""Which jobs a study has, from its config alone."""

import math
from dataclasses import dataclass
from functools import cached_property

from countlens.datasets.roles import NOT_TESTS
from countlens.study.checks import scene_count
from countlens.study.config import Config
from countlens.study.fingerprint import list_files

RANDOM = "+random"
"""Marks a model whose vision encoder has random weights."""

SAMPLE = "-sample"
"""Marks the part of a photo dataset that is drawn for the quantifier study."""

# Upper bounds are enough: a shard takes its share of however many images there turn out to be.
_DOWNLOADED_SIZES = {"bpc": 3960, "countbenchqa": 491, "vaquum": 1089}
_PROBED_IN_ONE_JOB = 3000
QUANTIFIER_COST = 4  # An image's quantifier questions take about as long as four images' counting.


@dataclass(frozen=True)
class Plan:
    config: Config

    @property
    def models(self) -> list[str]:
        return list(self.config["models"])

    @property
    def all_models(self) -> list[str]:
        return list(dict.fromkeys([*self.models, *self.quantifier_models]))

    @property
    def quantifier_models(self) -> list[str]:
        return list(self.config["quantifiers"]["models"]) if self.quantifier_datasets else []

    @cached_property
    def datasets(self) -> list[str]:
        return list(dict.fromkeys([*self.config["datasets"], *sorted(self.config["photos"])]))

    @property
    def all_datasets(self) -> list[str]:
        return sorted([*self.datasets, *self.quantifier_datasets])

    @property
    def example_settings(self) -> list[str]:
        """The settings of the paper's Figure 1 that this study has."""
        return [name for name in ("baseline", "distractors", "clustered", "scattered") if name in self.datasets]

    @property
    def quantifier_datasets(self) -> list[str]:
        quantifiers = self.config["quantifiers"]
        names = quantifiers["datasets"] if quantifiers["models"] else []
        return [name + SAMPLE if name in self.config["photos"] else name for name in names]

    @property
    def uses_ratings(self) -> bool:
        return "vaquum" in self.quantifier_datasets or bool(self.config["quantifiers"]["ratings"])

    @property
    def downloaded_datasets(self) -> list[str]:
        return [name for name in (*self.datasets, *self.quantifier_datasets) if name in _DOWNLOADED_SIZES]

    def entry(self, model: str) -> Config:
        return dict(self.config["catalog"][model.removesuffix(RANDOM)])

    def setting(self, model: str, key: str) -> str | int:
        """An inference setting, which a catalog entry can override."""
        value: str | int = self.entry(model).get(key, self.config["inference"][key])
        return value

    def billions(self, model: str) -> float:
        return float(self.entry(model).get("billions", 8))

    def is_dual(self, model: str) -> bool:
        return self.entry(model).get("kind") == "dual-encoder"

    def is_molmo(self, model: str) -> bool:
        return self.entry(model).get("library") == "molmo"

    def is_photos(self, dataset: str) -> bool:
        return dataset not in self.config["stimuli"]

    @cached_property
    def evaluated(self) -> list[tuple[str, str]]:
        """(model, dataset). The training scenes are shown only to models that can be repaired."""
        return [(m, d) for m in self.models for d in self.datasets if d != "training" or m in self.repairable]

    def is_probed(self, dataset: str) -> bool:
        return dataset in self.config["probes"]["datasets"] or dataset in self.config["photos"]

    @cached_property
    def probed(self) -> list[tuple[str, str]]:
        return [(m, d) for m, d in self.evaluated if self.is_probed(d) and not self.is_molmo(m)]

    @cached_property
    def repairable(self) -> list[str]:
        return [model for model in self.models if not self.is_dual(model) and not self.is_molmo(model)]

    @cached_property
    def trained(self) -> list[tuple[str, str]]:
        """(model, dataset that its heads are trained on)."""
        sources = [d for d in self.datasets if d in ("training", "bpc") or d in self.config["photos"]]
        return [(m, d) for m in self.repairable for d in sources] if self.config["repair"]["methods"] else []

    @cached_property
    def tested(self) -> list[tuple[str, str, str]]:
        """(model, train, test)."""
        tests = [dataset for dataset in self.datasets if dataset not in NOT_TESTS]
        return [(model, train, test) for model, train in self.trained for test in tests]

    @property
    def left_out(self) -> list[tuple[str, str, str]]:
        """(stage, model, reason) for what a model's kind rules out."""
        cases = [("repair", m, "a dual encoder has no output head") for m in self.models if self.is_dual(m)]
        cases += [("quantifiers", m, "a dual encoder writes no text") for m in self.models if self.is_dual(m)]
        opaque = [model for model in self.models if self.is_molmo(model)]
        return cases + [(stage, m, "its adapter records no states") for m in opaque for stage in ("probe", "repair")]

    def heads(self, model: str, train: str) -> list[str]:
        repair = self.config["repair"]
        names = (f"{method}-{seed}" for method in sorted(repair["methods"]) for seed in sorted(repair["seeds"]))
        return [f"results/heads/{model}/{train}/{name}.safetensors" for name in names]

    def size(self, dataset: str) -> int:
        """The number of images: exact for scenes, an estimate for photographs."""
        if dataset in self.config["stimuli"]:
            return scene_count(dataset, self.config["stimuli"][dataset])
        if dataset in _DOWNLOADED_SIZES:
            return _DOWNLOADED_SIZES[dataset]
        files = len(list_files(self.config["photos"][dataset.removesuffix(SAMPLE)]["path"]))
        quantifiers = self.config["quantifiers"]
        return min(files, quantifiers["bins"] * quantifiers["per_bin"]) if dataset.endswith(SAMPLE) else files

    def n_shards(self, dataset: str) -> int:
        cost = QUANTIFIER_COST if dataset in ("vaquum", "quantifier-scenes") or dataset.endswith(SAMPLE) else 1
        return max(math.ceil(cost * self.size(dataset) / int(self.config["inference"]["shard_size"])), 1)

    def n_probe_parts(self, model: str, dataset: str) -> int:
        """A probe's time grows with the square of its samples."""
        samples = min(self.size(dataset), self.config["probes"]["max_samples"])
        return 1 if model.endswith(RANDOM) else max(math.ceil((samples / _PROBED_IN_ONE_JOB) ** 2), 1)

    def n_generation_shards(self, train: str, test: str) -> int:
        """0 where no count can pass 9, so that stored states tell what a head answers."""

        def may_pass_nine(dataset: str) -> bool:
            return dataset != "bpc" if self.is_photos(dataset) else max(self.config["stimuli"][dataset]["counts"]) > 9

        return self.n_shards(test) if may_pass_nine(train) or may_pass_nine(test) else 0

    def patterns(self) -> dict[str, str]:
        """Regular expressions that tell the kinds of dataset apart, for wildcard constraints."""
        names = {"scenes": self.config["stimuli"], "folders": self.config["photos"]}
        return {
            kind: "|".join(name.replace(".", r"\.") for name in of_kind) or "(?!)" for kind, of_kind in names.items()
        }
