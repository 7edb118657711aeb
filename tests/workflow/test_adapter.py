"""A tiny study whose repair is an adapter, trained on scenes and on one of two photo folders. It patches too."""

import json
import shutil
import stat
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

from countlens.analyses.causal.plan import INTERVENTIONS
from countlens.analyses.repair.methods.adapter.plan import ADAPTERS
from countlens.analyses.repair.steps import GENERATION
from countlens.cli import main
from countlens.core.parquet import read_parquet, write_parquet
from countlens.inference.gather import ShardStamp
from tests.report.reading import report_text
from tests.workflow.signatures import require_golden
from tests.workflow.studies import (
    MODEL,
    SMALL_ADAPTER,
    changed,
    copy_results,
    photo_folder,
    snakemake,
    tiny_study,
    warm_python,
)

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("adapter")]

REPAIRED = f"{MODEL}+adapter-0"
PLACES = ["vision", "connector", "early", "middle", "late"]


@pytest.fixture(scope="module")
def study(tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("adapter")
    config = tiny_study(tiny, datasets=["baseline"], prompts={"reworded": "Tally the {label}."})
    shutil.copytree(config["catalog"][MODEL]["checkpoint"], folder / "base")
    (folder / "base/README.md").write_text("---\nlicense: apache-2.0\n---\n")
    config["catalog"][MODEL] |= {"checkpoint": str(folder / "base"), "published": "Qwen2-VL"}
    config["photos"] = {
        "mixed": photo_folder(folder / "mixed", [1, 2] * 5),
        "far": photo_folder(folder / "far", [1, 2]),
    }
    config["probes"]["splits"] = ["layout"]
    config["repair"] = {"methods": ["adapter"], "seeds": [0], "adapter": SMALL_ADAPTER | {"photos": ["mixed"]}}
    config["repair"]["adapter"]["learning_rate"] = 0.01
    config["repair"]["adapter"]["sweep"] = {"places": PLACES, "scenes": 4, "parameters": 1500}
    config["causal"] = {"models": [MODEL], "pairs": 2, "strengths": [1, 4]}
    output = snakemake(folder / "run", config)
    return SimpleNamespace(folder=folder / "run", results=folder / "run/results", config=config, output=output)


def table(results, name):
    return pd.read_csv(results / f"tables/{name}.csv")


def test_the_adapted_model_is_studied_like_any_other_but_never_on_what_it_learned(study):
    splits = pd.read_parquet(study.results / "datasets/mixed.parquet")["split"]
    sizes = {("baseline", prompt): 32 for prompt in ("closed", "open", "reworded")}
    sizes |= {("mixed", "open"): (splits == "test").sum(), ("far", "open"): 2}
    repair = table(study.results, "repair")
    assert set(zip(repair["model"], repair["train"], repair["method"], strict=True)) == {(MODEL, "practice", "adapter")}
    without_the_copy = sizes | {("far", "open"): 1}
    assert dict(repair.set_index(["test", "prompt"])["n"]) == without_the_copy
    accuracy = table(study.results, "accuracy").set_index(["model", "dataset", "prompt"])["n"]
    assert dict(accuracy[REPAIRED]) == without_the_copy and accuracy[MODEL, "mixed", "open"] == 10
    assert list(table(study.results, "baseline")["model"]) == [MODEL]
    assert set(table(study.results, "published_counting")["model"]) == {MODEL}
    probes = table(study.results, "probes").query("dataset == 'baseline'")
    assert set(probes["model"]) == {MODEL, REPAIRED}
    assert f'{REPAIRED} on baseline"' in (study.results / "report.html").read_text()  # Its figure of the layers
    assert "Is a repair worth using?" in study.output and "An adapter takes baseline (" in report_text(study.results)
    assert table(study.results, "adapter_training")["kept"].sum() == 1
    assert "far are copies of photos that the repair trains on in mixed" in study.output


def test_gains_and_harms_are_what_the_raw_answers_say(study, tmp_path):
    copy_results(study.folder, tmp_path)
    for model, right in ((MODEL, {"closed": 8, "open": 16}), (REPAIRED, {"closed": 24, "reworded": 4})):
        answers, stamp = read_parquet(
            path := (tmp_path / f"results/answers/{model}/baseline.parquet").resolve(), ShardStamp
        )
        hit = answers.groupby("prompt").cumcount() < answers["prompt"].map(right)
        write_parquet(path, answers.assign(raw=(answers["truth"] + ~hit).astype(str), cut_off=False)[::-1], stamp)
        answers, stamp = read_parquet(path := (tmp_path / f"results/other_tasks/{model}.parquet").resolve(), ShardStamp)
        differs = (answers["prompt"] == "photographs") & answers["question"].str.startswith("Guess")
        write_parquet(path, answers.assign(raw=differs.map({True: model, False: "0"}), cut_off=False), stamp)
    snakemake(tmp_path, study.config, "results/tables/repair.csv")
    repair = table(tmp_path / "results", "repair").query("test == 'baseline'")
    expected = [["closed", 25, 75, 50], ["open", 50, 0, -50], ["reworded", 0, 12.5, 12.5]]
    assert repair[["prompt", "before", "after", "gain"]].to_numpy().tolist() == expected
    unchanged = table(tmp_path / "results", "side_effects").set_index("prompt")["unchanged"]
    assert (unchanged["photographs"], unchanged["rewriting"]) == (50, 100)


def test_an_export_is_readable_by_others_and_answers_as_the_study_did(study, tmp_path, capsys):
    kept = table(study.results, "adapter_training").query("kept")["step"].item()
    images = (
        SMALL_ADAPTER["scenes"] + (pd.read_parquet(study.results / "datasets/mixed.parquet")["split"] == "train").sum()
    )
    for name, flags in (("merged", ["--method", "adapter"]), ("alone", ["--adapter-only"])):
        folder = tmp_path / name
        assert main(["export", "-d", str(study.folder), "-o", str(folder), *flags]) == 0
        assert all(file.stat().st_mode & stat.S_IROTH for file in (folder, *folder.iterdir()))
        card = (folder / "README.md").read_text()
        facts = [
            '\nlicense: "apache-2.0"\n',
            "`practice`",
            "Tally the {label}.",
            "| photographs |",
            "| `far` | open | 1 |",
        ]
        assert [fact for fact in facts if fact not in card] == []
        assert f"step {kept}, which had seen {min(4 * kept, images)} of those" in card
        stored = study.results / f"answers/{REPAIRED}/baseline.parquet"
        script = Path(__file__).with_name("plain_transformers.py")
        line = [warm_python(), script, folder, study.results / "datasets/baseline.parquet", stored]
        generated = json.loads(subprocess.check_output(line))
        for row in pd.read_parquet(stored).query("prompt == 'closed'").itertuples():
            assert row.raw.startswith(theirs) if (theirs := generated[row.id])[-1:].isdigit() else row.raw == theirs
    assert not (tmp_path / "alone/config.json").exists() and not list(tmp_path.glob("merged/adapter_*"))
    assert main(["export", "-d", str(study.folder), "--method", "rows", "--adapter-only"]) == 2
    assert "Drop --adapter-only" in capsys.readouterr().err


def test_the_output_is_that_of_its_declared_version(study):
    patterns = [
        "datasets/practice.parquet",
        "anchors/photos.parquet",
        "adapters/**/*.safetensors",
    ]
    require_golden(study.results, "adapters", ADAPTERS, [*patterns, "places/*.parquet"])
    require_golden(study.results, "other-tasks", GENERATION, [f"other_tasks/{MODEL}.*"])
    require_golden(study.results, "interventions", INTERVENTIONS, ["causal/*/*.parquet"])


def test_patching_and_the_sweep_of_places_reach_the_report(study):
    causal = table(study.results, "causal").set_index(["experiment", "site", "layer"]).sort_index()
    assert list(causal.loc[[("patch", "image", 0), ("patch", "image", 3)], "effect"]) == pytest.approx([1, 0], abs=1e-2)
    assert causal.loc[("patch", "answer", 3), "n"] == 4  # From both shards, in both directions
    assert {"patch-vision", "steer", "steer-random"} <= set(causal.index.get_level_values(0))
    places = table(study.results, "causal_places")
    assert list(places["place"]) == PLACES and list(places["first_layer"]) == [0, 0, 1, 2, 3]
    assert list(places["parameters"]) == pytest.approx([1500] * 5, rel=0.1) and places["effect"].nunique() == 5
    page = report_text(study.results)
    assert "too weak to say where the count passes" in page and "Of the adapters of equal size" in page
    assert "rests on 2 chains" in page


def test_the_adapter_takes_the_place_that_did_best_in_validation(study, tmp_path):
    copy_results(study.folder, tmp_path)
    config = changed(study.config, ("repair.adapter.sweep.choose", True))
    output = snakemake(tmp_path, config, f"results/models/{REPAIRED}.json")
    assert "rule train_adapter" in output and "rule sweep_places" not in output
    best = pd.read_parquet(study.results / f"places/{MODEL}.parquet").groupby("place")["loss_after"].sum().idxmin()
    part = dict(zip(PLACES, ["vision_model", "connector", *(f"text_model.layers.{i}" for i in range(3))], strict=True))
    adapter = json.loads((tmp_path / f"results/adapters/{MODEL}/practice/0/adapter_config.json").read_text())
    assert adapter["r"] == 2 and {part[best] in name for name in adapter["target_modules"]} == {True}
