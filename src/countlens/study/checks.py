"""The rules of a config that a schema can't state."""

from pathlib import Path

from countlens.analyses import ANALYSES
from countlens.analyses.plan import DOWNLOADED, Config, Plan
from countlens.core.errors import InputError, require_known
from countlens.core.prompts import check_placeholders
from countlens.datasets.roles import known_datasets
from countlens.datasets.scenes.checks import check_scenes
from countlens.models.connection import check_entry
from countlens.models.families import FAMILIES, family_key


def check_config(config: Config) -> None:
    for name, entry in config["photos"].items():
        if name in (*config["stimuli"], *DOWNLOADED):
            raise InputError(f"photos.{name}: that name is taken by a built-in dataset. Choose another.")
        if Path(entry["path"]).expanduser().is_file():
            raise InputError(
                f"photos.{name}.path: {entry['path']} is a file. Give the folder that holds it and the photos."
            )
        if not Path(entry["path"]).expanduser().is_dir():
            raise InputError(
                f"photos.{name}.path: there is no folder {entry['path']}. Relative paths start at {Path.cwd()}."
            )
    require_known("models", config["models"], config["catalog"], "model")
    require_known("datasets", config["datasets"], known_datasets(config["photos"]), "dataset")
    for name, entry in config["catalog"].items():
        check_entry(name, entry)
        if (key := family_key(entry)) not in FAMILIES:
            require_known(f"catalog.{name}.library", key[1:], kinds := {b: a for a, b in reversed(FAMILIES)}, "library")
            raise InputError(f"catalog.{name}: a model of {key[1]} needs `kind: {kinds[key[1]]}`.")
    prompts = dict(config["prompts"])
    for factor, text in prompts.pop("captions").items():
        check_placeholders(f"prompts.captions.{factor}", text, {"option", "label"})
    placeholders = {"count": {"label"}, "reworded": {"label"}, "choices": {"options"}}
    for part, text in prompts.items():
        check_placeholders(f"prompts.{part}", text or "", placeholders.get(part, set()))
    analyses = [analysis(Plan(config)) for analysis in ANALYSES]
    repaired = ["side-effects"] * bool(config["repair"]["methods"])
    used = [*config["datasets"], *repaired, *(name for analysis in analyses for name in analysis.datasets())]
    for name in filter(config["stimuli"].__contains__, used):
        try:
            check_scenes(name, config["stimuli"][name])
        except InputError as error:
            raise InputError(f"stimuli.{name}: {error}") from None
    for analysis in analyses:
        analysis.check()
