"""What a change redoes. Keys are a pure function of the config and the user's files, so no job runs here."""

import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import countlens.new_photos.specs  # noqa: F401  Its defaults count too, whichever tests run.
from countlens.analyses.paths import REPORT
from countlens.analyses.plan import Plan
from countlens.core.specs import Spec
from countlens.core.steps import Step
from countlens.datasets.roles import ids_file
from countlens.datasets.specs import SceneSet
from countlens.models.local.fetch import fetch_model
from countlens.models.record import ModelRecord
from countlens.study.folder import begin_run
from countlens.study.graph import Graph
from countlens.study.jobs import Redo
from countlens.study.keys import family_of
from countlens.study.loading import load_config
from countlens.study.migration.moving import Migration
from countlens.study.outline import Outline
from countlens.study.pruning import find_unused
from countlens.study.store import Store, link_text
from tests.workflow.studies import MODEL, SCENES, changed, photo, photo_folder

GOLDEN = Path(__file__).with_name("golden_keys.json")
ADAPTED = f"{MODEL}+adapter-0"
COUNTED = [*SCENES, "bpc", "orchard"]
FAR = {"kind": "served", "checkpoint": "seer", "url": "http://localhost:8000/v1"}


@pytest.fixture
def config(tmp_path, monkeypatch):
    """Every stage, on a local checkpoint."""
    monkeypatch.chdir(tmp_path)
    photo_folder(Path("orchard"), [1, 2, 3, 4])
    Path("model").mkdir()
    Path("model/model.safetensors").write_text("weights")
    return {
        "models": [MODEL],
        "catalog": {MODEL: {"checkpoint": "model"}},
        "datasets": [*SCENES, "bpc"],
        "photos": {"orchard": {"path": "orchard"}},
        "causal": {"models": [MODEL]},
        "repair": {"methods": ["rows", "full", "adapter"], "seeds": [0]},
        "quantifiers": {"datasets": ["quantifier-scenes", "vaquum", "orchard"]},
    }


def graph_of(config, redo=None):
    plan, store = Plan(load_config(config)), Store()
    return Graph(Outline(plan), store, Migration(plan, store, move=False), redo)


def keys(config, redo=None):
    """By the documented path of its first output, the key of each stored result."""
    stored = [job for job in graph_of(config, redo).upstream([REPORT]) if job.step.version and not job.is_shard]
    in_parts = {job.step.outputs[0]: job.lineage for job in stored if job.step.parts}
    return in_parts | {job.outputs[0]: job.key for job in stored if not job.step.parts}


def redone(before, config):
    """The results that have new keys, as paths below results/ without their suffix."""
    new = [path for path, key in keys(config).items() if before.get(path) != key]
    return {str(Path(path).with_suffix("")).removeprefix("results/") for path in new}


def asked(results):
    return {tuple(path.split("/")[1:]) for path in results if path.startswith("answers/")}


@pytest.mark.parametrize(
    "change",
    [("inference.batch_size", 3), ("inference.shard_size", 7), ("inference.device", "cpu"), ("inference.check", False),
     (f"catalog.{MODEL}.billions", 9), (f"catalog.{MODEL}.gpus", 2), (f"catalog.{MODEL}.trust_remote_code", False),
     ("downloads.workers", 1), ("bpc.max_loss", 0.5), ("quantifiers.max_loss", 0.5), ("photos.orchard.seed", 0),
     ("photos.orchard.path", "./orchard/"), ("stimuli.baseline.object_size", 1), ("probes.C", "1e0"), ("study", "b")],
)  # fmt: skip
def test_how_a_result_is_made_or_a_setting_is_spelt_changes_no_key(config, change):
    assert redone(keys(config), changed(config, change)) == set()


def test_the_order_of_keys_changes_none(config):
    def backwards(value):
        return {key: backwards(value[key]) for key in reversed(value)} if isinstance(value, dict) else value

    assert keys(backwards(config)) == keys(config)


def test_files_count_by_their_content(config):
    before = keys(config)
    for folder in ("orchard", "model"):
        Path(folder, "Thumbs.db").write_text("x")
    Path("model/README.md").write_text("A model.")
    Path("orchard/unlisted.png").write_bytes(photo(3, 99))
    table = Path("orchard/metadata.csv")
    table.write_text(table.read_text().replace(",", ";"))
    os.utime("orchard/photo é 1.png", (0, 0))
    shutil.move("model", "moved")
    assert redone(before, changed(config, (f"catalog.{MODEL}.checkpoint", "moved"))) == set()


def test_a_checkpoint_out_of_reach_counts_as_unchanged(config):
    graph = graph_of(config)
    graph.upstream([REPORT])
    graph.outline.plan.fingerprints.save()
    before = keys(config)
    shutil.move("model", "away")
    assert redone(before, config) == set()


def test_a_changed_photo_redoes_what_rests_on_that_dataset(config):
    before = keys(config)
    Path("orchard/photo é 3.png").write_bytes(photo(5))
    results = redone(before, config)
    assert asked(results) == {(MODEL, "orchard"), (ADAPTED, "orchard")}
    assert all("orchard" in path or path.startswith("other_tasks") for path in results)


def test_other_weights_redo_everything_of_that_model_and_nothing_else(config):
    before = keys(config)
    Path("model/model.safetensors").write_text("WEIGHTS")
    assert redone(before, config) == {path for path in redone({}, config) if MODEL in path}


@pytest.mark.parametrize(
    ("change", "dataset"),
    [(("prompts.shape", "Which shape?"), "recognition"), (("stimuli.clustered.seed", 1), "clustered"),
     (("stimuli.distractors.numbers", [2]), "distractors"), (("photos.orchard.sample", 2), "orchard"),
     (("bpc.seed", 1), "bpc"), (("datasets", [*SCENES, "bpc", "countbenchqa"]), "countbenchqa")],
)  # fmt: skip
def test_a_prompt_seed_limit_or_new_dataset_redoes_only_that_dataset(config, change, dataset):
    results = redone(keys(config), changed(config, change))
    assert asked(results) == {(MODEL, dataset), (ADAPTED, dataset)}
    assert all(dataset in path or path.startswith("other_tasks") for path in results)


def test_a_new_model_adds_only_its_own_results(config):
    results = redone(keys(config), changed(config, ("models", ["clip", MODEL])))
    assert asked(results) == {("clip", name) for name in COUNTED if name != "training"}
    assert all("clip" in path for path in results)


def test_an_adapter_is_redone_for_its_own_settings_and_not_for_a_prompt(config):
    before = keys(config)
    results = redone(before, changed(config, ("repair.adapter.rank", 3)))
    assert {path for path in results if ADAPTED not in path} == {f"adapters/{MODEL}/practice/0/adapter_model"}
    assert not any(
        path.startswith("adapters") for path in redone(before, changed(config, ("prompts.count", "{label}?")))
    )


@pytest.mark.parametrize(
    "change",
    [("prompts.reworded", "Tally the {label}."), ("asking.brief", {"prompt": "{question}", "datasets": ["baseline"]})],
)
def test_a_further_way_of_asking_leaves_states_and_all_that_rests_on_them(config, change):
    assert redone(keys(config), changed(config, change)) == {f"answers/{MODEL}/baseline", f"answers/{ADAPTED}/baseline"}


def test_a_forced_result_gets_a_new_key_and_takes_its_dependents_along(config):
    before = keys(config)
    for key in before.values():
        Path("results/store", key).mkdir(parents=True, exist_ok=True)
    forced = keys(config, Redo(frozenset({f"results/answers/{MODEL}/training.parquet"})))
    new = {path.split("/")[1] for path in before if forced[path] != before[path]}
    assert new == {"answers", "states", "heads", "generated", "readouts", "side_effects"}
    assert forced[f"results/answers/{MODEL}/baseline.parquet"] == before[f"results/answers/{MODEL}/baseline.parquet"]


def finish(config, redo=None, only=""):
    """Leave empty files, as if those jobs had run whose first output's path holds `only`. The others failed."""
    ids_file("orchard").parent.mkdir(parents=True, exist_ok=True)
    ids_file("orchard").write_text("{}")
    graph = graph_of(config, redo)
    for job in graph.upstream([REPORT]):
        if job.is_cheap or job.is_shard:
            continue
        Path("results/store", job.key).mkdir(parents=True, exist_ok=True)
        for file in job.files if only in job.outputs[0] else []:
            Path(file.stored).parent.mkdir(parents=True, exist_ok=True)
            Path(file.stored).touch()
            Path("results/store", job.key, "made_from.json").touch()
            Path(file.path).parent.mkdir(parents=True, exist_ok=True)
            Path(file.path).unlink(missing_ok=True)
            Path(file.path).symlink_to(link_text(file.path, file.stored))
    return graph


def test_forced_work_that_failed_hides_nothing(config):
    finish(config)
    before = keys(config)
    finish(config, Redo(everything=True), only="nothing at all")
    assert keys(config) == before


def test_a_job_on_a_cluster_plans_the_keys_that_its_driver_forced(config):
    finish(config)
    forcing = Redo(frozenset({"draw_scenes", "gather_states"}))
    driver = graph_of(config, forcing)
    driver.upstream([REPORT])
    assert keys(config, Redo(stems=driver.new_stems)) == keys(config, forcing) != keys(config)


def test_prune_spares_what_forced_work_has_not_yet_replaced(config):
    finish(config)
    finish(config, Redo(everything=True), only="datasets/baseline")
    with_results = [one.name for one in find_unused(Plan(load_config(config))) if one.name != "(nothing finished)"]
    assert with_results == ["datasets/baseline.parquet"]


def test_weights_that_are_trained_again_never_get_the_numbers_of_the_lost_ones(config):
    finish(config)
    before = keys(config)
    Path(f"results/adapters/{MODEL}/practice/0/adapter_model.safetensors").resolve().unlink()
    assert asked(redone(before, config)) == {pair for pair in asked(redone({}, config)) if pair[0] == ADAPTED}


def test_a_repaired_model_follows_its_checkpoint_to_another_folder(config):
    finish(config)
    for model in (MODEL, ADAPTED):
        Path(f"results/models/{model}.json").write_text('{"local": true, "checkpoint": "model"}')
    shutil.move("model", "moved")
    begin_run(graph_of(changed(config, (f"catalog.{MODEL}.checkpoint", "moved"))))
    assert json.loads(Path(f"results/models/{ADAPTED}.json").read_text())["checkpoint"] == "moved"


def test_an_edit_to_the_code_changes_only_the_keys_of_what_is_cheap(config, monkeypatch):
    before, report = keys(config), graph_of(config).files(REPORT)[0].job.key
    monkeypatch.setattr("countlens.study.graph.code_key", lambda: "0edited0")
    assert {Path(path).parts[0] for path in redone(before, config)} == {"probes", "readouts"}
    assert not any(path.endswith("{part}") for path in redone(before, config))  # The probes' scores, and not the probes
    assert graph_of(config).files(REPORT)[0].job.key != report


def fetch_far(config, **earlier):
    """Store the record of the served model, which sends no request."""
    (file,) = graph_of(config).files("results/models/far.json")
    replace(fetch_model("far", file.job.spec.source), **earlier).write(Path(file.stored))


def lengths(config):
    """The most tokens of the served model's counts, of its quantifier answers, and of the local model's counts."""
    paths = ["answers/far/baseline", "quantifiers/far/quantifier-scenes", f"answers/{MODEL}/baseline"]
    served, quantifiers, local = (graph_of(config).files(f"results/{path}.parquet")[0].job.spec for path in paths)
    return served.way("open").max_new_tokens, quantifiers.max_new_tokens, local.way("open").max_new_tokens


@pytest.mark.parametrize(
    ("changes", "in_a_new_study", "in_an_earlier_one"),
    [
        ([], (1024, 1024, 5), (5, 12, 5)),
        ([("inference.max_new_tokens", 5)], (5, 12, 5), (5, 12, 5)),
        ([("inference.max_new_tokens", 32), ("inference.long_served_answers", True)], (1024, 1024, 32), (32, 12, 32)),
        ([("catalog.far.max_new_tokens", 1024)], (1024, 1024, 5), (1024, 1024, 5)),
    ],
)
def test_a_served_model_answers_at_length_unless_the_user_or_its_stored_answers_say_otherwise(
    config, changes, in_a_new_study, in_an_earlier_one
):
    served = [("models", [MODEL, "far"]), ("catalog.far", dict(FAR)), ("quantifiers.models", ["far"])]
    config = changed(config, *served, *changes)
    assert lengths(config) == in_a_new_study
    fetch_far(config)
    assert lengths(config) == lengths(load_config(config).as_written()) == in_a_new_study
    fetch_far(config, long_answers=False)
    assert lengths(config) == in_an_earlier_one
    assert lengths(changed(config, ("catalog.far.revision", "another model"))) == in_a_new_study


class RotatedScenes(SceneSet):
    rotation: int = 0


@given(st.integers(-360, 360))
def test_a_new_field_changes_a_key_only_where_it_leaves_its_default(rotation):
    scenes = Plan(load_config({})).scenes("baseline")
    old, new = (Step("draw_scenes", ["a"], spec) for spec in (scenes, RotatedScenes(**dict(scenes), rotation=rotation)))
    assert (family_of(old, {}) == family_of(new, {})) == (rotation == 0)


def all_specs(kind=Spec):
    for subclass in kind.__subclasses__():
        if subclass.__module__.startswith("countlens"):
            yield subclass
            yield from all_specs(subclass)


def test_keys_and_defaults_are_those_that_studies_were_stored_under(config):
    """A changed key redoes every user's work, and a changed default would hand out an old result for a new one.

    New results and new fields may be added: run the tests once with COUNTLENS_GOLDEN=add.
    """
    del config["photos"], config["quantifiers"]["datasets"][2]  # The bytes of a PNG depend on zlib.
    config["models"] += ["clip", "far"]
    config["catalog"]["far"] = FAR
    config["datasets"] = ["baseline", "training", "distractors", "recognition", "bpc", "countbenchqa"]
    config["repair"]["adapter"] = {"sweep": {"places": ["late"]}}
    fetch_far(config, long_answers=False)
    stored = {
        path: key
        for path, key in keys(config).items()
        if not path.startswith("results/readouts") and not path.endswith(".csv")
    }
    defaults = {
        f"{spec.__name__}.{name}": repr(field.default)
        for spec in all_specs()
        for name, field in spec.model_fields.items()
        if not field.is_required() and name not in spec.not_in_key and spec.__name__ != "CatalogEntry"
    }
    ours, golden = stored | defaults, json.loads(GOLDEN.read_text())
    if os.environ.get("COUNTLENS_GOLDEN") == "add":
        golden = ours | golden
        GOLDEN.write_text(json.dumps(golden, indent=0, sort_keys=True) + "\n")
    assert {name: ours.get(name) for name in golden} == golden
    assert ours.keys() <= golden.keys(), "Add the new keys and defaults: COUNTLENS_GOLDEN=add"


def test_pinning_the_commit_that_was_fetched_changes_no_key(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (file,) = graph_of({}).files(f"results/models/{MODEL}.json")
    ModelRecord.of(MODEL, file.job.spec.source, "abc123", local=False).write(Path(file.stored))
    before = keys({})
    assert redone(before, changed({}, (f"catalog.{MODEL}.revision", "abc123"))) == set()
    assert len(asked(redone(before, changed({}, (f"catalog.{MODEL}.revision", "def456"))))) == len(SCENES)
