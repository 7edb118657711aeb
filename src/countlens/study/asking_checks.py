"""The rules for the entries under `asking`, and for what rests on the built-in ways that they can switch off."""

from countlens.analyses.plan import Plan
from countlens.core.errors import InputError, require_known, suggestion
from countlens.core.prompts import check_placeholders, placeholders
from countlens.datasets.roles import NOT_TESTS, RECOGNITION
from countlens.inference.specs import CLOSED, OPEN, AskingKeys
from countlens.inference.ways import BUILT_IN, SHIPPED, is_on


def check_ways(plan: Plan) -> None:
    tests = [name for name in plan.datasets if name not in NOT_TESTS]
    for name, keys in plan.config.asking.items():
        if name in BUILT_IN:
            _check_switch(name, keys)
        elif keys.enabled:
            _check_entry(name, keys)
            require_known(f"asking.{name}.datasets", keys.datasets or (), tests, "dataset of this study")
    if plan.config.causal.models and not is_on(CLOSED, plan.config.asking):
        raise InputError(
            "asking.closed: patching explains the answers to it. Switch it on, or set `causal.models: []`."
        )
    for model, dataset in plan.evaluated:
        if plan.kind(model).writes and dataset != RECOGNITION:
            _check_system_prompts(plan, model, dataset)
            _check_without_built_in(plan, model, dataset)


def _check_switch(name: str, keys: AskingKeys) -> None:
    can_be_switched = name in (CLOSED, OPEN)
    if not can_be_switched or keys.model_fields_set - {"enabled"}:
        switch = f", or write `{name}: false` to switch it off" if can_be_switched else ""
        raise InputError(
            f"asking.{name}: that is a built-in way of asking, which `prompts` words. Choose another name{switch}."
        )


def _check_entry(name: str, keys: AskingKeys) -> None:
    place = f"asking.{name}"
    check_placeholders(f"{place}.system", keys.system or "", set())
    if keys.prompt is None:
        if name not in SHIPPED:
            known = suggestion(name, [*SHIPPED, CLOSED, OPEN])
            raise InputError(f"{place}: give it a `prompt`, or name a way that countlens brings along. {known}")
        return
    check_placeholders(f"{place}.prompt", keys.prompt, set(), optional={"question", "label", "options"})
    if not placeholders(keys.prompt) & {"question", "label"}:
        raise InputError(f"{place}.prompt: add {{question}} or {{label}}, so that the model learns what to count.")
    if keys.tiles and "options" in placeholders(keys.prompt):
        raise InputError(f"{place}.prompt: remove {{options}}. They are counts of the whole image, and not of a tile.")
    if keys.scale and keys.read != "points":
        raise InputError(f"{place}.scale: that is the scale of the reply's points. Add `read: points`, or remove it.")


def _check_system_prompts(plan: Plan, model: str, dataset: str) -> None:
    """What the catalog tells. A chat template is tried once the model is loaded, before its first answer."""
    entry = plan.entry(model)
    if entry.template is None and entry.library != "molmo":
        return
    for way in plan.further_ways(model, dataset):
        if way.system:
            raise InputError(
                f"asking.{way.name}.system: the prompts of {model} have no place for a system prompt. Move its text "
                "into `prompt`, or leave the model out of this study."
            )


def _check_without_built_in(plan: Plan, model: str, dataset: str) -> None:
    """States are kept only under a built-in way, whose reply begins with the count."""
    if plan.has_built_in_way(dataset):
        return
    if not plan.further_ways(model, dataset):
        why = "photos get a closed question only if they bring options" if plan.is_photos(dataset) else "so is `closed`"
        raise InputError(
            f"asking.open: it is off, and {why}, so no way is sure to ask about {dataset}. Switch it on, add a way "
            f"of asking that has {dataset} among its datasets, or take {dataset} out of the study."
        )
    if plan.kind(model).has_states and plan.keeps_layers(dataset):
        probe_key = f"photos.{dataset}.probe: false" if dataset in plan.config.photos else "probes.datasets: []"
        raise InputError(f"asking.open: the probes of {dataset} need its states. Switch it on, or set `{probe_key}`.")
    if plan.is_white_box(model.partition("+")[0]) and plan.config.repair.methods:
        raise InputError("asking.open: repairs are judged by its answers. Switch it on, or set `repair.methods: []`.")
