"""The ways of asking that countlens brings along, and those that a config adds under `asking`."""

from collections.abc import Callable, Mapping, Sequence

from countlens.core.prompts import fill
from countlens.inference.pointing import GENERAL_PROMPT, GENERAL_SCALE, pointing_family
from countlens.inference.specs import CLOSED, OPEN, REWORDED, AskingKeys, Factor, PromptParts, WayOfAsking

STEP_BY_STEP, POINT_THEN_COUNT, TILES = "step-by-step", "point-then-count", "tiles"

SHIPPED = (STEP_BY_STEP, POINT_THEN_COUNT, TILES)
"""The ways that an entry under `asking` switches on by its name, unless the entry has a prompt of its own."""

_STEPS_PROMPT = '{question} Think step by step, and end with "Answer:" and the number.'
_STEPS_TOKENS = 512
_POINTS_TOKENS = 1024


def _closed(prompts: PromptParts) -> WayOfAsking:
    parts = (prompts.instruction, "{question}", prompts.choices)
    return WayOfAsking(name=CLOSED, prompt=parts, question=prompts.count, needs_options=True)


def _open(prompts: PromptParts) -> WayOfAsking:
    return WayOfAsking(name=OPEN, prompt=(prompts.instruction, "{question}"), question=prompts.count)


def _reworded(prompts: PromptParts) -> WayOfAsking:
    return WayOfAsking(name=REWORDED, prompt=(prompts.reworded or "",))


def _shape(prompts: PromptParts) -> WayOfAsking:
    parts = (prompts.instruction, "{question}", prompts.choices)
    return WayOfAsking(name="shape", factor="shape", prompt=parts, question=prompts.shape)


def _color(prompts: PromptParts) -> WayOfAsking:
    parts = (prompts.instruction, "{question}", prompts.choices)
    return WayOfAsking(name="color", factor="color", prompt=parts, question=prompts.color)


BUILT_IN: dict[str, Callable[[PromptParts], WayOfAsking]] = {
    CLOSED: _closed,
    OPEN: _open,
    REWORDED: _reworded,
    "shape": _shape,
    "color": _color,
}


def built_in_way(name: str, prompts: PromptParts, max_new_tokens: int) -> WayOfAsking:
    return BUILT_IN[name](prompts).model_copy(update={"max_new_tokens": max_new_tokens})


def is_on(name: str, asking: Mapping[str, AskingKeys]) -> bool:
    """Whether the config leaves a built-in way switched on."""
    return name not in asking or asking[name].enabled


def switched_on(usual: Sequence[str], asking: Mapping[str, AskingKeys]) -> list[str]:
    """Those of a dataset's `usual` built-in ways that are on. The open question stands in for the closed one."""
    names = [name for name in usual if is_on(name, asking)]
    if not names and is_on(OPEN, asking):
        return [OPEN]
    return names


def added_entries(asking: Mapping[str, AskingKeys]) -> dict[str, AskingKeys]:
    """The entries under `asking` that add a way, in the order of their names."""
    return {name: keys for name, keys in sorted(asking.items()) if keys.enabled and name not in BUILT_IN}


def has_gaps(options: Sequence[int]) -> bool:
    """Whether a list such as 5, 20, 50 leaves out counts between its ends, so that a rough guess is enough."""
    return max(options) - min(options) >= len(set(options))


def own_way(
    name: str, keys: AskingKeys, prompts: PromptParts, max_new_tokens: int, checkpoint: str = ""
) -> WayOfAsking:
    """The way of an entry under `asking`. `max_new_tokens` and `checkpoint` are the model's."""
    if keys.prompt is not None:
        way = _with_prompt(name, keys.prompt, prompts, max_new_tokens)
    elif name == STEP_BY_STEP:
        way = _with_prompt(name, _STEPS_PROMPT, prompts, max(max_new_tokens, _STEPS_TOKENS))
    elif name == POINT_THEN_COUNT:
        way = _point_then_count(prompts, max(max_new_tokens, _POINTS_TOKENS), checkpoint)
    else:
        way = built_in_way(OPEN, prompts, max_new_tokens).model_copy(update={"name": name, "tiles": True})
    overrides = keys.model_dump(include={"system", "max_new_tokens", "read", "scale", "tiles"}, exclude_none=True)
    return way.model_copy(update=overrides)


def _with_prompt(name: str, prompt: str, prompts: PromptParts, max_new_tokens: int) -> WayOfAsking:
    question = prompts.count if "{question}" in prompt else ""
    return WayOfAsking(name=name, prompt=(prompt,), question=question, max_new_tokens=max_new_tokens)


def _point_then_count(prompts: PromptParts, max_new_tokens: int, checkpoint: str) -> WayOfAsking:
    family = pointing_family(checkpoint)
    own_prompt = family.prompt if family else None
    prompt = own_prompt or GENERAL_PROMPT
    changes = {
        "own_question_prompt": _for_own_question(prompt),
        "read": "points",
        "scale": None if own_prompt else float(GENERAL_SCALE),
    }
    return _with_prompt(POINT_THEN_COUNT, prompt, prompts, max_new_tokens).model_copy(update=changes)


def _for_own_question(prompt: str) -> str:
    """A photo's own question may ask for less than its label says, as "How many apples are rotten?" does."""
    if "{question}" in prompt:
        return fill(prompt, label="objects in question")
    return fill(prompt, label="what this question counts: {question}")


def caption_way(factor: Factor, prompts: PromptParts) -> WayOfAsking:
    """A dual encoder always chooses among options, so its question about the count is a closed one."""
    name = CLOSED if factor == "count" else factor
    return WayOfAsking(name=name, factor=factor, caption=getattr(prompts.captions, factor))
