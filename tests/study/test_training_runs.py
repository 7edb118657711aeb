"""A pattern in the catalog becomes a model for each complete checkpoint."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

from countlens.analyses.checkpoints.findings import FINDINGS
from countlens.analyses.paths import REPORT
from countlens.analyses.plan import Plan
from countlens.core.errors import InputError
from countlens.core.files import write_json
from countlens.models.specs import written_name
from countlens.study.loading import load_config
from countlens.study.session import dry_graph
from countlens.study.training_runs import with_steps_of

BASE = "smolvlm-500m"


def save(name):
    (folder := Path(f"out/checkpoint-{name}")).mkdir(parents=True)
    save_file({"weight": np.frombuffer(str(name).encode(), np.uint8)}, folder / "model.safetensors")
    for file in ("config.json", "trainer_state.json", "optimizer.pt"):
        (folder / file).write_text("{}")
    return folder


@pytest.fixture(autouse=True)
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for step in (100, 20):
        save(step)


def study(**entry):
    catalog = {"run": {"checkpoint": "out/checkpoint-*", "base": BASE} | entry}
    return {"models": [BASE, "run"], "datasets": ["baseline"], "catalog": catalog, "asked_about": {"run": ["baseline"]}}


def stored_keys(keys):
    jobs = dry_graph(Plan(load_config(keys))).upstream([REPORT])
    return {job.outputs[0]: job.key for job in jobs if not job.is_cheap}


def test_checkpoints_come_in_the_order_of_their_steps_with_their_bases_settings():
    config = load_config(study(processor={"max_image_size": 1}, batch_size=2))
    assert config.models == (BASE, "run-20", "run-100")
    entry = config.catalog["run-100"]
    assert (entry.checkpoint, entry.billions, entry.batch_size) == ("out/checkpoint-100", 0.5, 2)
    assert entry.processor == {"do_image_splitting": False, "max_image_size": 1}
    assert [written_name(model, config.catalog) for model in config.models] == [BASE, "run", "run"]
    assert config.asked_about["run-20"] == ("baseline",)
    assert type(config).model_validate(config.as_written()) == config


def test_a_later_checkpoint_and_a_deleted_optimizer_redo_nothing():
    before = stored_keys(study())
    save(3000)
    Path("out/checkpoint-20/optimizer.pt").unlink()
    after = stored_keys(study())
    assert before.items() < after.items()
    assert all("run-3000" in path for path in after.keys() - before.keys())


def cut_short(folder):
    (folder / "model.safetensors").write_bytes((folder / "model.safetensors").read_bytes()[:-1])


def one_of_two_shards(folder):
    (folder / "model.safetensors").rename(folder / "model-00001-of-00002.safetensors")
    shards = {name: f"model-0000{name}-of-00002.safetensors" for name in "12"}
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": shards}))


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (cut_short, "model.safetensors is cut short"),
        (one_of_two_shards, "lacks model-00002-of-00002.safetensors"),
        (lambda folder: (folder / "model.safetensors").unlink(), "has no weights"),
        (lambda folder: (folder / "trainer_state.json").unlink(), "lacks trainer_state.json"),
        (lambda folder: folder.rename("out/checkpoint-best"), "has no step"),
    ],
)
def test_a_checkpoint_that_is_still_being_written_is_left_out_with_a_warning(damage, reason):
    assert not list(FINDINGS(Plan(load_config(study())), {}).warnings())
    damage(save(200))
    plan = Plan(load_config(study()))
    assert plan.named == [BASE, "run-20", "run-100"]
    (warning,) = FINDINGS(plan, {}).warnings()
    assert reason in warning


def test_a_job_on_a_cluster_sees_the_checkpoints_that_its_driver_saw():
    cut_short(save(200))
    drivers = load_config(study())
    save(300)
    assert load_config(with_steps_of(drivers.as_written(), study())) == drivers


def test_a_listed_step_that_the_trainer_has_deleted_keeps_its_results():
    plan = Plan(load_config(study()))
    before = stored_keys(study())
    dry_graph(plan).upstream([REPORT])
    plan.fingerprints.save()
    write_json(Path("results/models/run-20.json"), {"checkpoint": "out/checkpoint-20", "local": False})
    shutil.rmtree("out/checkpoint-20")
    assert load_config(study()).models == (BASE, "run-100")
    config = load_config(study(steps=[20, 100]))
    Path("results/models/run-20.json").unlink()
    jobs = dry_graph(Plan(config)).upstream([REPORT])
    assert {job.outputs[0]: job.key for job in jobs if not job.is_cheap} == before


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"checkpoint": "out/step-*"}, "no complete checkpoint matches out/step-"),
        ({"checkpoint": "*/checkpoint-*"}, "write one"),
        ({"base": "smolvlm-500"}, "Did you mean"),
        ({"base": "run"}, "can't be a base"),
        ({"steps": [20, 50]}, "no complete checkpoint of step 50"),
        ({"checkpoint": "out/checkpoint-20", "steps": [20]}, "steps needs a"),
    ],
)
def test_a_mistake_is_refused(entry, message):
    with pytest.raises(InputError, match=message):
        load_config(study(**entry))
