"""The two promises: what a release wrote opens today, and what its manual lists still works."""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import pandas as pd
import pytest
import yaml

from countlens.analyses.plan import Plan
from countlens.cli import main
from countlens.core.errors import InputError
from countlens.core.stamps import stamp_fields
from countlens.study.loading import load_config, merge
from tests.models.test_served import PATH, says
from tests.report.reading import report_text
from tests.server import serve
from tests.study.test_keys import graph_of
from tests.workflow.signatures import summary
from tests.workflow.studies import (
    CHEAP,
    MODEL,
    ROOT,
    SMALL_ADAPTER,
    changed,
    copy_results,
    edited,
    expensive,
    inferred,
    jobs_in,
    planned,
    run,
    run_every_stage,
    snakemake,
)

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("released")]

FIRST, WITH_RECIPES = RELEASES = ["c41c3eb", "b521e1b"]
STORED = ["datasets/*", "answers/*/*", "states/*/*", "probes/*/*/*", "controls/*", "heads/**/*.*", "anchors/*/*",
          "generated/**/*.*", "side_effects/*/*", "quantifiers/**/*.*", "adapters/*/*/*/*", "causal/*/*",
          "other_tasks/*", "places/*", "served/*/*"]  # fmt: skip
ANSWERS = f"results/answers/{MODEL}/baseline.parquet"
TABLES = "results/tables/diagnosis.csv"
WEIGHTS = f"results/adapters/{MODEL}/practice/0/adapter_model.safetensors"


@pytest.fixture(scope="module", params=RELEASES)
def old(request, tiny, tmp_path_factory):
    """A study of every stage that the release had, written by its own code."""
    folder = tmp_path_factory.mktemp("released")
    archive = subprocess.run(["git", "-C", ROOT, "archive", request.param], capture_output=True)
    if archive.returncode and not os.environ.get("CI"):
        pytest.skip(f"this checkout lacks the commit {request.param}")
    (root := folder / "checkout").mkdir()
    subprocess.run(["tar", "-x", "-C", root], input=archive.stdout, check=True)
    with serve() as server:
        server.add(PATH, says("3"))
        later = [
            ("repair.methods", ["rows", "adapter"]),
            ("repair.adapter", SMALL_ADAPTER | {"sweep": {"places": ["late"], "scenes": 2, "parameters": 500}}),
            ("causal", {"models": [MODEL], "pairs": 2}),
            ("prompts.reworded", "Tally the {label}."),
            ("models", [MODEL, "far"]),
            ("catalog.far", {"kind": "served", "checkpoint": "seer", "url": f"{server.url}/v1"}),
        ]
        changes = later if request.param == WITH_RECIPES else []
        study = run_every_stage(tiny, folder, ["baseline", "training"], 0, root, TABLES, changes=changes)
    assert stamp_fields(study.folder / ANSWERS)["format"] == 1
    study.release = request.param
    return study


@pytest.fixture
def copy(old, tmp_path):
    return copy_results(old.folder, tmp_path)


def only(release, old):
    if old.release != release:
        pytest.skip(f"this concerns {release} alone")


def stored(folder):
    return {path.relative_to(folder): path.read_bytes() for glob in STORED for path in folder.glob(f"results/{glob}")}


def test_a_dry_run_plans_nothing_expensive_and_changes_no_result(old, copy):
    before = {path: path.lstat().st_ctime_ns for path in old.results.rglob("*")}
    assert expensive(planned(old.folder, old.config)) == set()
    assert {path: path.lstat().st_ctime_ns for path in old.results.rglob("*")} == before
    assert expensive(planned(copy, changed(old.config, ("inference.shard_size", 9)))) == set()


def test_it_opens_whole_and_can_be_extended(old, copy, tiny):
    output = snakemake(copy, old.config, TABLES)
    assert not expensive(jobs_in(output)) and stored(copy) == stored(old.folder)
    assert all((copy / path).is_symlink() for path in stored(copy) if "served" not in path.parts)
    for path in old.results.glob("tables/*.csv"):
        before, after = pd.read_csv(path), pd.read_csv(copy / "results/tables" / path.name)
        assert list(after)[: before.shape[1]] == list(before)
        assert len(after) >= len(before) or path.stem == "warnings"
    same = ["tables/baseline_errors.csv", "tables/learning_rates.csv", f"probes/{MODEL}/baseline.csv"]
    for path in same:
        before, after = (
            pd.read_csv(folder / path).filter(regex="^(?!ci_)") for folder in (old.results, copy / "results")
        )
        pd.testing.assert_frame_equal(after, before)
    assert planned(copy, old.config, TABLES) == set()
    assert not expensive(jobs_in(snakemake(copy, old.config)))
    assert "On the drawn scenes called baseline" in report_text(copy / "results")

    corrections = set(re.findall(r"An earlier release made .*--forcerun (.*)", output))
    assert len(corrections) == (old.release == FIRST)  # Its side effects were no held-out test.
    for files in corrections:
        redone = expensive(planned(copy, old.config, TABLES, "--forcerun", *files.split()))
        assert {job[0] for job in redone} == {"measure_side_effects"}

    more = changed(old.config, ("models", [MODEL, "clip"]), ("catalog.clip", tiny("clip")))
    more["datasets"].append("clustered")
    more["asking"] = {"brief": {"prompt": "{question}", "datasets": ["baseline"]}}
    readout = f"results/readouts/{MODEL}/training/clustered.parquet"
    jobs = jobs_in(snakemake(copy, more, ANSWERS, readout, "results/answers/clip/baseline.parquet"))
    assert inferred(jobs) == {(MODEL, "baseline"), (MODEL, "clustered"), ("clip", "baseline")}
    assert ("gather_states", MODEL, "baseline") not in jobs
    before, after = (pd.read_parquet(folder / ANSWERS) for folder in (old.folder, copy))
    pd.testing.assert_frame_equal(after.query("prompt != 'brief'")[list(before)].reset_index(drop=True), before)


def to_run(folder, config):
    """The rules of the stored results that a study lacks, from planning alone."""
    with chdir(folder):
        return {job.rule for job in graph_of(config).to_run_for_tables()} - CHEAP


@pytest.mark.parametrize(
    ("change", "rule"),
    [(("prompts.count", "Count {label}."), "infer"), ((f"catalog.{MODEL}.text_first", True), "infer"),
     (("stimuli.baseline.seed", 1), "infer"), (("probes.C", 2), "probe_layers"), (("repair.epochs", 4), "train_rows"),
     (("repair.seeds", [0, 1]), "measure_side_effects"), (("quantifiers.segmenter.threshold", 0.4), "sample_photos"),
     (("inference.dtype", "bfloat16"), "save_head"), (("bpc.seed", 1), "download_photos")],
)  # fmt: skip
def test_a_change_made_along_with_the_upgrade_is_seen(old, copy, change, rule):
    assert to_run(copy, old.config) == set()
    assert rule in to_run(copy, changed(old.config, change))


def test_files_of_the_earlier_config_wait_until_it_comes_back(old, copy):
    snakemake(copy, changed(old.config, ("stimuli.baseline.seed", 1)), ANSWERS)
    assert not expensive(jobs_in(snakemake(copy, old.config, ANSWERS)))
    assert (copy / ANSWERS).read_bytes() == (old.folder / ANSWERS).read_bytes() and to_run(copy, old.config) == set()


def test_photos_changed_along_with_the_upgrade_are_seen(old, copy):
    with edited(old.folder.parent / "orchard/metadata.csv", lambda text: text.replace(b"m&ms,0", b"m&ms,5", 1)):
        assert {"read_photos", "infer"} <= to_run(copy, old.config)


def test_a_head_that_the_release_had_yet_to_retrain_is_not_adopted(old, tmp_path):
    shutil.copytree(old.folder, tmp_path, dirs_exist_ok=True)
    config = changed(old.config, ("prompts.count", "Count {label}."))
    snakemake(tmp_path, config, f"results/answers/{MODEL}/training.parquet", root=old.root)
    head = f"results/heads/{MODEL}/training/rows-0.safetensors"
    assert expensive(planned(tmp_path, config, head)) == {("train_rows", MODEL, "training", "rows", "0")}


def test_a_deleted_record_is_fetched_again_and_redoes_nothing(old, copy):
    (copy / f"results/models/{MODEL}.json").unlink()
    snakemake(copy, old.config, f"results/models/{MODEL}.json")
    assert to_run(copy, old.config) == set()


def test_without_its_states_it_opens_and_a_changed_model_is_still_seen(old, copy):
    shutil.rmtree(copy / "results/states")
    assert {"probe_layers", "train_rows"} <= to_run(copy, changed(old.config, (f"catalog.{MODEL}.text_first", True)))
    output = snakemake(copy, old.config, "results/tables/repair.csv", "results/tables/probes.csv")
    assert not expensive(jobs_in(output)) and "stays as earlier code made it" in output


def test_shards_of_both_releases_gather(old, tmp_path):
    config = changed(old.config, ("inference.shard_size", 20))
    snakemake(tmp_path, config, f"results/shards/answers/{MODEL}/baseline/0.parquet", "--notemp", root=old.root)
    jobs = expensive(jobs_in(snakemake(tmp_path, old.config, ANSWERS)))
    assert jobs == {
        ("infer", MODEL, "baseline", "1"),
        ("gather", MODEL, "baseline"),
        ("gather_states", MODEL, "baseline"),
    }
    before = pd.read_parquet(old.folder / ANSWERS)
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / ANSWERS)[list(before)], before)


def test_an_adapters_training_goes_on_where_the_release_stopped(old, copy, tmp_path):
    only(WITH_RECIPES, old)
    (copy / WEIGHTS).unlink()
    root = shutil.copytree(old.root, tmp_path / "checkout")
    training = root / "src/countlens/analyses/repair/methods/adapter/training.py"
    with edited(training, lambda code: code.replace(b"        write_json(folder / ADAPTER", b"        1 / 0  # ")):
        snakemake(copy, old.config, WEIGHTS, root=root, succeeds=False)
    snakemake(copy, old.config, WEIGHTS)
    (log,) = copy.glob(f"logs/adapters/{MODEL}/0/*.log")
    assert "Resuming after step" in log.read_text()
    assert summary([copy / WEIGHTS]) == summary([old.folder / WEIGHTS])


def test_every_released_command_and_flag_runs(old, tmp_path, capsys):
    lines = [
        ["check", MODEL, "--configfile", old.folder / "study.yaml"],
        ["score", old.folder / ANSWERS, "--json"],
        ["export", MODEL, "--directory", old.folder, "--output", tmp_path / "a", "--train", "orchard"],
        ["export", "-d", old.folder, "-o", tmp_path / "b", "--method", "rows", "--seed", "0"],
    ]
    for line in lines:
        assert main(list(map(str, line))) == 0, line
    assert {"n", "accuracy", "mae", "rmse", "unparsed"} <= set(
        json.loads(re.search(r'^{"n".*', capsys.readouterr().out, re.M)[0])
    )
    countlens = shutil.which("countlens", path=Path(sys.executable).parent)
    assert run([countlens, "--version"]).count(".") == 2
    targets = ["all", "fetch", "datasets", "evaluate", "probe", "causal", "repair", "quantifiers", "report"]
    run([countlens, "run", *targets, "-n", "-d", str(tmp_path)])
    for target in re.findall(r"^([\w-]+): \$\(READY", (old.root / "Makefile").read_text(), re.M):
        run(["make", "-n", "-C", str(ROOT), target])


def test_every_released_config_key_default_and_profile_works(old, tmp_path):
    only(WITH_RECIPES, old)

    def read(name):
        return yaml.safe_load((old.root / name).read_text())

    def keys(rules):
        free = rules.get("additionalProperties")
        children = rules.get("properties", {}) | ({"mine": free} if isinstance(free, dict) else {})
        return {(key, *below) for key, child in children.items() for below in keys(child) or {()}}

    def is_known(path):
        """Whatever today's config says of the value, it must not call the key unknown."""
        try:
            load_config(changed({}, (".".join(path), "?")))
        except InputError as error:
            return "unknown key" not in str(error)
        return True

    defaults = read("config/config.yaml") | read("config/catalog.yaml")
    # The release's file writes out the length of an answer, which then holds for served models too, as it did there.
    then, now = Plan(load_config(defaults)), Plan(load_config({"inference": {"long_served_answers": False}}))
    assert then.config.model_dump(exclude={"bpc", "countbenchqa"}) == now.config.model_dump(
        exclude={"bpc", "countbenchqa"}
    )
    assert [then.benchmark(name) for name in now.config.benchmarks] == list(now.config.benchmarks.values())
    entry = {"checkpoint": "org/name", "revision": "v1", "kind": "generative", "library": "transformers"}
    entry |= {"architecture": None, "processor": {}, "template": "{text}", "text_first": True, "published": "CLIP"}
    entry |= {"trust_remote_code": False, "dtype": "float16", "device": "spread", "batch_size": 2, "billions": 1}
    entry |= {"learning_rates": {"scenes": 0.1, "photos": 0.1}}
    photos = old.config["photos"]["orchard"] | {"seed": 1}
    config = merge(defaults, {"models": ["mine"], "catalog": {"mine": entry}, "photos": {"mine": photos}})
    config["stimuli"] = {name: config["stimuli"]["baseline"] | own for name, own in config["stimuli"].items()}
    by_parts = {
        name: {"shapes": ["plus" if name == "training" else "circle"], "colors": ["blue"]} for name in config["stimuli"]
    }
    parts = [old.root / "workflow/schemas/config.schema.yaml", *old.root.glob("src/countlens/analyses/*/schema.yaml")]
    released = keys(yaml.safe_load(b"".join(part.read_bytes() for part in parts)))
    assert len(released) > 100 and [key for key in released if not is_known(key)] == []
    assert load_config({"stimuli": by_parts}).stimuli["clustered"].objects == ("blue circle",)
    for profile in ("slurm", "local-gpus"):
        assert ("mine", "mine") in inferred(
            planned(tmp_path, config, "--profile", str(old.root / "profiles" / profile))
        )
    for name in ("cpu", "paper"):
        assert load_config(read(f"config/{name}.yaml")).study == name
