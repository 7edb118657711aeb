"""What is redone when something changes in a finished study."""

import shutil
from pathlib import Path

import pytest

from tests.workflow.studies import CHEAP, MODEL, SCENES, changed, edited, expensive, inferred, photo, planned

pytestmark = pytest.mark.xdist_group("whole study")


def rerun(study, *changes):
    return planned(study.folder, changed(study.config, *changes), root=study.root)


def rules(jobs):
    return {job[0] for job in jobs}


def test_a_second_run_does_nothing_even_with_the_keys_reordered(study):
    def backwards(value):
        return {key: backwards(value[key]) for key in reversed(value)} if isinstance(value, dict) else value

    assert planned(study.folder, backwards(study.config), root=study.root) == set()


def test_batch_size_and_resources_rerun_only_the_page_that_shows_the_config(study):
    changes = [
        ("inference.batch_size", 3),
        (f"catalog.{MODEL}.billions", 9),
        ("downloads.workers", 1),
        ("inference.device", "auto"),
        ("inference.shard_size", 7),
    ]
    assert rules(rerun(study, *changes)) == {"diagnose", "write_report", "all"}


def test_a_new_model_runs_only_its_jobs_and_the_summaries(study, tiny):
    jobs = rerun(study, ("models", ["clip", MODEL]), ("catalog.clip", tiny("clip")))
    assert inferred(jobs) == {("clip", name) for name in [*SCENES, "bpc", "orchard"] if name != "training"}
    assert all(len(job) == 1 or job[1] == "clip" for job in jobs)


def test_a_new_dataset_runs_only_its_jobs_and_the_summaries(study):
    jobs = rerun(study, ("datasets", [*study.config["datasets"], "countbenchqa"]))
    assert inferred(jobs) == {(MODEL, "countbenchqa")}
    assert all(len(job) == 1 or "countbenchqa" in job for job in jobs)


def test_a_changed_photo_reruns_what_depends_on_that_dataset(study):
    with edited(Path(study.config["photos"]["orchard"]["path"], "photo é 3.png"), lambda _: photo(5)):
        jobs = rerun(study)
    assert inferred(jobs) == {(MODEL, "orchard")}
    assert all(len(job) == 1 or {"orchard", "orchard-sample"} & set(job) for job in jobs)


@pytest.mark.parametrize(
    ("change", "dataset"),
    [(("prompts.shape", "Which shape?"), "recognition"), (("stimuli.clustered.seed", 1), "clustered"),
     (("stimuli.distractors.numbers", [2]), "distractors")],
)  # fmt: skip
def test_a_prompt_seed_or_stimulus_reruns_the_dataset_that_it_shapes(study, change, dataset):
    jobs = rerun(study, change)
    assert inferred(jobs) == {(MODEL, dataset)}
    assert all(len(job) == 1 or dataset in job for job in jobs)


def test_a_revision_reruns_everything_of_that_model(study):
    jobs = rerun(study, (f"catalog.{MODEL}.revision", "v2"))
    assert len(inferred(jobs)) == len(SCENES) + 2
    assert not rules(jobs) & {"draw_scenes", "read_photos", "download_photos", "probe_controls", "fit_humans"}


def test_an_edit_to_the_code_rebuilds_tables_and_figures_and_nothing_else(study):
    with edited(study.root / "src/countlens/models/local/anatomy.py", lambda code: code + b"X = 1\n"):
        assert {"counting_tables", "score_probes", "draw_layers"} <= rules(rerun(study)) <= CHEAP


def test_deleted_states_come_back_only_when_an_analysis_needs_them(study, tmp_path):
    shutil.copytree(study.results, tmp_path / "results", ignore=shutil.ignore_patterns("*.h5", "anchors"))
    with edited(study.root / "src/countlens/scoring/metrics.py", lambda code: code + b"X = 1\n"):
        assert expensive(planned(tmp_path, study.config, root=study.root)) == set()
    jobs = planned(tmp_path, changed(study.config, ("repair.anchor_texts", 9)), root=study.root)
    assert ("record_anchors", MODEL, "training") in jobs
