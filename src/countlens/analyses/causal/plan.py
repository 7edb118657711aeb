"""Which models are patched and steered, and in how many jobs."""

from typing import ClassVar

from countlens.analyses.analysis import Analysis
from countlens.analyses.causal.specs import Interventions
from countlens.analyses.causal.terms import NUMBERS, TERMS, TITLES, WORDS
from countlens.analyses.config import narrowed
from countlens.analyses.paths import answers_file, dataset_file, model_file, probe_parts, states_file
from countlens.analyses.plan import Plan
from countlens.core.errors import InputError, require_known
from countlens.core.steps import Shards, Step, Version
from countlens.datasets.roles import BASELINE
from countlens.inference.specs import CLOSED
from countlens.inference.ways import built_in_way
from countlens.models.families import rereads_prompt

INTERVENTIONS = Version(1)

LOGITS = "results/causal/{model}/interventions.parquet"
LOGITS_SHARD = "results/shards/causal/{model}/{shard}.parquet"

_FEWEST_IMAGES_IN_A_PAIR = 25  # As measured with SmolVLM
_SMALL_BILLIONS = 1
_SMALL_DECODER_SHARE = 0.1  # Of an image's time in a small model, where the vision encoder takes the rest


def settings(plan: Plan, model: str) -> Interventions:
    """Only logits are read, so the limit on an answer's length plays no part."""
    way = built_in_way(CLOSED, plan.config.prompts, max_new_tokens=0)
    return narrowed(Interventions, plan.config.causal, dtype=plan.precision(model).dtype, way=way)


def n_pairs(plan: Plan) -> int:
    """A pair is two neighbours in a chain, whose counts have one digit."""
    baseline = plan.scenes(BASELINE)
    in_a_chain = sum(count <= 9 for count in baseline.counts) - 1
    return min(plan.config.causal.pairs, in_a_chain * baseline.chains * len(baseline.objects))


def images_in_a_pair(plan: Plan, model: str) -> int:
    """A pair takes about as long as counting so many images, if the model is wrong on one of its two scenes.

    A patch in the decoder runs the layers above it, and so half of them on average. In most families only a patch of
    the image's tokens runs many tokens again. In the others every patch and every push runs the whole prompt.
    """
    section, entry = plan.config.causal, plan.entry(model)
    whole_passes = 3 + 2 * 2 * section.vision_layers  # Three scenes, and two sites of the encoder in two directions
    patches_at_a_site = 4 * section.layers  # In two directions, with and without equal area
    long_runs = patches_at_a_site
    if rereads_prompt(entry.checkpoint):
        pushes = (section.layers - 2) * len(section.strengths) * (2 + section.random_directions)
        long_runs = 3 * patches_at_a_site + pushes
    decoder_share = _SMALL_DECODER_SHARE if entry.billions <= _SMALL_BILLIONS else 1
    return max(int(whole_passes + decoder_share * long_runs / 2), _FEWEST_IMAGES_IN_A_PAIR)


def work(plan: Plan, model: str) -> int:
    return images_in_a_pair(plan, model) * n_pairs(plan)


def interventions_step(plan: Plan, model: str) -> Step | None:
    if not (plan.has_model(model) and plan.is_white_box(model)):
        return None
    inputs = {"record": model_file(model), "dataset": dataset_file(BASELINE), "states": states_file(model, BASELINE)}
    images = work(plan, model)
    n_shards = min(plan.n_shards(images), n_pairs(plan))
    shards = Shards("intervene", [LOGITS_SHARD.format(model=model, shard="{shard}")], n_shards)
    outputs = [LOGITS.format(model=model)]
    return Step("gather_interventions", outputs, settings(plan, model), inputs, INTERVENTIONS, shards, work=images)


class Causal(Analysis):
    name, target = "causal", "causal"
    tables = dict.fromkeys(["causal", "causal_verdict", "causal_errors", "causal_steering", "causal_places"], False)
    sections: ClassVar = {"Which layers does the answer depend on?": ["causal"]}
    numbers, titles, words, terms = NUMBERS, TITLES, WORDS, TERMS
    steps: ClassVar = {LOGITS: interventions_step}
    versions = (INTERVENTIONS,)

    def models(self) -> list[str]:
        return list(self.plan.config.causal.models)

    def inputs(self) -> dict[str, list[str]]:
        models = sorted(self.models())
        if not models:
            return {}
        return {
            "interventions": [LOGITS.format(model=model) for model in models],
            "answers": [answers_file(model, BASELINE) for model in models],
            "probes": [probe_parts(model, BASELINE) for model in models],
            "places": [path for model in models for path in self.plan.places(model)],
            "datasets": [dataset_file(BASELINE)],
        }

    def needs(self) -> dict[str, object]:
        return {"causal_places": any(map(self.plan.places, self.models()))}

    def figures(self) -> list[str]:
        return [f"causal/{model}" for model in self.models()]

    def images(self, model: str) -> int:
        return work(self.plan, model) if model in self.models() else 0

    def check(self) -> None:
        plan = self.plan
        if not self.models():
            return
        require_known("causal.models", self.models(), [*plan.config.catalog, *plan.repaired], "model")
        for model in self.models():
            kind = plan.kind(model)
            if not kind.white_box:
                why = "a dual encoder has no decoder and no answer position" if kind.matches else kind.limitation
                raise InputError(f"causal.models: {model} can't be patched, since {why}. Take it off the list.")
        if BASELINE not in plan.datasets or not plan.keeps_layers(BASELINE):
            raise InputError("causal.models: this needs `baseline` in both `datasets` and `probes.datasets`. Add it.")
        if "layout" not in plan.config.probes.splits:
            raise InputError("causal.models: the verdict needs `layout` in `probes.splits`. Add it.")
        if n_pairs(plan) < 1 or plan.scenes(BASELINE).chains < 2:
            raise InputError("causal.models: `stimuli.baseline` needs two chains, and two counts of one digit.")


ANALYSIS = Causal
