"""The rules of a config that a schema can't state."""

import difflib
import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

from countlens.core.errors import InputError
from countlens.datasets.scenes.layouts import scattered_layouts
from countlens.datasets.scenes.objects import COLORS, SHAPES, SIZES

BUILT_IN_PHOTOS = ("bpc", "countbenchqa")
SCENES = ("baseline", "training", "distractors", "clustered", "scattered", "recognition", "varied-size")

MAX_SCENES = 1_000_000
_SMALLEST_TILE = 4


def scene_count(name: str, settings: Mapping[str, Any]) -> int:
    n = len(settings["objects"]) * len(settings["counts"]) * settings["chains"]
    if name == "distractors":
        n *= len(settings["types"]) * len(settings["numbers"]) * settings["placements"]
    return int(n)


def scenes_in_use(config: Mapping[str, Any]) -> list[str]:
    used = [*config["datasets"], "side-effects", *config["quantifiers"]["datasets"]]
    return [name for name in used if name in config["stimuli"]]


def check_config(config: Mapping[str, Any]) -> None:
    catalog, photos, quantifiers = config["catalog"], config["photos"], config["quantifiers"]
    for name in photos:
        if name in (*config["stimuli"], *BUILT_IN_PHOTOS, "vaquum") or name.endswith("-sample"):
            raise InputError(f"photos.{name}: that name is taken by a built-in dataset. Choose another.")
    known = [*SCENES, *BUILT_IN_PHOTOS, *photos]
    _require_known("models", config["models"], catalog, "model")
    _require_known("quantifiers.models", quantifiers["models"], catalog, "model")
    _require_known("datasets", config["datasets"], known, "dataset")
    _require_known("probes.datasets", config["probes"]["datasets"], [n for n in known if n != "recognition"], "dataset")
    _require_known("quantifiers.datasets", quantifiers["datasets"], ["quantifier-scenes", "vaquum", *photos], "dataset")
    for name in quantifiers["models"]:
        if catalog[name].get("kind") == "dual-encoder":
            raise InputError(f"quantifiers.models: {name} is a dual encoder, which writes no text. Remove it there.")
    for name, entry in catalog.items():
        if entry.get("library") == "open_clip" and entry.get("kind") != "dual-encoder":
            raise InputError(f"catalog.{name}: an open_clip model needs `kind: dual-encoder`.")
    for name, entry in photos.items():
        if not Path(entry["path"]).expanduser().is_dir():
            raise InputError(
                f"photos.{name}.path: there is no folder {entry['path']}. Relative paths start at {Path.cwd()}."
            )
    _check_placeholders(config)
    for name in scenes_in_use(config):
        try:
            _check_scenes(name, config["stimuli"][name])
        except InputError as error:
            raise InputError(f"stimuli.{name}: {error}") from None
    stimuli = config["stimuli"]
    for name in scenes_in_use(config) if "training" in config["datasets"] else []:
        shared = set(stimuli["training"]["objects"]) & set(stimuli[name]["objects"])
        if shared and name not in ("training", "recognition", "quantifier-scenes"):
            raise InputError(
                f"stimuli.training and stimuli.{name} both have the {min(shared)}, so the repair would be tested on "
                "what it was trained on. Remove it from one of them."
            )


def _require_known(place: str, names: Iterable[str], known: Collection[str], what: str) -> None:
    for name in names:
        if name not in known:
            close = difflib.get_close_matches(name.lower(), list(known), 1)
            hint = f"Did you mean '{close[0]}'?" if close else f"Use one of: {', '.join(known)}."
            define = " A new model is defined under `catalog:`." if what == "model" else ""
            raise InputError(f"{place + ': ' if place else ''}unknown {what} '{name}'. {hint}{define}")


def _check_placeholders(config: Mapping[str, Any]) -> None:
    """A misspelt placeholder would reach the model as it stands."""
    prompts = config["prompts"]
    allowed = {"count": {"label"}, "choices": {"options"}, "statement": {"objects"}, "describe": {"label"}}
    allowed |= {"rating": {"label", "statement"}, "choice": {"label", "options"}}
    cases = [(f"prompts.{key}", text, allowed.get(key, set())) for key, text in prompts.items() if key != "captions"]
    cases += [(f"prompts.captions.{key}", text, {"option", "label"}) for key, text in prompts["captions"].items()]
    cases += [
        (f"quantifiers.prompts.{key}", text, allowed[key]) for key, text in config["quantifiers"]["prompts"].items()
    ]
    for place, text, names in cases:
        found = set(re.findall(r"\{(\w+)\}", text))
        if unknown := found - names:
            options = ", ".join(f"{{{name}}}" for name in sorted(names)) or "none"
            raise InputError(f"{place}: unknown placeholder {{{min(unknown)}}}. This prompt can have: {options}.")
        if missing := names - found - {"label"}:
            raise InputError(f"{place}: add the placeholder {{{min(missing)}}}.")


def _check_scenes(name: str, settings: Mapping[str, Any]) -> None:
    for text in [*settings["objects"], *settings.get("types", [])]:
        *size, color, shape = text.split()
        _require_known("", size, SIZES, "size")
        _require_known("", [color], COLORS, "colour")
        _require_known("", [shape], SHAPES, "shape")
    grid, most = settings["grid"], max(settings["counts"])
    if name == "distractors":
        most = max(settings["options"]) + max(settings["numbers"])
        if same := {kind.split(" ", 1)[1] for kind in settings["types"]} & set(settings["objects"]):
            raise InputError(f"a {min(same)} is both target and distractor, so the count is ambiguous. Change one.")
    if most > grid**2:
        raise InputError(
            f"{most} objects don't fit in the {grid**2} cells of the grid. Raise `grid` or lower `counts`."
        )
    arranged = name in ("clustered", "scattered")
    available = (grid - 2) ** 2 if arranged else grid**2
    if settings["chains"] > available and name != "quantifier-scenes":
        raise InputError(f"a {grid} x {grid} grid has {available} chains, not {settings['chains']}. Lower `chains`.")
    if arranged and (min(settings["counts"]) < 1 or (name == "clustered" and most > 9)):
        raise InputError("counts start at 1, and a cluster holds at most 9 objects. Change `counts`.")
    if name == "scattered":
        scattered_layouts(grid, most, settings["seed"])
    if name == "training" and settings["chains"] < 2:
        raise InputError("one chain is held out for validation, so `chains` must be at least 2.")
    if name == "recognition" and settings["counts"] != [1]:
        raise InputError("its questions are about one object. Set `counts: [1]`.")
    size = settings["object_size"]
    if (min(size) if isinstance(size, list) else size) * (settings["image_size"] // grid) < _SMALLEST_TILE:
        raise InputError(f"objects would be under {_SMALLEST_TILE} pixels wide. Raise `image_size` or `object_size`.")
    if (n := scene_count(name, settings)) > MAX_SCENES:
        raise InputError(
            f"that makes {n:,} images, and the limit is {MAX_SCENES:,}. Use fewer objects, counts or chains."
        )
