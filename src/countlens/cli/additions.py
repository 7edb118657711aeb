"""Adding one model and one set of photos to a study's config, so that no other model meets other photos by it.

The working directory is the study's folder, since the relative paths of a config start there.
"""

from dataclasses import dataclass
from pathlib import Path

from countlens.analyses.paths import dataset_file
from countlens.analyses.plan import Plan
from countlens.analyses.quantifiers.specs import SAMPLE, VAQUUM
from countlens.analyses.repair.methods import MODEL_REPAIRS
from countlens.cli.naming import LOCAL_TOKENS, NamedModel, free_name
from countlens.cli.target import NamedBenchmark, OwnPhotos, Target
from countlens.core.errors import InputError, require_known
from countlens.core.stamps import read_stamp
from countlens.datasets.file import DatasetStamp
from countlens.datasets.photos.checked import check_photos
from countlens.datasets.specs import PhotoFolder
from countlens.study.loading import merge, parse_config
from countlens.study.yaml_file import Keys


@dataclass(frozen=True)
class Addition:
    keys: Keys  # The whole config
    model: str  # The names that the model and the photos have in it
    dataset: str


def empty_study(name: str) -> Keys:
    return {
        "study": free_name(name, ()),
        "models": [],
        "photos": {},
        "datasets": [],
        "inference": {"max_new_tokens": LOCAL_TOKENS, "long_served_answers": True},
        "repair": {"methods": []},
        "quantifiers": {"models": []},
    }


def study_plan(keys: Keys, source: str) -> Plan:
    """The plan of a config whose folders need not be there. A config that lists no models has none."""
    config = parse_config({"models": []} | keys, source)
    require_known(f"{source}: models", config.models, config.catalog, "model")
    return Plan(config)


def is_same_folder(one: Path, other: Path) -> bool:
    return one.is_dir() and one.samefile(other)


def add_to_study(
    keys: Keys, named: NamedModel, target: Target, limit: int | None, split: str | None, source: str
) -> Addition:
    """`source` names the config's file in messages. The target's `columns` take the place of those that it had."""
    before = study_plan(keys, source)
    if isinstance(target, NamedBenchmark):
        keys, dataset = _with_benchmark(keys, target, limit, split, source)
    else:
        keys = _follow_move(keys, before, target)
        keys, dataset = _with_photos(keys, study_plan(keys, source), target, limit, named.name)
        if target.columns:
            entry = keys["photos"][dataset] | {"columns": target.columns}
            keys = keys | {"photos": keys["photos"] | {dataset: entry}}
    keys = merge(keys, named.as_keys())
    if (named.name, dataset) in before.evaluated:
        return Addition(keys, named.name, dataset)

    asked_about = {model: before.shown_to(model) for model in before.named}
    asked_about.setdefault(named.name, []).append(dataset)
    keys = merge(keys, {"models": list(asked_about)})
    return Addition(_with_lists(keys, asked_about, source), named.name, dataset)


def _with_lists(keys: Keys, asked_about: dict[str, list[str]], source: str) -> Keys:
    """A local model that gets all photos needs no list. A served one always has one, so later photos stay here."""
    plan = study_plan(keys, source)
    all_photos = set(filter(plan.is_photos, plan.datasets))
    lists = dict(plan.config.asked_about)
    for model, datasets in asked_about.items():
        if plan.kind(model).served:
            lists[model] = tuple(datasets)
        elif all_photos <= set(datasets):
            lists.pop(model, None)
        else:
            lists[model] = tuple(filter(plan.is_photos, datasets))
    others = {name: value for name, value in keys.items() if name != "asked_about"}
    if not lists:
        return others
    return others | {"asked_about": {model: list(datasets) for model, datasets in lists.items()}}


def _with_benchmark(
    keys: Keys, target: NamedBenchmark, limit: int | None, split: str | None, source: str
) -> tuple[Keys, str]:
    """The config with the benchmark among its datasets, and its name there.

    Another split and each limit get an entry of their own, so that they leave the whole split's results alone.
    """
    name = target.name
    if name not in study_plan(keys, source).config.benchmarks:
        raise InputError(f"{source} has photos of its own called {name}. Give another folder for the study with -d.")
    changes = {key: value for key, value in (("source", target.source), ("columns", target.columns)) if value}
    if changes:
        keys = merge(keys, {"benchmarks": {name: changes}})
    plan = study_plan(keys, source)
    benchmark = plan.benchmark(name)

    variant: Keys = {}
    if split and split != benchmark.split:
        if split not in benchmark.split_sizes:
            splits = " or ".join(benchmark.split_sizes or [benchmark.split])
            raise InputError(f"--split: {name} can be scored only on its {splits} split.")
        variant |= {"split": split, "size": None}
        name += f"-{split}-split"
    if limit:
        variant |= {"sample": limit, "trains": False}
        name += f"-limit-{limit}"
    if variant:
        entry = benchmark.model_dump(mode="json", exclude_defaults=True) | variant
        keys = keys | {"benchmarks": (keys.get("benchmarks") or {}) | {name: entry}}
    return keys | {"datasets": list(dict.fromkeys([*plan.config.datasets, name]))}, name


def _follow_move(keys: Keys, plan: Plan, photos: OwnPhotos) -> Keys:
    """An entry whose folder is gone gets the new path, if that gives the very dataset that the study has stored."""
    moved = {"path": photos.location}
    for name, entry in plan.config.photos.items():
        if not entry.is_there and _is_stored_as(name, entry.model_copy(update=moved)):
            keys = merge(keys, {"photos": {name: moved}})
    return keys


def _is_stored_as(name: str, entry: PhotoFolder) -> bool:
    stored = Path(dataset_file(name))
    try:
        return stored.is_file() and check_photos(name, entry).content == read_stamp(stored, DatasetStamp).content
    except InputError:
        return False


def _with_photos(keys: Keys, plan: Plan, photos: OwnPhotos, limit: int | None, model: str) -> tuple[Keys, str]:
    """The config with an entry for these photos and this limit, and the entry's name.

    Each limit has an entry of its own, so that it leaves the results of other commands alone. Only a smaller sample
    that no other model was asked about makes way.
    """
    here = {name: entry for name, entry in plan.config.photos.items() if photos.is_at(entry)}
    entries = {name: entry for name, entry in here.items() if entry.table == photos.table}
    if not entries:
        name = _free_dataset_name(photos.name, plan)
        return _with_entry(keys, name, photos.as_keys() | {"probe": False}, limit), name

    for name, entry in entries.items():
        has_this_limit = entry.sample == limit if limit else not entry.from_limit
        if has_this_limit:
            return keys, name

    first, entry = next(iter(entries.items()))
    is_smaller = entry.from_limit and (limit is None or (entry.sample or limit) < limit)
    has_other_models = any(plan.shows(other, first) for other in plan.named if other != model)
    if is_smaller and not has_other_models:
        name = first
    else:
        name = _free_dataset_name(f"{first}-limit-{limit}" if limit else f"{first}-all", plan)
    return _with_entry(keys, name, entry.model_dump(mode="json", exclude_unset=True), limit), name


def _with_entry(keys: Keys, name: str, entry: Keys, limit: int | None) -> Keys:
    entry = {key: value for key, value in entry.items() if key not in ("sample", "from_limit")}
    if limit:
        entry |= {"sample": limit, "from_limit": True}
    return keys | {"photos": (keys.get("photos") or {}) | {name: entry}}


def _free_dataset_name(text: str, plan: Plan) -> str:
    """A name that is still on a model's list is taken too, or that model would get the new photos."""
    taken = {name for _, name in plan.dataset_entries()}
    taken.update(*plan.config.asked_about.values())
    taken.update(method.train for method in MODEL_REPAIRS.values())
    taken.add(VAQUUM)
    name = free_name(text, taken)
    return free_name(text, {*taken, name}) if name.endswith(SAMPLE) else name
