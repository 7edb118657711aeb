"""The model that `countlens count` or `countlens.load` names, with the settings of a config if one is given."""

from pathlib import Path

from countlens.analyses.plan import Plan
from countlens.cli.additions import study_plan
from countlens.cli.naming import LOCAL_TOKENS, name_model, name_served_model
from countlens.core.errors import InputError
from countlens.new_photos.model import ChosenModel
from countlens.study.loading import load_config, merge
from countlens.study.yaml_file import Keys, read_yaml

_SECTIONS = ("catalog", "prompts", "inference")  # All that a config says about how a model is asked


def choose_model(model: str, url: str | None, key_variable: str | None, config: Path | None) -> ChosenModel:
    """Photos can reach a server only by `url`, or by a served entry of `config` that `model` names."""
    if key_variable and not url:
        raise InputError("--key-variable is for a served model. Give its --url too.")
    source = str(config or "config/config.yaml")
    written = _read_config(config) if config else {}
    keys = {section: written[section] for section in _SECTIONS if written.get(section)}
    catalog = study_plan(keys, source).config.catalog
    home = config.parent if config else Path()
    named = name_served_model(model, url, key_variable, catalog) if url else name_model(model, catalog, home)
    keys = merge(keys, named.as_keys())

    entry = study_plan(keys, source).entry(named.name)
    folder = home / Path(entry.checkpoint).expanduser()
    if not entry.url and folder.is_dir():  # Jobs run in another folder.
        keys = merge(keys, {"catalog": {named.name: {"checkpoint": str(folder.resolve())}}})
    sets_length = "max_new_tokens" in keys.get("inference", {})
    if not sets_length and not entry.url:
        keys = merge(keys, {"inference": {"max_new_tokens": LOCAL_TOKENS}})
    sets_prompts = bool(keys.get("prompts", {}).keys() & {"instruction", "count"})
    return ChosenModel(Plan(load_config(keys, source)), named.name, sets_prompts, sets_length)


def _read_config(file: Path) -> Keys:
    """All of it is checked, so that a misspelt section isn't passed over."""
    keys = read_yaml(file)
    study_plan(keys, str(file))
    return keys
