"""Who is asked about quantifiers, and on which images."""

from collections.abc import Callable, Iterator
from typing import ClassVar, TypedDict

from countlens.analyses.analysis import Analysis, Rows, dataset_files
from countlens.analyses.plan import Config, Plan, checkpoint_settings, with_files
from countlens.analyses.quantifiers.vocabulary import QUANTIFIERS, SCENES, STATEMENTS, VAQUUM
from countlens.core.errors import InputError, require_known
from countlens.core.prompts import check_placeholders
from countlens.core.recipes import Correction, Version
from countlens.models.faults import wrong_answers
from countlens.scoring.certainty import number

ANSWERS = Version(2, joins=1, corrections=(Correction(2, "quantifiers/*/*.parquet", wrong_answers),))

SAMPLE = "-sample"
"""Marks the part of a photo dataset that is drawn for this study."""

_COST = 4  # An image's quantifier questions take about as long as four images' counting.
_MANY_UNREAD = 5  # Percent
_PLACEHOLDERS = {"statement": {"objects"}, "rating": {"label", "statement"}, "choice": {"label", "options"}}


class Settings(TypedDict):
    dtype: str
    prompts: dict[str, str]
    rotations: int
    max_new_tokens: int


def asking(plan: Plan, model: str) -> Settings:
    own = plan.config["quantifiers"]
    dtype, length = plan.setting(model, "dtype"), max(own["max_new_tokens"], plan.entry(model).get("max_new_tokens", 0))
    return Settings(dtype=dtype, prompts=own["prompts"], rotations=own["rotations"], max_new_tokens=length)


def keys(*names: str) -> Callable[[Plan], Config]:
    return lambda plan: with_files(
        {name: plan.config["quantifiers"][name] for name in names}, "ratings", "fsc147", "visual_genome", "size_norms"
    )


def segmenter(plan: Plan) -> Config:
    return {"checkpoint": plan.config["quantifiers"]["segmenter"]["checkpoint"]}


def segmenter_checkpoint(plan: Plan) -> Config:
    return checkpoint_settings("+segmenter", segmenter(plan))


def sampling(plan: Plan) -> Config:
    threshold = plan.config["quantifiers"]["segmenter"]["threshold"]
    return keys("size_norms", "bins", "per_bin", "seed")(plan) | {"threshold": threshold}


def work(plan: Plan, dataset: str) -> int:
    own, size = plan.config["quantifiers"], plan.size(dataset.removesuffix(SAMPLE))
    return _COST * (min(size, int(own["bins"] * own["per_bin"])) if dataset.endswith(SAMPLE) else size)


def shards(plan: Plan, dataset: str) -> int:
    return plan.n_shards(work(plan, dataset))


def shard_work(plan: Plan, dataset: str) -> float:
    return work(plan, dataset) / shards(plan, dataset)


class Quantifiers(Analysis):
    name, target, rules = "quantifiers", "quantifiers", ("quantifier_tables", "draw_quantifier")
    tables: ClassVar = {
        f"quantifier_{name}": False
        for name in ("answers", "ceiling", "alignment", "choices", "agreement", "dependence", "curves",
                     "number_or_area", "true_or_own_count", "counting")
    }  # fmt: skip
    sections: ClassVar = {
        "How does it use quantifiers?": [
            f"quantifier_{name}"
            for name in ("curves", "alignment_images", "alignment_ratings", "number_or_area", "true_or_own_count")
        ]
    }
    numbers: ClassVar = {
        "quantifier_curves": "quantifier_curves model dataset score quantifier count mean ci_low ci_high",
        **{
            f"quantifier_alignment_{name}": "quantifier_alignment model level score quantifier spearman ci_low "
            "ci_high ceiling"
            for name in ("images", "ratings")
        },
        **{
            name: f"{name} model dataset score quantifier predictor partial partial_low partial_high"
            for name in ("quantifier_number_or_area", "quantifier_true_or_own_count")
        },
    }
    terms: ClassVar = {
        "Statement": "“There are few / a few / some / many / a lot of … in the image.” The bare statement has no "
        "quantifier: “There are … in the image.”",
        "Normalised probability": "The probability that the model writes a statement, as a share of all six.",
        "Rating": "The number from 0 to 100 that the model gives when asked how well a statement fits.",
        "Chosen of six, of five": "How often the model picks a statement from a list, with and without the bare one.",
    }
    versions = (ANSWERS,)
    gpu_rules = ("ask_quantifiers", "sample_photos")
    served_rule = "ask_quantifiers_served"

    def models(self) -> list[str]:
        own = self.plan.config["quantifiers"]
        return list(own["models"]) if own["datasets"] else []

    def datasets(self) -> list[str]:
        names = self.plan.config["quantifiers"]["datasets"] if self.models() else []
        return sorted(name + SAMPLE if name in self.plan.config["photos"] else name for name in names)

    def ratings(self) -> list[str]:
        used = VAQUUM in self.datasets() or self.plan.config["quantifiers"]["ratings"]
        return ["results/quantifiers/ratings.parquet"] if used else []

    def downloads(self) -> list[str]:
        return self.ratings() + ["results/models/+segmenter.json"] * any(d.endswith(SAMPLE) for d in self.datasets())

    def inputs(self) -> dict[str, list[str]]:
        answers = [f"results/quantifiers/{m}/{d}.parquet" for m in sorted(self.models()) for d in self.datasets()]
        return (
            {"answers": answers, "datasets": dataset_files(self.datasets()), "ratings": self.ratings()}
            if answers
            else {}
        )

    def results(self) -> list[str]:
        return ["results/tables/quantifier_humans.csv"] * len(self.ratings()) + super().results()

    def figures(self) -> list[str]:
        drawn = {
            SCENES: ["curves_scenes", "number_or_area", "true_or_own_count"],
            VAQUUM: ["curves_vaquum", "alignment_images", "alignment_ratings"],
        }
        names = (name for dataset in self.datasets() for name in drawn.get(dataset, ["curves_photos"]))
        return [f"quantifier_{name}" for name in dict.fromkeys(names)]

    def images(self, model: str) -> int:
        return sum(work(self.plan, dataset) for dataset in self.datasets()) if model in self.models() else 0

    def check(self) -> None:
        config, own = self.plan.config, self.plan.config["quantifiers"]
        require_known("quantifiers.models", own["models"], config["catalog"], "model")
        require_known("quantifiers.datasets", own["datasets"], [SCENES, VAQUUM, *config["photos"]], "dataset")
        for name in own["models"]:
            if not self.plan.can(name, "answers"):
                raise InputError(
                    f"quantifiers.models: {name} is a dual encoder, which writes no text. Remove it there."
                )
        for name in config["photos"]:
            if name.endswith(SAMPLE):
                raise InputError(f"photos.{name}: that name is taken by a built-in dataset. Choose another.")
        for key, text in own["prompts"].items():
            check_placeholders(f"quantifiers.prompts.{key}", text, _PLACEHOLDERS.get(key, {"label"}))

    def warnings(self, rows: Rows) -> Iterator[str]:
        for row in rows("quantifier_answers"):
            if number(row["unparsed"]) >= _MANY_UNREAD:
                cut = f", and {number(row['cut_off']):.0f}% were cut off" if row["cut_off"] else ""
                yield (
                    f"Of the {row['method']} answers by {row['model']} on {row['dataset']}, "
                    f"{number(row['unparsed']):.0f}% "
                    f"could not be read and are left out{cut}. See `quantifiers.max_new_tokens` and "
                    f"`quantifiers.prompts`."
                )

    def left_out(self) -> list[tuple[str, str]]:
        unscored = "a server can't score a given statement, so only its ratings and choices are used"
        mute = [
            (model, self.plan.why_closed(model)) for model in self.plan.models if not self.plan.can(model, "answers")
        ]
        return mute + [(model, unscored) for model in self.models() if not self.plan.can(model, "scores")]

    def requests(self, model: str, dataset: str) -> int:
        turns = self.plan.config["quantifiers"]["rotations"]
        return len(STATEMENTS) + sum(min(turns, len(options)) for options in (STATEMENTS, QUANTIFIERS)) + 1


ANALYSIS = Quantifiers
