"""Completes the catalog: an entry inherits from its `base`, and a pattern becomes an entry for each checkpoint."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from countlens.analyses.config import Config
from countlens.analyses.paths import model_file
from countlens.core.errors import InputError, require_known
from countlens.core.files import read_json
from countlens.models.specs import CatalogEntry, checkpoint_name
from countlens.models.training_runs import find_checkpoints

_MOST_CHECKPOINTS = 100


def with_checkpoints(config: Config) -> Config:
    """Wherever the config lists a training run among models, its checkpoints take its place."""
    catalog = {name: _with_base(name, config.catalog) for name in config.catalog}
    listed = {*config.models, *config.causal.models, *config.quantifiers.models}
    runs_of_listed_steps = {name.rpartition("-")[0] for name in listed if name not in catalog}
    members: dict[str, list[str]] = {}
    for run, entry in list(catalog.items()):
        if entry.is_pattern and run in listed | runs_of_listed_steps:
            members[run] = _add_checkpoints(run, catalog)

    def expanded(names: Iterable[str]) -> tuple[str, ...]:
        models = []
        for name in names:
            models += members.get(name, [name])
        return tuple(dict.fromkeys(models))

    asked_about = dict(config.asked_about)
    for run in members.keys() & asked_about.keys():
        asked_about = dict.fromkeys(members[run], asked_about[run]) | asked_about
    changes = {
        "catalog": catalog,
        "models": expanded(config.models),
        "asked_about": asked_about,
        "causal": config.causal.model_copy(update={"models": expanded(config.causal.models)}),
        "quantifiers": config.quantifiers.model_copy(update={"models": expanded(config.quantifiers.models)}),
    }
    return config.model_copy(update=changes)


def with_steps_of(study_json: Mapping[str, Any], user: Mapping[str, Any]) -> dict[str, Any]:
    """The user's keys with the steps that the driver found. A job on a cluster must not see later checkpoints."""
    catalog = dict(user.get("catalog") or {})
    for name, entry in catalog.items():
        found = study_json.get("catalog", {}).get(str(name), {})
        if found.get("steps"):
            catalog[name] = {**entry, "steps": found["steps"], "passed_over": found.get("passed_over", {})}
    return {**user, "catalog": catalog}


def _with_base(name: str, catalog: Mapping[str, CatalogEntry]) -> CatalogEntry:
    entry = catalog[name]
    entry.check(name)
    if entry.base is None:
        return entry
    place = f"catalog.{name}.base"
    require_known(place, [entry.base], catalog, "model")
    base = catalog[entry.base]
    base.check(entry.base)
    if base.base or base.is_pattern or not base.model_kind.is_local:
        raise InputError(f"{place}: {entry.base} can't be a base. Name one local model that has no `base` itself.")
    return entry.inheriting(base)


def _add_checkpoints(run: str, catalog: dict[str, CatalogEntry]) -> list[str]:
    """Returns their names. The run's own entry learns which steps were found."""
    entry = catalog[run]
    complete, passed_over = find_checkpoints(entry.checkpoint)
    folders = complete
    if entry.steps:
        folders = {step: complete.get(step) or _deleted_folder(run, step, passed_over) for step in sorted(entry.steps)}
        passed_over = entry.passed_over
    if not folders:
        reasons = "".join(f" {folder} is passed over, since {reason}." for folder, reason in passed_over.items())
        raise InputError(
            f"catalog.{run}.checkpoint: no complete checkpoint matches {entry.checkpoint}, where * stands for the "
            f"step.{reasons:.600} Relative paths start at {Path.cwd()}."
        )
    if len(folders) > _MOST_CHECKPOINTS:
        raise InputError(
            f"catalog.{run}: {len(folders)} checkpoints are over the limit of {_MOST_CHECKPOINTS}. Choose with `steps`."
        )

    catalog[run] = entry.model_copy(update={"steps": tuple(folders), "passed_over": passed_over})
    own_keys = entry.model_dump(exclude_unset=True, exclude={"steps", "passed_over", "published"})
    names = []
    for step, folder in folders.items():
        name = checkpoint_name(run, step)
        if name in catalog:
            raise InputError(f"catalog.{name}: that is also the name of step {step} of {run}. Rename one of the two.")
        keys = own_keys | {"checkpoint": folder}
        if display_name := keys.get("display_name"):
            keys["display_name"] = f"{display_name}, step {step}"
        catalog[name] = CatalogEntry.model_validate(keys)
        names.append(name)
    return names


def _deleted_folder(run: str, step: int, passed_over: Mapping[str, str]) -> str:
    """A trainer may keep only its last checkpoints. The study still has the results of those that it has met."""
    folder = read_json(Path(model_file(checkpoint_name(run, step)))).get("checkpoint")
    if folder is None or Path(folder).exists():
        reasons = "".join(f" {folder} is passed over, since {reason}." for folder, reason in passed_over.items())
        raise InputError(f"catalog.{run}.steps: there is no complete checkpoint of step {step}.{reasons:.600}")
    return str(folder)
