"""What each kind of job is told. A job reruns when this changes, so it holds nothing that the job doesn't use."""

from dataclasses import dataclass
from pathlib import Path

from countlens.analyses.plan import RANDOM, Plan
from countlens.study.config import Config
from countlens.study.fingerprint import files_hash

SEGMENTER = "+segmenter"

_LOADING = (
    "checkpoint", "revision", "kind", "library", "architecture", "processor", "template", "text_first",
    "trust_remote_code",
)  # fmt: skip


@dataclass(frozen=True)
class Settings:
    plan: Plan

    @property
    def config(self) -> Config:
        return self.plan.config

    def checkpoint(self, model: str) -> Config:
        if model == SEGMENTER:
            entry = {"checkpoint": self.config["quantifiers"]["segmenter"]["checkpoint"]}
        else:
            entry = {key: value for key, value in self.plan.entry(model).items() if key in _LOADING}
        local = Path(entry["checkpoint"]).expanduser().is_dir()
        return {"entry": entry, "files": files_hash(entry["checkpoint"]) if local else None}

    def photos(self, dataset: str) -> Config:
        if dataset in self.config["photos"]:
            entry = self.config["photos"][dataset]
            return {"seed": 0, **entry, "files": files_hash(entry["path"])}
        entry = {key: value for key, value in self.config[dataset].items() if key != "max_loss"}
        return {**entry, "files": files_hash(entry["source"], entry.get("manifest"))}

    def adapter(self, model: str) -> str:
        return "models." + (
            "molmo" if self.plan.is_molmo(model) else "dual" if self.plan.is_dual(model) else "generative"
        )

    def dtype(self, model: str) -> Config:
        return {"dtype": self.plan.setting(model, "dtype")}

    def questions(self, model: str, dataset: str) -> Config:
        prompts = self.config["prompts"]
        recognition = dataset == "recognition"
        factors = ["shape", "color"] if recognition else ["count"]
        if self.plan.is_dual(model):
            wording = {factor: prompts["captions"][factor] for factor in factors}
            return self.dtype(model) | {"kinds": factors if recognition else ["closed"], "wording": wording}
        also_open = dataset in ("baseline", "side-effects") or self.plan.is_photos(dataset)
        return self.dtype(model) | {
            "kinds": factors if recognition else ["closed", "open"] if also_open else ["closed"],
            "wording": {key: prompts[key] for key in ("instruction", "choices", *factors)},
            "max_new_tokens": self.config["inference"]["max_new_tokens"],
        }

    def inference(self, model: str, dataset: str) -> Config:
        if model.endswith(RANDOM):
            keep = "encoder"
        elif dataset == "recognition" or self.plan.is_molmo(model):
            keep = "nothing"
        else:
            keep = "layers" if self.plan.is_probed(dataset) else "answer"
        return self.questions(model, dataset) | {"keep": keep}

    def probes(self) -> Config:
        return {key: value for key, value in self.config["probes"].items() if key not in ("datasets", "random_encoder")}

    def anchors(self, model: str) -> Config:
        return self.dtype(model) | {key: self.config["repair"][key] for key in ("anchor_images", "anchor_texts")}

    def training(self, model: str, dataset: str, method: str) -> Config:
        repair = self.config["repair"]
        settings = {key: repair[key] for key in ("epochs", "batch_size", "learning_rates")}
        if method == "rows":
            return settings | {"anchor_weight": repair["anchor_weight"]}
        rate = (
            self.plan.entry(model).get("learning_rates", {}).get("photos" if self.plan.is_photos(dataset) else "scenes")
        )
        return settings | ({"learning_rates": [rate]} if rate else {})

    def quantifiers(self, *keys: str) -> Config:
        """Those keys of `quantifiers`, and the state of any files that they name."""
        values = {key: self.config["quantifiers"][key] for key in keys}
        paths = [values[key] for key in ("ratings", "fsc147", "visual_genome", "size_norms") if values.get(key)]
        return values | ({"files": files_hash(*paths)} if paths else {})

    def resources(self, model: str, attempt: int, images: int) -> dict[str, int]:
        """A model job's memory and minutes, generous for a data-centre GPU, and more with each attempt."""
        billions = self.plan.billions(model)
        minutes = 10 + billions + images * (0.2 + 0.3 * billions) / 60
        return {"mem_mb": round(attempt * (4000 + 2500 * billions)), "runtime": round(attempt * minutes)}

    def published(self) -> dict[str, str]:
        entries = {model: self.plan.entry(model) for model in self.plan.all_models}
        return {model: entry["published"] for model, entry in entries.items() if entry.get("published")}
