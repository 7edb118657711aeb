"""The config: a user's keys over the defaults, checked before any job starts."""

import copy
import math
import re
from collections.abc import Mapping
from functools import reduce
from itertools import product
from operator import getitem
from pathlib import Path
from typing import Any

import jsonschema
import yaml

from countlens.analyses import ANALYSES
from countlens.analyses.plan import Config
from countlens.core.errors import InputError, suggestion
from countlens.study.checks import check_config
from countlens.study.yaml_file import read_yaml

_SCALAR = re.compile(r"\d+(\.\d+)?(e[-+]?\d+)?|true|false")
_LOWER_CASE = ("objects", "shapes", "colors", "types")


def workflow_root() -> Path:
    """The folder with the Snakefile: inside an installed package, or around a checkout's src/."""
    package = Path(__file__).resolve().parents[1]
    return package / "_workflow" if (package / "_workflow").is_dir() else package.parents[1]


def load_config(user: Mapping[str, Any], source: str = "config/config.yaml") -> Config:
    """`source` names the user's file in messages."""
    root = workflow_root()
    defaults = read_yaml(root / "config/config.yaml")
    defaults = merge({"photos": {}, **read_yaml(root / "config/catalog.yaml")}, defaults)
    try:
        config: Config = _tidy(merge(defaults, user))
        _check_schema(config, schema())
        for name in sorted(config["stimuli"], key=lambda name: name != "baseline"):
            _resolve_objects(name, config["stimuli"], (user.get("stimuli") or {}).get(name) or {})
        _inherit(config["stimuli"])
        check_config(config)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    return config


def schema() -> Config:
    """Each analysis adds its own keys, and may use the anchors of the main file."""
    parts = [workflow_root() / "workflow/schemas/config.schema.yaml", *(a.folder() / "schema.yaml" for a in ANALYSES)]
    return dict(yaml.safe_load(b"".join(part.read_bytes() for part in parts if part.is_file())))


def merge(base: Config, over: Mapping[str, Any]) -> Config:
    merged = copy.deepcopy(base)
    for key, value in over.items():
        if isinstance(merged.get(key), dict) and (value is None or isinstance(value, Mapping)):
            merged[key] = merge(merged[key], value or {})
        else:
            merged[key] = copy.deepcopy(value)
    return merged


def _tidy(value: Any, place: str = "") -> Any:
    """Accept what people type: "Red" for red, and 3.0 for 3."""
    if isinstance(value, dict):
        return {str(k): _tidy(v, f"{place}.{k}") for k, v in value.items()}
    if isinstance(value, list):
        return [_tidy(item, place) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        raise InputError(f"{place[1:]}: {value} is no number. Write one in digits.")
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return (
        " ".join(value.lower().split()) if isinstance(value, str) and place.rpartition(".")[2] in _LOWER_CASE else value
    )


def _check_schema(config: Config, schema: Config) -> None:
    validator = jsonschema.Draft202012Validator(schema)
    # YAML reads 1e-3 as text, and Snakemake's --config does so with every nested value.
    for typed in list(validator.iter_errors(config)):
        text = typed.instance
        if typed.validator == "type" and isinstance(text, str) and _SCALAR.fullmatch(text.lower()):
            *parents, key = typed.absolute_path
            reduce(getitem, parents, config)[key] = _tidy(
                yaml.safe_load(text) if text.isalpha() else float(text), f".{typed.json_path[2:]}"
            )
    errors = validator.iter_errors(config)
    if (error := min(errors, key=lambda e: e.validator != "additionalProperties", default=None)) is None:
        return
    place = ".".join(str(part) for part in error.absolute_path if isinstance(part, str))
    rule: Any = error.schema
    if error.validator == "additionalProperties":
        known = list(rule["properties"])
        unknown = next(key for key in error.instance if key not in known)
        hint = " An option of the chat template goes under `template_options`." * place.startswith("catalog.")
        raise InputError(f"unknown key '{f'{place}.' if place else ''}{unknown}'. {suggestion(unknown, known)}{hint}")
    raise InputError(f"{place}: {error.message}. {rule.get('description', '')}".strip())


def _resolve_objects(name: str, stimuli: Config, own: Mapping[str, Any]) -> None:
    """Turn `shapes` and `colors` into `objects`. Whichever form the user wrote wins over the defaults' form."""
    if "objects" in own and own.keys() & {"shapes", "colors"}:
        raise InputError(f"stimuli.{name}: give either `objects`, or `shapes` and `colors`, not both.")
    settings = stimuli[name]
    shapes, colors = settings.pop("shapes", None), settings.pop("colors", None)
    if "objects" not in own and (shapes or colors):
        defaults = settings.get("objects") or stimuli["baseline"].get("objects", ["red circle"])
        default_colors, default_shapes = zip(*map(str.split, defaults), strict=True)
        pairs = product(shapes or dict.fromkeys(default_shapes), colors or dict.fromkeys(default_colors))
        settings["objects"] = [f"{color} {shape}" for shape, color in pairs]


def _inherit(stimuli: Config) -> None:
    """What a dataset leaves out is as in the baseline, so that the two stay comparable."""
    baseline = stimuli["baseline"]
    for settings in stimuli.values():
        for key in ("objects", "counts", "chains", "grid", "image_size", "object_size", "seed"):
            settings.setdefault(key, baseline[key])
        settings["counts"] = sorted(settings["counts"])
    stimuli["training"]["baseline_seed"] = baseline["seed"]
    stimuli["distractors"]["options"] = sorted({*baseline["counts"], *stimuli["distractors"]["counts"]})
