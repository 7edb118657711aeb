"""One tiny study with every experiment and kind of dataset; then what reruns when something changes."""

import copy
import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from hashlib import sha256
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

from countlens.analyses.plan import Plan
from countlens.cli.main import main
from countlens.core.parquet import read_parquet
from countlens.scoring.writing import read_tables
from countlens.study.config import load_config
from countlens.study.outputs import drawn_from_tables
from tests.report.labels import collisions
from tests.server import serve
from tests.tiny import clipseg
from tests.workflow.studies import ROOT, photo, photo_folder, planned, snakemake, tiny_study

pytestmark = pytest.mark.xdist_group("whole study")

MODEL = "smolvlm-500m"
SCENES = ["baseline", "training", "distractors", "clustered", "scattered", "recognition", "varied-size"]
RATINGS = ROOT.parent / "shared/reference/vaquum/human_ratings.csv"
MODEL_RULES = {"infer", "ask_quantifiers", "record_anchors", "save_head", "generate_repaired", "measure_side_effects"}


@pytest.fixture(scope="module")
def study(tiny, tmp_path_factory):
    """It runs from a copy of the checkout, which the tests may edit."""
    folder = tmp_path_factory.mktemp("whole study")
    root = folder / "checkout"
    for name in ("src", "workflow", "config", "envs", "profiles"):
        shutil.copytree(ROOT / name, root / name)
    shutil.copy(ROOT / "Snakefile", root)

    config = tiny_study(tiny, datasets=[*SCENES, "bpc"])
    config["inference"] |= {"shard_size": 5000, "batch_size": 64}
    config["probes"] |= {"scaling": ["none", "standard"], "splits": ["layout", "object"]}
    config["photos"] = {"orchard": photo_folder(folder / "orchard", [0, 1, 2, 11, 12] * 9)}
    config["quantifiers"] |= {"models": [MODEL], "datasets": ["quantifier-scenes", "orchard"], "bins": 3, "per_bin": 4}
    config["quantifiers"]["segmenter"] = {"checkpoint": str(clipseg(folder / "clipseg")[0])}
    if RATINGS.is_file():
        (folder / "stand-ins").mkdir()
        for index, name in enumerate(pd.read_csv(RATINGS)["img_name"].unique()[5:]):
            (folder / "stand-ins" / name.split("_")[1]).write_bytes(photo(index % 30, index % 3))
        images = {"fsc147": str(folder / "stand-ins"), "visual_genome": str(folder / "stand-ins")}
        config["quantifiers"] |= {"ratings": str(RATINGS), **images}
        config["quantifiers"]["datasets"].append("vaquum")

    with serve() as server:
        rows = [(split, i) for i, split in enumerate(["train"] * 6 + ["validation"] * 2 + ["test"] * 8)]
        links = [(split, i, "people", 2 + i % 4, server.add(f"/{i}.png", photo(2 + i % 4, i))) for split, i in rows]
        manifest = pd.DataFrame(links, columns=["split", "image_id", "label", "count", "image_url"])
        manifest["image_sha256"] = [sha256(photo(2 + i % 4, i)).hexdigest() for _, i in rows]
        manifest.to_csv(folder / "manifest.csv", index=False)
        del server.routes["/15.png"]
        config["bpc"] = {"manifest": str(folder / "manifest.csv")}
        snakemake(folder / "run", config, "fetch", root=root)
    output = snakemake(folder / "run", config, root=root, env={"HF_HUB_OFFLINE": "1"})
    return SimpleNamespace(
        folder=folder / "run", results=folder / "run/results", root=root, config=config, output=output
    )


def table(study, name):
    return pd.read_csv(study.results / f"tables/{name}.csv")


def test_the_promised_files_have_the_promised_columns(study):
    promised = {
        "tables/accuracy.csv": "model dataset prompt n accuracy ci_low ci_high mae rmse unparsed",
        "tables/repair.csv": "model train test method seed n before_generated before after gain ci_low ci_high p_value",
        f"probes/{MODEL}/baseline.csv": "representation layer split scaling accuracy std",
        f"answers/{MODEL}/baseline.parquet": "id prompt question truth raw",
        "datasets/baseline.parquet": "id image label count group shape color cells",
    }
    for name, columns in promised.items():
        read = pd.read_csv if name.endswith(".csv") else pd.read_parquet
        assert set(columns.split()) <= set(read(study.results / name))
    assert not list((study.results / "shards").rglob("*.*"))
    assert re.search(rf"{MODEL} on baseline, head repaired \(rows\).*\n(.*\n)*See .*report.html", study.output)


def test_accuracy_is_what_the_raw_answers_say(study):
    answers, _ = read_parquet(study.results / f"answers/{MODEL}/baseline.parquet")
    closed = answers[answers["prompt"] == "closed"]
    expected = 100 * (closed["raw"].str.extract(r"(\d+)")[0].astype(float) == closed["truth"]).mean()
    row = table(study, "accuracy").query("dataset == 'baseline' and prompt == 'closed'").iloc[0]
    assert (row["n"], row["accuracy"]) == (32, pytest.approx(expected))


def test_probes_come_with_their_controls(study):
    probes = pd.read_csv(study.results / f"probes/{MODEL}/baseline.csv")
    names = "Enc V_mean V_last H_mean H_last Answer Lens Lens_digits Out area pixels"
    assert set(probes["representation"]) == set(names.split())
    assert sorted(probes.query("representation == 'H_last' and split == 'layout'")["layer"]) == [1, 1, 2, 2, 3, 3]


def test_heads_are_tested_everywhere_and_by_generation_where_counts_pass_nine(study):
    repair = table(study, "repair").query("method == 'rows'").set_index(["train", "test"])
    tests = {*SCENES, "bpc", "orchard"} - {"training", "recognition"}
    assert set(repair.index) == {(train, test) for train in ("training", "orchard") for test in tests}
    by_generation = repair[repair["readout"] == "generation"]
    assert set(by_generation.index) == {pair for pair in repair.index if "orchard" in pair}
    assert (by_generation["before"] == by_generation["before_generated"]).all()
    assert (repair.loc[("orchard", "orchard"), "n"], repair.loc[("training", "orchard"), "n"]) == (9, 45)


def test_tables_give_the_real_n_and_say_what_was_skipped(study):
    assert table(study, "accuracy").set_index("dataset").loc["bpc", "n"] == 7
    reasons = table(study, "skipped").query("dataset == 'bpc'").set_index("stage")["reason"]
    assert "repair needs 18 training samples" in reasons["repair"]
    assert "'=1+1" in set(table(study, "accuracy_by_label")["label"])


def test_the_quantifier_branch_runs_on_the_real_ratings(study, reference):
    ours = table(study, "quantifier_humans").merge(pd.read_csv(reference / "vaquum/lme4_fit.csv"), on=["kind", "term"])
    assert len(ours) == 58
    assert (ours["estimate_x"] - ours["estimate_y"]).abs().max() < 0.001
    alignment = table(study, "quantifier_alignment").query("score == 'logprob' and level == 'image'")
    assert set(alignment["n"]) == {1084}
    assert alignment["spearman"].notna().all()
    assert set(table(study, "quantifier_curves")["dataset"]) == {"vaquum", "quantifier-scenes", "orchard-sample"}


def test_the_report_opens_offline_with_every_image_and_users_text_as_text(study, tmp_path):
    page = (study.results / "report.html").read_text()
    assert "<b>?" not in page and "<b> are there" not in page
    assert all(link.startswith(("data:", "#")) for link in re.findall(r'(?:src|href)="([^"]*)"', page))
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync"
    flags += " --disable-component-update --enable-logging=stderr --dump-dom" + " --no-sandbox" * (os.geteuid() == 0)
    # The page allows no script, so a copy gets one that counts the images that decoded.
    count = "onload = () => document.title = [...document.images].filter(image => image.naturalWidth).length"
    (tmp_path / "page.html").write_text(
        page.replace("style-src", "script-src 'unsafe-inline'; style-src") + f"<script>{count}</script>"
    )
    line = [chromium, *flags.split(), f"--user-data-dir={tmp_path}/profile", (tmp_path / "page.html").as_uri()]
    shown = subprocess.run(line, capture_output=True, text=True, timeout=120)
    assert f"<title>{page.count('<img ')}</title>" in shown.stdout
    assert ":CONSOLE" not in shown.stderr


@pytest.mark.parametrize("stage", ["counting", "repair", "quantifier"])
def test_no_labels_collide_with_twelve_models(study, stage):
    models = [f"llava-interleave-{size}b" for size in range(1, 13)]
    _, names = drawn_from_tables(Plan(load_config(study.config)))[stage]
    tables = read_tables(study.results.glob("tables/*.csv"))
    for name, rows in tables.items():
        if "model" in rows:
            own = rows["model"] == MODEL
            tables[name] = pd.concat([rows[~own], *(rows[own].assign(model=model) for model in models)])
    draw = import_module(f"countlens.report.{stage}_figures").draw
    for name in set(names) - {"quantifier_curves_vaquum", "quantifier_curves_photos", "quantifier_alignment_ratings"}:
        assert collisions(draw(name.replace(MODEL, models[0]), tables, models)) == [], name


def test_snakemakes_report_has_each_figure_under_its_question(study, tmp_path):
    snakemake(study.folder, study.config, "--report", str(tmp_path / "report.html"), root=study.root)
    page = (tmp_path / "report.html").read_text()
    results, categories = (
        json.loads(re.search(f'var {name} = ({{".*);', page)[1]) for name in ("results", "categories")
    )
    assert {str(path.relative_to(study.folder)) for path in study.results.glob("figures/**/*.png")} < set(results)
    assert all(result["caption"] and "system-message" not in result["caption"] for result in results.values())
    layers = f"results/figures/layers/{MODEL}/baseline.png"
    assert layers in categories["3. Where is the count lost?"]["Other"]
    assert "linear probe" in results[layers]["caption"]


def test_an_export_generates_the_studys_answers_without_countlens(study, tmp_path, capsys):
    assert main(["export", "-d", str(study.folder), "--train", "orchard", "-o", str(tmp_path / "model")]) == 0
    assert "| `baseline` | 32 | generation |" in (tmp_path / "model/README.md").read_text()
    assert main(["export", "-d", str(study.folder), "-o", str(tmp_path / "model")]) == 2
    assert main(["export", "-d", str(study.folder), "--train", "bpc", "-o", str(tmp_path / "other")]) == 2
    assert re.search("already exists.*\n.*was not trained", capsys.readouterr().err)

    files = [
        tmp_path / "model",
        study.results / "datasets/baseline.parquet",
        study.results / f"answers/{MODEL}/baseline.parquet",
    ]
    printed = subprocess.check_output([sys.executable, Path(__file__).with_name("plain_transformers.py"), *files])
    predicted = pd.read_parquet(study.results / f"readouts/{MODEL}/orchard/baseline.parquet").query("method == 'rows'")
    generated = predicted["id"].map(json.loads(printed))
    assert len(generated) == 32
    for ours, theirs in zip(predicted["raw"], generated, strict=True):
        assert ours.startswith(theirs) if theirs[-1:].isdigit() else ours == theirs  # Ours finishes a number.


def rerun(study, *changes):
    """The jobs that are planned after setting each (path, value) in the config."""
    config = copy.deepcopy(study.config)
    for path, value in changes:
        *parents, key = path.split(".")
        place = config
        for parent in parents:
            place = place.setdefault(parent, {})
        place[key] = value
    return planned(study.folder, config, root=study.root)


def inferred(jobs):
    return {job[1:3] for job in jobs if job[0] == "infer"}


def rules(jobs):
    return {job[0] for job in jobs}


@contextmanager
def edited(path, change):
    before, times = path.read_bytes(), (path.stat().st_atime_ns, path.stat().st_mtime_ns)
    path.write_bytes(change(before))
    try:
        yield
    finally:
        path.write_bytes(before)
        os.utime(path, ns=times)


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
    ]
    assert rules(rerun(study, *changes)) == {"write_report", "all"}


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


@pytest.mark.parametrize(
    ("file", "added", "expected", "spared"),
    [
        ("src/countlens/models/generative.py", b"# A comment.\n", set(), {"all"}),
        ("workflow/scripts/infer.py", b"# A comment.\n", set(), {"all"}),
        ("src/countlens/models/dual.py", b"X = 1\n", set(), {"all"}),
        ("src/countlens/report/style.py", b"X = 1\n", {"draw_counting", "draw_layers"},
         {*MODEL_RULES, "counting_tables"}),
        ("src/countlens/scoring/parsing.py", b"X = 1\n", {"counting_tables", "score_probes"},
         {*MODEL_RULES, "probe_layers", "train_rows"}),
        ("src/countlens/probing/folds.py", b"X = 1\n", {"probe_layers"}, {*MODEL_RULES, "counting_tables"}),
        ("src/countlens/models/anatomy.py", b"X = 1\n", MODEL_RULES, {"draw_scenes", "fetch_model"}),
    ],
)  # fmt: skip
def test_an_edit_reruns_the_stages_that_it_can_alter(study, file, added, expected, spared):
    with edited(study.root / file, lambda code: code + added):
        found = rules(rerun(study))
    assert expected <= found
    assert not spared & found
