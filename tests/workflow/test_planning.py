"""What happens before any model runs."""

import json
import re
from collections import Counter

from countlens.study.yaml_file import read_yaml
from tests.report.reading import report_text
from tests.workflow.studies import ROOT, photo_folder, planned, snakemake, tiny_study

OFFLINE = {"HF_HUB_OFFLINE": "1"}


def test_the_paper_config_plans_both_papers_offline(tmp_path):
    jobs = planned(tmp_path, read_yaml(ROOT / "config/paper.yaml"), env=OFFLINE)
    shards = Counter(job[1:3] for job in jobs if job[0] == "infer")
    assert len({model for model, _ in shards}) == 7
    assert (shards["qwen2-vl", "baseline"], shards["clip", "bpc"], shards["clip", "training"]) == (18, 4, 0)
    asked = {job[1] for job in jobs if job[0] == "ask_quantifiers"}
    assert asked == {"blip2", "instructblip", "llava-next", "llava-onevision", "molmo"}
    assert len(jobs) < 4000
    assert not (tmp_path / "results").exists()


def test_the_datasets_target_needs_no_download_and_gives_the_same_bytes_twice(tmp_path):
    jobs = planned(tmp_path, read_yaml(ROOT / "config/paper.yaml"), "datasets")
    assert {job[0] for job in jobs} == {"draw_scenes", "publish", "contact_sheet", "draw_settings", "datasets"}
    file = "results/datasets/distractors.parquet"
    for folder in "ab":
        snakemake(tmp_path / folder, {}, file)
    assert (tmp_path / "a" / file).read_bytes() == (tmp_path / "b" / file).read_bytes()


def test_a_config_error_is_one_line(tmp_path):
    output = snakemake(tmp_path, {"stimuli": {"baseline": {"colors": ["mauve"]}}}, succeeds=False)
    assert output.splitlines()[-1].startswith(f"Error: {tmp_path}/study.yaml: stimuli.baseline: unknown colour 'mauve'")
    assert len(output.splitlines()) <= 3
    assert not (tmp_path / "results").exists()


def test_results_are_not_overwritten_by_another_study(tmp_path):
    (tmp_path / "results").mkdir()
    (tmp_path / "results/study.json").write_text(json.dumps({"study": "quick"}))
    assert "-d runs/other" in snakemake(tmp_path, {"study": "other"}, succeeds=False)


def test_a_checkpoint_that_cannot_be_had_ends_in_one_message_and_spares_the_others(tiny, tmp_path):
    config = tiny_study(tiny, ["clip"], datasets=["baseline"])
    config["inference"]["shard_size"] = 100
    config["models"] = ["clip", "mine"]
    config["catalog"]["mine"] = {"checkpoint": "nobody/nothing"}
    output = snakemake(tmp_path, config, "evaluate", "--keep-going", succeeds=False, env=OFFLINE)
    assert output.count("'nobody/nothing' is no folder here and can't be had") == 1
    assert "Traceback" not in output
    assert (tmp_path / "results/answers/clip/baseline.parquet").is_file()

    # Without it, what is left makes a report: a dual encoder, and no other experiment.
    snakemake(tmp_path, config | {"models": ["clip"], "probes": {"datasets": []}}, env=OFFLINE)
    page = (tmp_path / "results/report.html").read_text()
    assert re.findall(r"<section.*\n<h2>(.*)</h2>", page)[:2] == ["Can it count?", "What disturbs it?"]
    assert "Where is the count lost?" not in page
    assert "Repair, clip: a dual encoder has no output head" in report_text(tmp_path / "results")


def test_bad_photos_stop_the_run_before_any_model_is_touched(tiny, tmp_path):
    entry = photo_folder(tmp_path / "orchard", [1, 2, 3])
    (tmp_path / "orchard/photo é 1.png").write_text("<html>")
    output = snakemake(tmp_path, tiny_study(tiny, photos={"orchard": entry}), cores=2, succeeds=False)
    assert "photo é 1.png" in output
    assert "Traceback" not in output
    assert not (tmp_path / "results/models").exists()


def test_the_local_gpu_profile_makes_model_jobs_claim_a_gpu(tmp_path):
    output = snakemake(
        tmp_path, {"repair": {"methods": ["rows", "full"]}}, "-n", "--profile", str(ROOT / "profiles/local-gpus")
    )
    devices = set(re.findall(r"rule (\w+):\n(?:    .*\n)*?    resources: .*device=(\w+)", output))
    on_gpu = ["infer", "ask_quantifiers", "save_head", "record_anchors", "train_full", "measure_side_effects"]
    assert devices == {("train_rows", "cpu"), *((rule, "claim") for rule in on_gpu)}


def test_the_baseline_is_answered_first_and_a_repair_prepared_after_all_answers(tmp_path):
    output = snakemake(tmp_path, {}, "-n", env=OFFLINE)
    jobs = re.findall(
        r"^rule infer:\n(?:    .*\n)*?    wildcards: key=\S+ model=smolvlm-500m, dataset=(\S+),.*\n(.*)", output, re.M
    )
    first = {dataset: int(line.split()[1]) for dataset, line in jobs if "priority" in line}
    anchors = int(re.search(r"^rule record_anchors:\n(?:    .*\n)*?    priority: (\d+)", output, re.M)[1])
    assert first.pop("baseline") > max(first.values()) >= min(first.values()) > anchors and len(first) == 6


def test_the_first_run_draws_its_baseline_first_and_trains_its_counter_beside_other_jobs(tmp_path):
    output = snakemake(tmp_path, read_yaml(ROOT / "config/first.yaml"), "-n", cores=2, env=OFFLINE)
    drawn = re.findall(
        r"^rule draw_scenes:\n(?:    .*\n)*?    wildcards: .*dataset=(\S+)\n    priority: (\d+)", output, re.M
    )
    priorities = {dataset: int(priority) for dataset, priority in drawn}
    assert priorities.pop("baseline") > max(priorities.values())
    (training,) = re.findall(r"^rule train_counter:\n(?:    .*\n)*", output, re.M)
    assert "threads: 2" not in training
