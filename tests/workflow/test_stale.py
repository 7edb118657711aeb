"""Content decides what is out of date. Each test starts from a copy, without .snakemake, of one finished study."""

import os
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest

from countlens.core.errors import InputError
from countlens.core.parquet import read_parquet
from countlens.models.load import load_model
from tests.workflow.studies import (
    MODEL,
    changed,
    edited,
    expensive,
    inferred,
    photo,
    photo_folder,
    planned,
    snakemake,
    tiny_study,
)

pytestmark = pytest.mark.xdist_group("stale")

ANSWERS = f"results/answers/{MODEL}/shelf.parquet"


@pytest.fixture(scope="module")
def config(tiny):
    config = tiny_study(tiny, [MODEL, "clip"], datasets=[], photos={"shelf": {"path": "photos"}})
    return changed(config, (f"catalog.{MODEL}.checkpoint", "model"), ("probes.splits", ["layout"]))


@pytest.fixture(scope="module")
def finished(tiny, config, tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    shutil.copytree(tiny(MODEL)["checkpoint"], folder / "model")
    photo_folder(folder / "photos", [1, 2, 3, 4] * 10)
    snakemake(folder, config)
    return folder


@pytest.fixture
def copy(finished, tmp_path):
    """As `cp -r study/* copy/` makes it, but with every input newer than what was made from it."""
    shutil.copytree(finished, tmp_path / "copy", ignore=shutil.ignore_patterns(".snakemake"))
    for path in filter(Path.is_file, (tmp_path / "copy").rglob("*")):
        os.utime(path, (0, 1.5e9 - (finished / path.relative_to(tmp_path / "copy")).stat().st_mtime / 10))
    return tmp_path / "copy"


def other_weights(data):
    return data[:-4] + bytes(4)


def test_nothing_is_redone_where_no_content_changed(copy, config):
    for folder in ("photos", "model"):
        (copy / folder / "Thumbs.db").write_text("x")
    (copy / "model/README.md").write_text("A model.")
    assert planned(copy, config) == set()
    assert not expensive(planned(copy, changed(config, (f"catalog.{MODEL}.trust_remote_code", False))))
    (copy / "photos/unlisted.png").write_bytes(photo(3, 99))
    table = copy / "photos/metadata.csv"
    table.write_text(table.read_text().replace(",", ";"))
    (copy / "model").rename(copy / "moved")
    config = changed(config, ("photos.shelf.path", "./photos/"), (f"catalog.{MODEL}.checkpoint", "./moved"))
    assert "rule infer" not in snakemake(copy, config)
    (copy / ANSWERS).unlink()
    snakemake(copy, config, ANSWERS)  # Loads the model from where it now lies.


def test_a_changed_count_is_redone(copy, config):
    with edited(copy / "photos/metadata.csv", lambda text: text.replace(b"m&ms,1", b"m&ms,2", 1)):
        output = snakemake(copy, config, ANSWERS)
    assert "results/datasets/shelf.parquet is out of date. What changed: its photos" in output
    assert read_parquet(copy / ANSWERS)[0]["truth"].sum() == 101
    # The photos are as they were, and the other model never saw the change.
    snakemake(copy, config, "datasets")
    assert inferred(planned(copy, config)) == {(MODEL, "shelf")}


def test_a_typo_in_the_metadata_costs_nothing(copy, config):
    with edited(copy / "photos/metadata.csv", lambda text: text.replace(b"m&ms,1", b"m&ms,l", 1)):
        assert "metadata.csv, line 2" in snakemake(copy, config, succeeds=False)
    assert planned(copy, config) == set()


def test_replaced_weights_are_redone(copy, config):
    with edited(copy / "model/model.safetensors", other_weights):
        assert inferred(planned(copy, config)) == {(MODEL, "shelf")}
        (copy / f"results/models/{MODEL}.json").unlink()
        assert inferred(planned(copy, config)) == {(MODEL, "shelf")}


def test_a_checkpoint_out_of_reach_or_a_deleted_file_costs_no_inference(copy, config):
    (copy / "model").rename(copy / "away")
    assert planned(copy, config) == set()
    (copy / "away").rename(copy / "model")
    for file in (f"models/{MODEL}.json", "datasets/shelf.parquet", f"heads/{MODEL}/original.safetensors"):
        (copy / "results" / file).unlink()
    jobs = planned(copy, config, "fetch", "repair", "--forcerun", "read_out")
    assert {job[0] for job in expensive(jobs)} == {"fetch_model", "read_photos", "save_head"}
    snakemake(copy, config, "fetch", "results/tables/repair.csv", "--forcerun", "read_out")
    assert not expensive(planned(copy, config))


def test_all_that_will_be_redone_is_named_first(copy, config):
    output = snakemake(copy, changed(config, (f"catalog.{MODEL}.text_first", True)), "-n")
    assert re.search(rf"What changed: text_first.\nThese \d+ stored results will be redone too: .*{ANSWERS}", output)


def test_weights_replaced_during_a_run_are_refused_at_load(copy, monkeypatch):
    monkeypatch.chdir(copy)
    with edited(copy / "model/model.safetensors", other_weights), pytest.raises(InputError, match="no longer those"):
        load_model(Path(f"results/models/{MODEL}.json"), "cpu", "float32")


def test_a_changed_prompt_is_asked_and_what_follows_is_redone_even_in_a_later_run(copy, config):
    snakemake(copy, config, "--forcerun", "draw_counting", "--until", "draw_counting")
    config = changed(config, ("prompts.count", "Count the {label}."))
    assert "What changed: wording." in snakemake(copy, config, ANSWERS)
    assert read_parquet(copy / ANSWERS)[0]["question"].str.contains("Count the").all()
    jobs = planned(copy, config)
    assert not inferred(jobs)
    assert {"probe_layers", "train_rows", "counting_tables", "write_report"} <= {job[0] for job in jobs}


def test_summaries_hold_the_current_study_only(copy, config):
    (mine := copy / "results/tables/mine.csv").write_text("x")
    snakemake(copy, config | {"models": ["clip"]})
    left = [str(path) for folder in ("tables", "figures") for path in (copy / "results" / folder).rglob("*.*")]
    assert [path for path in left if re.search(f"repair|side_effects|{MODEL}", path.removeprefix(str(copy)))] == []
    assert set(pd.read_csv(copy / "results/tables/accuracy.csv")["model"]) == {"clip"}
    assert mine.is_file()
    assert expensive(planned(copy, config)) == set()


def test_half_finished_inference_keeps_its_shards_when_shard_size_changes(copy, config, finished):
    (copy / ANSWERS).unlink()
    snakemake(copy, config, f"results/shards/answers/{MODEL}/shelf/0.parquet", "--notemp")
    config = changed(config, ("inference.shard_size", 5))
    assert {job[3] for job in planned(copy, config, ANSWERS) if job[0] == "infer"} == {"1"}
    snakemake(copy, config, ANSWERS)
    pd.testing.assert_frame_equal(pd.read_parquet(copy / ANSWERS), pd.read_parquet(finished / ANSWERS))
