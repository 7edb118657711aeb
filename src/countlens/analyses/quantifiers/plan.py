"""Who is asked about quantifiers, and on which images."""

from typing import ClassVar

from countlens.analyses.analysis import Analysis
from countlens.analyses.config import narrowed
from countlens.analyses.faults import wrong_answers
from countlens.analyses.paths import DATASET, MODEL, dataset_file, dataset_files, model_file
from countlens.analyses.plan import Plan
from countlens.analyses.quantifiers.sources import most_photos
from countlens.analyses.quantifiers.specs import (
    SAMPLE,
    VAQUUM,
    PhotoSampling,
    QuantifierAsking,
    RatingsSource,
    VaquumImages,
)
from countlens.analyses.quantifiers.terms import NUMBERS, TERMS, TITLES, WORDS
from countlens.analyses.quantifiers.vocabulary import QUANTIFIERS, SCENES, STATEMENTS
from countlens.analyses.steps import DATASETS, fetch_step
from countlens.core.errors import InputError, require_known
from countlens.core.prompts import check_placeholders
from countlens.core.steps import Correction, Shards, Step, Version
from countlens.models.specs import ModelSource

ANSWERS = Version(2, joins=1, corrections=(Correction(2, "quantifiers/*/*.parquet", wrong_answers),))

RATINGS = "results/quantifiers/ratings.parquet"
REPLIES = "results/quantifiers/{model}/{dataset}.parquet"
REPLIES_SHARD = "results/shards/quantifiers/{model}/{dataset}/{shard}.parquet"
HUMAN_FIT = "results/tables/quantifier_humans.csv"

SEGMENTER = "+segmenter"
"""The name under which the segmenter is fetched, which no catalog entry can have."""


_COST = 4  # An image's quantifier questions take about as long as four images' counting.
_PLACEHOLDERS = {"statement": {"objects"}, "rating": {"label", "statement"}, "choice": {"label", "options"}}


def asking(plan: Plan, model: str) -> QuantifierAsking:
    section = plan.config.quantifiers
    limit = max(section.max_new_tokens, plan.own_max_new_tokens(model) or 0)
    return narrowed(QuantifierAsking, section, dtype=plan.precision(model).dtype, max_new_tokens=limit)


def size(plan: Plan, dataset: str) -> int:
    """The most images that the dataset can have."""
    section = plan.config.quantifiers
    if dataset == VAQUUM:
        return most_photos(narrowed(VaquumImages, section))
    if _is_sample(plan, dataset):
        return min(plan.size(dataset.removesuffix(SAMPLE)), section.bins * section.per_bin)
    return plan.size(dataset)


def _is_sample(plan: Plan, dataset: str) -> bool:
    return dataset.endswith(SAMPLE) and dataset.removesuffix(SAMPLE) in plan.config.photos


def ratings_step(plan: Plan) -> Step:
    return Step("fetch_ratings", [RATINGS], narrowed(RatingsSource, plan.config.quantifiers), version=DATASETS)


def human_fit_step(plan: Plan) -> Step:
    return Step("fit_humans", [HUMAN_FIT], inputs={"ratings": RATINGS})


def segmenter_step(plan: Plan, model: str) -> Step | None:
    if model != SEGMENTER:
        return None
    return fetch_step(plan, SEGMENTER, ModelSource(checkpoint=plan.config.quantifiers.segmenter.checkpoint))


def images_step(plan: Plan, dataset: str) -> Step | None:
    """VAQUUM's images, or a sample of a user's photos."""
    section, outputs = plan.config.quantifiers, [dataset_file(dataset)]
    if dataset == VAQUUM:
        return Step("download_vaquum", outputs, narrowed(VaquumImages, section), {"ratings": RATINGS}, DATASETS)
    if not _is_sample(plan, dataset):
        return None
    settings = narrowed(PhotoSampling, section, threshold=section.segmenter.threshold)
    inputs = {"dataset": dataset_file(dataset.removesuffix(SAMPLE)), "segmenter": model_file(SEGMENTER)}
    return Step("sample_photos", outputs, settings, inputs, DATASETS)


def replies_step(plan: Plan, model: str, dataset: str) -> Step | None:
    known = dataset == VAQUUM or _is_sample(plan, dataset) or plan.has_dataset(dataset)
    if not (known and plan.has_model(model) and plan.kind(model).writes):
        return None
    settings = asking(plan, model)
    work = _COST * size(plan, dataset)
    rule = "ask_quantifiers_served" if plan.kind(model).served else "ask_quantifiers"
    shard = REPLIES_SHARD.format(model=model, dataset=dataset, shard="{shard}")
    n_choices = sum(min(settings.rotations, len(options)) for options in (STATEMENTS, QUANTIFIERS))
    return Step(
        "gather_quantifiers",
        [REPLIES.format(model=model, dataset=dataset)],
        settings,
        {"record": model_file(model), "dataset": dataset_file(dataset)},
        ANSWERS,
        Shards(rule, [shard], plan.n_shards(work)),
        work=work,
        rows=size(plan, dataset),
        requests=len(STATEMENTS) + n_choices + 1,  # The ratings, the choices, and the count
    )


class Quantifiers(Analysis):
    name, target = "quantifiers", "quantifiers"
    tables: ClassVar = {
        f"quantifier_{name}": False
        for name in ("answers", "ceiling", "alignment", "overall", "choices", "agreement", "dependence", "curves",
                     "number_or_area", "true_or_own_count", "counting", "image_dependence")
    }  # fmt: skip
    sections: ClassVar = {
        "How does it use quantifiers?": [
            f"quantifier_{name}"
            for name in ("curves", "alignment_images", "alignment_ratings", "number_or_area", "true_or_own_count")
        ]
    }
    numbers, titles, words, terms = NUMBERS, TITLES, WORDS, TERMS
    steps: ClassVar = {
        RATINGS: ratings_step,
        HUMAN_FIT: human_fit_step,
        MODEL: segmenter_step,
        DATASET: images_step,
        REPLIES: replies_step,
    }
    versions = (ANSWERS,)

    def models(self) -> list[str]:
        section = self.plan.config.quantifiers
        return list(section.models) if section.datasets else []

    def datasets(self) -> list[str]:
        if not self.models():
            return []
        config = self.plan.config
        return sorted(name + SAMPLE if name in config.photos else name for name in config.quantifiers.datasets)

    def ratings(self) -> list[str]:
        """The file of people's ratings, if the study uses it."""
        used = VAQUUM in self.datasets() or self.plan.config.quantifiers.ratings
        return [RATINGS] if used else []

    def downloads(self) -> list[str]:
        files = self.ratings()
        if VAQUUM in self.datasets():
            files.append(dataset_file(VAQUUM))
        if any(name.endswith(SAMPLE) for name in self.datasets()):
            files.append(model_file(SEGMENTER))
        return files

    def inputs(self) -> dict[str, list[str]]:
        models, datasets = sorted(self.models()), self.datasets()
        if not models:
            return {}
        answers = [REPLIES.format(model=model, dataset=dataset) for model in models for dataset in datasets]
        return {"answers": answers, "datasets": dataset_files(datasets), "ratings": self.ratings()}

    def results(self) -> list[str]:
        human_fit = [HUMAN_FIT] if self.ratings() else []
        return human_fit + super().results()

    def figures(self) -> list[str]:
        by_dataset = {
            SCENES: ["curves_scenes", "number_or_area", "true_or_own_count"],
            VAQUUM: ["curves_vaquum", "alignment_images", "alignment_ratings"],
        }
        names = []
        for dataset in self.datasets():
            names += by_dataset.get(dataset, ["curves_photos"])
        return [f"quantifier_{name}" for name in dict.fromkeys(names)]

    def images(self, model: str) -> int:
        if model not in self.models():
            return 0
        return _COST * sum(size(self.plan, dataset) for dataset in self.datasets())

    def check(self) -> None:
        config, section = self.plan.config, self.plan.config.quantifiers
        require_known("quantifiers.models", section.models, config.catalog, "model")
        require_known("quantifiers.datasets", section.datasets, [SCENES, VAQUUM, *config.photos], "dataset")
        for name in section.models:
            if self.plan.kind(name).logged:
                raise InputError(
                    f"quantifiers.models: {name} is a log of answers, which can't be asked. Remove it there."
                )
            if not self.plan.kind(name).writes:
                raise InputError(
                    f"quantifiers.models: {name} is a dual encoder, which writes no text. Remove it there."
                )
        for place, name in self.plan.dataset_entries():
            if name == VAQUUM or name.endswith(SAMPLE):
                raise InputError(f"{place}.{name}: that name is taken by a built-in dataset. Choose another.")
        for key, text in section.prompts:
            check_placeholders(f"quantifiers.prompts.{key}", text, _PLACEHOLDERS.get(key, {"label"}))

    def left_out(self) -> list[tuple[str, str]]:
        kind = self.plan.kind
        cannot_score = "a server can't score a given statement, so only its ratings and choices are used"
        return [
            *((model, kind(model).limitation) for model in self.plan.models if not kind(model).writes),
            *((model, cannot_score) for model in self.models() if not kind(model).scores),
        ]


ANALYSIS = Quantifiers
