"""The rules of a config that concern several keys at once."""

from countlens.analyses import ANALYSES
from countlens.analyses.config import Config
from countlens.analyses.logged import check_logs
from countlens.analyses.plan import Plan
from countlens.core.errors import InputError, require_known
from countlens.core.prompts import check_placeholders
from countlens.datasets.roles import SIDE_EFFECTS
from countlens.datasets.scenes.checks import check_scenes
from countlens.study.asking_checks import check_ways


def check_config(config: Config) -> None:
    plan = Plan(config)
    _check_dataset_names(plan)
    for name, photos in config.photos.items():
        photos.check(name)
    require_known("models", config.models, config.catalog, "model")
    require_known("datasets", config.datasets, plan.countable_datasets, "dataset")
    require_known("asked_about", config.asked_about, config.catalog, "model")
    for model, datasets in config.asked_about.items():
        require_known(f"asked_about.{model}", datasets, plan.countable_datasets, "dataset")
    for name, entry in config.catalog.items():
        entry.check(name)
    _check_prompts(config)
    check_ways(plan)
    check_logs(plan)

    analyses = [analysis(plan) for analysis in ANALYSES]
    used = list(config.datasets)
    if config.repair.methods:
        used.append(SIDE_EFFECTS)
    for analysis in analyses:
        used += analysis.datasets()
    for name in filter(config.stimuli.__contains__, used):
        try:
            check_scenes(plan.scenes(name))
        except InputError as error:
            raise InputError(f"stimuli.{name}: {error}") from None
    for analysis in analyses:
        analysis.check()


def _check_dataset_names(plan: Plan) -> None:
    defined_in: dict[str, str] = {}
    for section, name in plan.dataset_entries():
        if name in defined_in:
            raise InputError(
                f"{section}.{name}: that name is taken by a built-in dataset, or by another under "
                f"`{defined_in[name]}`. Choose another."
            )
        defined_in[name] = section


def _check_prompts(config: Config) -> None:
    for factor, caption in config.prompts.captions:
        check_placeholders(f"prompts.captions.{factor}", caption, {"option", "label"})
    allowed = {"count": {"label"}, "reworded": {"label"}, "choices": {"options"}}
    for part, text in config.prompts:
        if isinstance(text, str):
            check_placeholders(f"prompts.{part}", text, allowed.get(part, set()))
