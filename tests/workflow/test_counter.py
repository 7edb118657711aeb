"""A counter through the workflow and the commands, on tiny models."""

import json
import sys
from types import SimpleNamespace

import pandas as pd
import pytest

import countlens
from countlens.analyses.repair.methods.counter.plan import COUNTERS
from countlens.cli import main
from countlens.core.errors import InputError
from countlens.study.loading import load_config
from tests.analyses.repair.counter.planted import photo_folder
from tests.report.reading import report_text
from tests.workflow.signatures import require_golden
from tests.workflow.studies import MODEL, changed, expensive, planned, snakemake, tiny_study, warm_python
from tests.workflow.studies import photo_folder as folder_of_counts

pytestmark = pytest.mark.xdist_group("counter study")

SMALL = {"scenes": 6, "validation_scenes": 2, "max_count": 6, "steps": 6, "probe_scenes": 4}
REPAIRED = f"{MODEL}+counter-0"


def command(capsys, *arguments):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "executable", str(warm_python()))
        status = main(list(map(str, arguments)))
    output = capsys.readouterr()
    return status, output.out + output.err


@pytest.fixture(scope="module")
def study(tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("counter")
    photo_folder(folder / "orchard", 10, size=(48, 32), most=4)
    config = tiny_study(tiny, [MODEL, "siglip-base"], datasets=["baseline"], probes={"datasets": []})
    config["inference"] |= {"shard_size": 500, "check": False}
    config["photos"] = {"orchard": {"path": str(folder / "orchard"), "probe": False}}
    config["repair"] = {"methods": ["counter"], "seeds": [0], "counter": SMALL}
    snakemake(folder / "run", config)
    return SimpleNamespace(folder=folder / "run", results=folder / "run/results", config=config)


@pytest.mark.slow
def test_each_answer_is_the_number_of_its_points_and_other_answers_stay(study):
    for model in (REPAIRED, "siglip-base+counter-0"):
        answers = pd.read_parquet(study.results / f"answers/{model}/baseline.parquet")
        assert list(answers["raw"]) == [str(len(json.loads(points))) for points in answers["points"]]
    tables = {path.stem: pd.read_csv(path) for path in study.results.glob("tables/*.csv")}
    assert set(tables["repair"].query("method == 'counter'")["test"]) == {"baseline", "orchard"}
    assert set(tables["side_effects"]["unchanged"].dropna()) == {100}
    gate = tables["counter_gate"].set_index("kind")
    assert gate.loc["plain count", "opens"] > 80 and gate.loc["all near misses", "unchanged"] >= 99.5
    depth = tables["counter_depth"].query("model == @MODEL")
    assert list(depth["encoder"]) == 3 * ["random"] + 3 * ["trained"]
    assert list(depth["block"]) == 2 * ["1", "2", "connector"]
    page = report_text(study.results)
    assert "After which blocks can the objects be read?" in page and "always answering" in page


@pytest.mark.slow
def test_a_counter_is_asked_only_about_test_photos(study):
    samples = pd.read_parquet(study.results / "datasets/orchard.parquet")
    answers = pd.read_parquet(study.results / f"answers/{REPAIRED}/orchard.parquet")
    assert set(answers["id"]) == set(samples.query("split == 'test'")["id"])


@pytest.mark.slow
def test_a_new_setting_trains_again_and_asks_the_base_model_nothing(study):
    assert not expensive(planned(study.folder, study.config))
    jobs = expensive(planned(study.folder, changed(study.config, ("repair.counter.max_tiles", 99))))
    assert ("train_counter", MODEL, "0") in jobs
    assert {job[1] for job in jobs if job[0] == "infer"} == {REPAIRED, "siglip-base+counter-0"}


@pytest.mark.slow
def test_the_scenes_are_those_of_the_declared_version(study):
    require_golden(study.results, "counter", COUNTERS, ["datasets/crowded.parquet"])


@pytest.mark.slow
def test_repair_exports_a_counter_that_load_and_evaluate_take(tiny, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    objects = photo_folder(tmp_path / "My orchard", 14, size=(48, 32), most=4)
    (tmp_path / "run").mkdir()
    (tmp_path / "run/repair.yaml").write_text(
        "{datasets: [], quantifiers: {models: []}, inference: {check: false}, "
        "repair: {methods: [counter], seeds: [0], counter: {steps: 80, other_answers: false}}}"
    )
    status, output = command(capsys, "repair", tiny(MODEL)["checkpoint"], "My orchard", "-d", "run", "--cores", 1)
    assert status == 0, output
    assert (
        "a test split of 14 groups of photos would be too small" in output
        and "On berries, cross-validated over 14 photos" in output
    )
    export = tmp_path / "exports/my-orchard-counter"
    card = (export / "README.md").read_text()
    assert "| berries |" in card and "Plain transformers loads only the base model" in card
    assert b"0.png" not in (export / "counter.safetensors").read_bytes()

    berries = sum(name == "berry" for name, *_ in objects["3.png"])
    model = countlens.load(export)
    assert model.count("My orchard/3.png", "berries").value == berries
    assert model.ask("My orchard/3.png", "How many berries are there?") == str(berries)

    photo_folder(tmp_path / "new", 6, size=(48, 32), most=4, seed=1)
    status, output = command(capsys, "evaluate", export, "new", "--cores", 1)
    assert status == 0, output
    assert pd.read_csv("runs/new/results/tables/accuracy.csv")["accuracy"].min() > 80


def test_labels_without_places_are_refused_with_what_a_counter_needs(tiny, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    photos = folder_of_counts(tmp_path / "counts", [1, 2, 3])
    status, output = command(capsys, "repair", tiny(MODEL)["checkpoint"], "counts")
    assert status == 2 and "A counter learns from where each object is" in output
    with pytest.raises(InputError, match=r"photos\.counts: A counter learns from where"):
        load_config({"datasets": [], "photos": {"counts": photos}, "repair": {"methods": ["counter"]}})


@pytest.mark.parametrize("entry", [{"kind": "served", "url": "http://localhost:1/v1"}, {"library": "molmo"}])
def test_a_model_without_a_grid_of_patches_is_refused_while_planning(entry):
    keys = {"models": ["mine"], "catalog": {"mine": {"checkpoint": "org/name", **entry}}}
    with pytest.raises(InputError, match="mine can't get a counter, since"):
        load_config(keys | {"repair": {"methods": ["counter"]}})
