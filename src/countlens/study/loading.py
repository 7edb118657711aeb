"""From a user's keys to a checked `Config`: merged over the defaults, and parsed once before any job starts."""

import copy
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from countlens.analyses.config import Config
from countlens.core.errors import InputError, suggestion
from countlens.datasets.roles import BASELINE, DISTRACTORS
from countlens.datasets.scenes.stimuli import completed
from countlens.study.checks import check_config
from countlens.study.messages import explain
from countlens.study.training_runs import with_checkpoints
from countlens.study.yaml_file import Keys, read_yaml


def workflow_root() -> Path:
    """The folder with the Snakefile: inside an installed package, or around a checkout's src/."""
    package = Path(__file__).resolve().parents[1]
    installed = package / "_workflow"
    return installed if installed.is_dir() else package.parents[1]


@cache
def default_keys() -> Keys:
    """The catalog, and the quick study."""
    folder = workflow_root() / "config"
    return merge(read_yaml(folder / "catalog.yaml"), read_yaml(folder / "config.yaml"))


def load_config(user: Mapping[str, Any], source: str = "config/config.yaml") -> Config:
    """`source` names the user's file in messages."""
    try:
        config = _parse(_over_defaults(user))
        _check_own_scenes(config, user)
        config = config.model_copy(update={"stimuli": completed(config.stimuli)})
        config = with_checkpoints(config)
        check_config(config)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    return config


def parse_config(user: Mapping[str, Any], source: str) -> Config:
    """The config with each value checked, but not whether its keys go together or its folders are there."""
    try:
        return _parse(_over_defaults(user))
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


def merge(base: Keys, over: Mapping[str, Any]) -> Keys:
    """A map adds to the map that it meets, and any other value takes the place of the old one."""
    merged = copy.deepcopy(base)
    for key, value in over.items():
        name = str(key)  # YAML reads a name of digits as a number.
        if isinstance(value, Mapping):
            merged[name] = merge(merged[name] if isinstance(merged.get(name), dict) else {}, value)
        elif value is not None or not isinstance(merged.get(name), dict):
            merged[name] = copy.deepcopy(value)
    return merged


def _over_defaults(user: Mapping[str, Any]) -> Keys:
    """A length of answers that the user sets holds for served models too, unless the user also says otherwise."""
    defaults, inference = default_keys(), user.get("inference")
    if isinstance(inference, Mapping) and "max_new_tokens" in inference:
        defaults = merge(defaults, {"inference": {"long_served_answers": False}})
    return merge(_without_namesakes(defaults, user), user)


def _without_namesakes(defaults: Keys, user: Mapping[str, Any]) -> Keys:
    """A user's own dataset keeps its name when the catalog gains a benchmark of that name."""
    sections = [user[section] for section in ("photos", "stimuli") if isinstance(user.get(section), Mapping)]
    taken = {str(name) for section in sections for name in section} - {"bpc", "countbenchqa"}
    return defaults | {"benchmarks": {name: keys for name, keys in defaults["benchmarks"].items() if name not in taken}}


def _parse(keys: Keys) -> Config:
    try:
        return Config.model_validate(keys)
    except ValidationError as error:
        raise InputError(explain(error, Config.model_json_schema())) from None


def _require_no_pairing(config: Config) -> None:
    """Patching and the distractors are paired with the baseline by its chains."""
    if config.causal.models or DISTRACTORS in config.datasets:
        raise InputError(
            "stimuli.baseline.kind: independent scenes have no chains, by which `causal` and `distractors` pair their "
            "scenes. Leave `kind` out, or those two."
        )


def _check_own_scenes(config: Config, user: Mapping[str, Any]) -> None:
    """Any name can stand under `stimuli`, so a misspelt one must show in another way: nothing would use it."""
    built_in = default_keys()["stimuli"]
    for key, written in (user.get("stimuli") or {}).items():
        name = str(key)
        kind = config.stimuli[name].kind
        if written and "objects" in written and written.keys() & {"shapes", "colors"}:
            raise InputError(f"stimuli.{name}: give either `objects`, or `shapes` and `colors`, not both.")
        if name in built_in:
            if (name, kind) == (BASELINE, "independent"):
                _require_no_pairing(config)
            elif kind != built_in[name]["kind"]:
                raise InputError(f"stimuli.{name}.kind can't be changed. For another kind, add a set of another name.")
        elif name not in config.datasets:
            raise InputError(
                f"unknown key 'stimuli.{name}'. {suggestion(name, built_in)} "
                "If it is a set of your own, list it under `datasets` too."
            )
        elif kind in ("training", "recognition"):
            raise InputError(f"stimuli.{name}.kind: only stimuli.{kind} can be of that kind. Change that set instead.")
