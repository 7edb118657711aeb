"""Whether a file of format 1 is the output of a job: whether it was made from the same settings and the same inputs.

Release 0.2 gave each file a recipe, which lists both. A file of release 0.1 has none, and is judged by its stamp, by
its age, and by the config that this release last ran with.
"""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from pydantic import ValidationError

from countlens.analyses.plan import Plan
from countlens.analyses.steps import Inference
from countlens.core.digests import digest
from countlens.core.format_1 import Json, upgrade_stamp
from countlens.core.specs import Spec
from countlens.core.steps import Step
from countlens.datasets.specs import CheckedPhotos, SceneSet
from countlens.inference.specs import REWORDED, Asking
from countlens.models.record import ModelRecord
from countlens.models.specs import Fetching
from countlens.study.jobs import File, Job
from countlens.study.migration import recipes
from countlens.study.migration.recipes import Recipe
from countlens.study.outline import Outline
from countlens.study.steps import Steps
from countlens.study.store import Store


def without_reworded(asking: Asking) -> Asking:
    """Format 1 listed that way of asking also where it played no part, as for states."""
    return asking.model_copy(update={"ways": tuple(way for way in asking.ways if way.name != REWORDED)})


class Judge:
    def __init__(
        self, plan: Plan, store: Store, was_adopted: Callable[[Job], bool], earlier_files: Callable[[str], list[Path]]
    ) -> None:
        self._plan, self._store = plan, store
        self._was_adopted, self._earlier_files = was_adopted, earlier_files

    def accepts(self, file: Path, documented: str, job: Job) -> bool:
        fields = recipes.fields_of(file)
        if fields.get("format", 1) > 1:  # A copy that turned views into files, and left the store behind
            return bool(fields["key"] == job.key)
        recipe = recipes.recipe_of(file, documented)
        if isinstance(job.spec, Fetching):
            return self._is_same_model(ModelRecord.read(file), recipe, job, job.spec)
        if not self._has_same_settings(fields, recipe, job):
            return False
        inputs = [one for one in job.input_files if not one.job.is_shard]
        if recipe is None:
            return all(self._was_input_in_0_1(one, fields, documented) for one in inputs)
        return self._are_inputs_of_recipe(inputs, recipe, job)

    def step_in_0_1(self, step: Step) -> Step | None:
        """The same step under the config that release 0.1 last ran with."""
        return self._steps_in_0_1.making(step.outputs[0])

    @cached_property
    def _steps_in_0_1(self) -> Steps:
        return Steps(Outline(Plan(recipes.config_of_0_1(self._plan.config), self._plan.fingerprints)))

    # Settings

    def _is_same_model(self, record: ModelRecord, recipe: Recipe | None, job: Job, wanted: Fetching) -> bool:
        source = wanted.source
        if source.base_checkpoint is not None:  # No model of format 1 inherited from another.
            return False
        options = source.recorded_options()
        if any(getattr(record, name) != value for name, value in options.items() if name != "checkpoint"):
            return False
        if record.local:
            folder = Path(source.checkpoint).expanduser()
            return record.is_in(folder) if folder.is_dir() else wanted.files == (record.files or record.revision)
        if record.checkpoint != source.checkpoint:
            return False
        if source.url is None and source.revision in (None, record.revision):
            return True
        return self._had_spec(recipe, job)

    def _has_same_settings(self, fields: Json, recipe: Recipe | None, job: Job) -> bool:
        spec = job.spec
        if isinstance(spec, CheckedPhotos):
            return bool(fields["content"] == spec.content)
        if job.step.follows_code or (fields.get("skipped") and "settings" not in fields):
            return True  # Their inputs decide them.
        is_chosen_by_sweep = bool(job.inputs.get("places"))  # Then the stamp has the chosen place, not the config's.
        if "settings" in fields and not is_chosen_by_sweep:
            return _stamped_spec(fields, job) == spec
        if recipe is None and any(fields[name] != value for name, value in spec if name in ("bins", "per_bin")):
            return False
        return self._had_spec(recipe, job)

    def _had_spec(self, recipe: Recipe | None, job: Job) -> bool:
        if recipe is not None:
            return recipes.recorded_settings(recipe) == recipes.hashed_settings(job.spec, self._plan.fingerprints.of)
        then = self.step_in_0_1(job.step)
        if isinstance(then, Inference) and isinstance(job.step, Inference):
            return without_reworded(then.asking) == without_reworded(job.step.asking)
        return then is not None and then.spec.identity() == job.step.spec.identity()

    # The inputs of a file of release 0.2

    def _are_inputs_of_recipe(self, inputs: list[File], recipe: Recipe, job: Job) -> bool:
        if job.rule == "gather_interventions":  # Only its shards named the states.
            inputs = [one for one in inputs if one not in job.inputs["states"]]
        recorded_inputs = recipe.keys() - recipes.recorded_settings(recipe).keys() - {"code"}
        had_others = bool(recorded_inputs - {one.path for one in inputs})
        return not had_others and all(self._is_same_input(one, recipe) for one in inputs)

    def _is_same_input(self, source: File, recipe: Recipe) -> bool:
        """An input counts by its content or, once it is deleted, by its settings."""
        if source.path not in recipe:
            return False
        identity, settings = recipe[source.path].split()
        if self._store.has(source.stored):
            return recipes.identity(self._location(source), source.path) == identity
        return self._is_deleted(source) and settings in self._settings_hashes(source.job)

    def _settings_hashes(self, job: Job) -> list[str]:
        """Those that the recipe of the job's output could have had."""
        specs: list[Spec] = [job.spec]
        if isinstance(job.step, Inference):
            asking = job.step.asking
            built_in = list(asking.ways[: job.step.main_ways])
            reworded = [way for way in asking.ways if way.name == REWORDED]
            specs = [asking.model_copy(update={"ways": tuple(ways)}) for ways in (built_in, built_in + reworded)]
        return [digest(recipes.hashed_settings(spec, self._plan.fingerprints.of)) for spec in specs]

    # The inputs of a file of release 0.1

    def _was_input_in_0_1(self, source: File, fields: Json, documented: str) -> bool:
        """Release 0.1 named only a file's dataset and model. Any other input must be as old as the file itself."""
        folder = Path(source.path).parent
        if not self._store.has(source.stored):
            is_trained_head = folder.is_relative_to("results/heads") and source.job.rule != "save_head"
            return self._is_deleted(source) and not is_trained_head and self._had_spec(None, source.job)
        theirs = recipes.fields_of(self._location(source))
        names_one_dataset = "content" in fields and not documented.startswith(("results/datasets", "results/readouts"))
        if folder == Path("results/datasets") and names_one_dataset:
            return bool(fields["content"] == theirs["content"])
        if folder == Path("results/models"):
            is_same_request = self._was_adopted(source.job) or self._had_spec(None, source.job)
            return is_same_request and fields.get("revision", theirs["revision"]) == theirs["revision"]
        made, source_made = recipes.finished_at(documented), recipes.finished_at(source.path)
        is_newer = made is not None and source_made is not None and source_made > made
        return self._was_adopted(source.job) and not is_newer

    # The inputs of either

    def _is_deleted(self, source: File) -> bool:
        """Whether a missing result is merely gone, and doesn't lack because something that it rests on has changed."""
        if self._earlier_files(source.path):
            return False
        for one in source.job.input_files:
            if one.job.is_shard or one.job.step is source.job.step:
                continue
            is_unchanged = self._was_adopted(one.job) if self._store.has(one.stored) else self._is_deleted(one)
            if not is_unchanged:
                return False
        return True

    def _location(self, file: File) -> Path:
        return Path(self._store.locate(file.stored))


def _stamped_spec(fields: Json, job: Job) -> Spec | None:
    """The settings in a stamp, as a spec of the job's kind. Fields that were added since are at their defaults."""
    settings = upgrade_stamp(fields)["settings"]
    if isinstance(job.spec, SceneSet):
        settings |= {"name": job.spec.name, "kind": job.spec.kind}
    try:
        spec = type(job.spec).model_validate(settings)
    except ValidationError:
        return None
    if not isinstance(spec, Asking) or job.is_shard:
        return spec
    if job.rule == "gather":
        return Asking(dtype=spec.dtype, ways=spec.ways)
    return without_reworded(spec)
