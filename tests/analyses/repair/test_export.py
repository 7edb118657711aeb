"""Choosing a repair and exporting it, on constructed study folders, with a method that the test itself adds."""

import hashlib
import json
import os
import shutil
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

from countlens.analyses.repair.card import Description, warnings_about
from countlens.analyses.repair.choice import find_repair
from countlens.analyses.repair.export import export
from countlens.analyses.repair.measured import measured_wording
from countlens.analyses.repair.methods import MODEL_REPAIRS
from countlens.analyses.repair.methods.method import ModelRepair
from countlens.analyses.repair.repaired import write_repaired_record
from countlens.analyses.repair.stamps import ModelRepairStamp
from countlens.analyses.repair.tables import make
from countlens.analyses.repair.tensors import write_tensors
from countlens.cli import main
from countlens.core.errors import InputError
from countlens.core.parquet import write_parquet
from countlens.core.records import Record, write_record
from countlens.core.stamps import read_stamp, running_job
from countlens.datasets.file import DatasetStamp, write_dataset
from countlens.datasets.photos.sketches import sketch
from countlens.inference.batching import images_of
from countlens.inference.conformance import check_rows
from countlens.inference.specs import AnswersStamp, Asking, WayOfAsking
from countlens.models.local.pretrained import load_processor
from countlens.models.provenance import Wording
from countlens.models.record import ModelRecord
from countlens.scoring.writing import write_tables
from countlens.study.currency import changed_inputs, current_warnings, last_plan
from tests.workflow.studies import photo

OFFSET = ModelRepair("offset", "An offset", train="drill", weights="results/offsets/{model}/{seed}/offset.safetensors")
CLOSED = WayOfAsking(
    name="closed", prompt=("{question}", "One of {options}."), question="How many {label}?", max_new_tokens=5
)


def store(study, model, train, method, seed, revision="abc", content=""):
    pattern = "results/heads/{model}/{train}/{method}-{seed}.safetensors"
    if method in MODEL_REPAIRS:
        pattern = MODEL_REPAIRS[method].weights
    names = {"model": model, "train": train, "method": method, "seed": seed}
    path = study / pattern.format(**names)
    stamp = ModelRepairStamp(**names, checkpoint="org/m", revision=revision, dtype="float32", contents={train: content})
    write_tensors(path, {}, stamp)
    return path


def test_options_that_are_left_open_take_the_only_value_or_their_default(tmp_path):
    with pytest.raises(InputError, match="holds no trained head"):
        find_repair(tmp_path, None, None, None, None)
    adapter = store(tmp_path, "m", "practice", "adapter", 3)
    assert find_repair(tmp_path, None, None, None, None) == adapter

    default = store(tmp_path, "m", "training", "rows", 2)
    store(tmp_path, "m", "training", "rows", 10)
    full = store(tmp_path, "m", "training", "full", 2)
    photos = store(tmp_path, "m", "orchard", "full", 10)
    assert find_repair(tmp_path, None, None, None, None) == default
    assert find_repair(tmp_path, None, None, "full", None) == full
    assert find_repair(tmp_path, None, "orchard", None, None) == photos
    assert find_repair(tmp_path, None, "practice", None, None) == adapter
    assert find_repair(tmp_path, None, None, "adapter", None) == adapter
    with pytest.raises(InputError, match="has repairs for --seed 2, 10"):
        find_repair(tmp_path, None, None, None, 3)

    store(tmp_path, "other", "training", "rows", 2)
    with pytest.raises(InputError, match="has repairs for MODEL m, other"):
        find_repair(tmp_path, None, None, None, None)
    store(tmp_path, "other", "training", "rows", 0)
    assert find_repair(tmp_path, "m", None, None, None) == default


@pytest.fixture
def offset_method(monkeypatch):
    def write(weights, base, folder):
        shutil.copytree(base.folder(), folder, dirs_exist_ok=True)
        load_processor(base).save_pretrained(folder)
        (folder / "offset.bin").write_bytes(weights.read_bytes())
        return Description("an offset added", ["It adds one."])

    monkeypatch.setitem(MODEL_REPAIRS, OFFSET.name, OFFSET)
    package = "countlens.analyses.repair.methods.offset"
    monkeypatch.setitem(sys.modules, f"{package}.export", SimpleNamespace(export=write))
    monkeypatch.setitem(sys.modules, f"{package}.plan", SimpleNamespace(check=lambda _: None))


SAMPLES = pd.DataFrame({"id": list("abcd"), "label": "cats", "count": [2, 2, 2, 1], "group": range(4)})
SAMPLES["split"] = ["train", "validation", "test", "test"]
GAINS = Path("results/tables/repair.csv")


def write_trained_study(base):
    """In the working directory. Returns the weights of a repair that learned from the photos called drill."""
    for name in ("baseline", "drill", "side-effects"):
        images = [("", photo(count)) for count in range(4)]
        write_dataset(Path(f"results/datasets/{name}.parquet"), SAMPLES, images, DatasetStamp(photos=name == "drill"))
    base = replace(base, name="m")
    base.write(Path("results/models/m.json"))
    content = read_stamp(Path("results/datasets/drill.parquet"), DatasetStamp).content
    weights = store(Path(), "m", "drill", "offset", 0, base.revision, content)
    write_repaired_record(base, weights, read_stamp(weights, ModelRepairStamp), Path("results/models/m+offset-0.json"))
    return weights


def write_tests(repair):
    """The base says 1 to everything and the repaired model 2, where three of four counts are 2."""
    datasets = sorted(Path("results/datasets").iterdir())
    run = {"checkpoint": "org/m", "revision": "abc", "dtype": "float32", "device": "cpu", "batch_size": 1}
    run |= {"content": read_stamp(datasets[0], DatasetStamp).content, "prompt": "closed"}
    inputs = {"datasets": datasets, "repairs": [repair], "heads": [], "readouts": [], "side_effects": []}
    inputs |= {"answers": [], "other_tasks": []}
    for model, raw in {"m": "1", "m+offset-0": "2"}.items():
        stamp = AnswersStamp(**run, model=model, settings=Asking(dtype="float32", ways=[CLOSED]))
        answers = pd.DataFrame({"id": SAMPLES["id"], "prompt": "closed", "truth": SAMPLES["count"], "raw": raw})
        inputs["answers"].append(Path(f"results/answers/{model}/baseline.parquet"))
        write_parquet(inputs["answers"][-1], answers, stamp)
        replies = pd.concat([answers, pd.DataFrame({"id": ["x"], "prompt": "rewriting", "raw": "yes"})])
        inputs["other_tasks"].append(Path(f"results/other_tasks/{model}.parquet"))
        write_parquet(inputs["other_tasks"][-1], replies.assign(question="?", method="original", seed=0), stamp)
    write_tables(make(inputs, {}), [GAINS, GAINS.with_stem("side_effects")])
    write_record(GAINS, Record(key="k", inputs={str(path): "first" for path in [repair, *inputs["answers"]]}))


@pytest.fixture
def study(offset_method, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(running_job, "key", "first")
    monkeypatch.setattr("countlens.analyses.repair.tables.shared_photos", lambda *_: [])
    return tmp_path


def test_a_new_method_is_tabulated_and_exported_once_these_weights_are_tested(study, load, tiny, monkeypatch):
    checkpoint = shutil.copytree(tiny("smolvlm-500m")["checkpoint"], study / "base")
    (checkpoint / "LICENSE").write_text("Free")
    base = load("smolvlm-500m", checkpoint=str(checkpoint)).record
    weights = write_trained_study(replace(base, checkpoint="base"))
    repaired = ModelRecord.read(Path("results/models/m+offset-0.json"))
    assert (repaired.name, repaired.repair.trained_on) == ("m+offset-0", ("drill",))
    assert repaired.repair.folder == str(study / weights.parent)

    with pytest.raises(InputError, match="has not been tested"):
        export(None, study / "out", study, None, None, None)
    write_tests(weights)
    folder = export(None, study / "out", study, None, None, None, warnings=["m says\n<b>1</b>."])
    card = (folder / "README.md").read_text()
    assert "# `base` with an offset added for counting\n\nIt adds one.\n" in card and "applies: LICENSE" in card
    assert 'closed: "How many {label}? One of {options}."' in card
    assert "| `baseline` | closed | 4 | generation | 25.0 | 75.0 | +50.0" in card
    assert "| 25.0 | 75.0 | +0.0 (" in card  # Always saying 2 is as good as the repair.
    assert "| closed | 1 to 9 | 4 | 25.0 | 75.0 | +50.0" in card
    assert "| rewriting | 1 | 100.0" in card
    assert "\n\n    m says <b>1</b>.\n" in card
    provenance = json.loads((folder / "countlens.json").read_text())
    assert set(provenance["learned_photos"]) == {hashlib.sha256(photo(count)).hexdigest() for count in (0, 1)}
    assert set(provenance["learned_sketches"]) == {sketch(photo(count)) for count in (0, 1)}

    with pytest.raises(InputError, match="PEFT folder can't hold"):
        export(None, study / "peft", study, None, "offset", None, adapter_only=True)
    monkeypatch.setattr(running_job, "key", "second")
    store(study, "m", "drill", "offset", 0, base.revision)
    with pytest.raises(InputError, match="has not been tested"):
        export(None, study / "again", study, None, None, None)


def test_an_export_takes_along_the_open_question_of_the_latest_answers(study):
    model = ModelRecord("m", "org/m", "abc", local=False)
    run = {"model": "m", "checkpoint": "org/m", "revision": "abc", "dtype": "float32", "device": "cpu"}

    def answered(dataset, time, *ways):
        settings = Asking(dtype="float32", ways=ways)
        stamp = AnswersStamp(**run, batch_size=1, content="", prompt="closed", settings=settings)
        write_parquet(file := Path(f"results/answers/m/{dataset}.parquet"), pd.DataFrame({"id": ["a"]}), stamp)
        os.utime(file, (time, time))

    answered("clustered", 3, CLOSED)
    assert measured_wording(study, model) is None
    brief = WayOfAsking(name="open", prompt=("Be brief.", "{question}"), question="Any {label}?", max_new_tokens=9)
    answered("dropped", 1, brief.model_copy(update={"question": "Earlier {label}?"}))
    answered("baseline", 2, CLOSED, brief)
    assert measured_wording(study, model) == Wording(prompt="Be brief. Any {label}?", max_new_tokens=9)


def test_answers_that_are_newer_than_the_tables_stop_the_export(study, monkeypatch, capsys):
    write_tests(write_trained_study(ModelRecord("m", "org/m", "abc", local=False)))
    assert changed_inputs(GAINS) == []
    monkeypatch.setattr(running_job, "key", "after the prompt changed")
    answers = Path("results/answers/m/baseline.parquet")
    write_parquet(answers, pd.read_parquet(answers), read_stamp(answers, AnswersStamp))
    assert main(["export"]) == 2 and f"changes {answers}" in capsys.readouterr().err
    assert not Path("exports").exists()


def test_the_warnings_are_the_reports_unless_that_is_older_than_the_gains(study):
    write_tests(write_trained_study(ModelRecord("m", "org/m", "abc", local=False)))
    GAINS.with_stem("warnings").write_text("warning\nOf the report.\n")
    write_record(GAINS.with_stem("diagnosis"), Record(key="d", inputs={str(GAINS): "k"}))
    assert current_warnings(GAINS, last_plan()) == ["Of the report."]
    write_record(GAINS.with_stem("diagnosis"), Record(key="d", inputs={str(GAINS): "older"}))
    assert "Of the report." not in current_warnings(GAINS, last_plan())


def test_a_card_has_every_warning_but_those_about_other_models_alone():
    repair = SimpleNamespace(model="m", method="adapter", seed=0)
    kept = ["Of m, 3 are unread.", "It is said of m+adapter-0.", "m-2 and m differ.", "bpc lacks a quarter."]
    others = ["m-2 is constant.", "So is m+adapter-1."]
    assert warnings_about(repair, kept + others, ["m", "m-2", "m+adapter-0", "m+adapter-1"]) == kept


@pytest.mark.slow
@pytest.mark.parametrize("name", ["smolvlm-500m", "qwen3.5", "gemma3", "paligemma2", "blip2", "llava-next"])
def test_the_cards_code_gives_the_answers_of_the_study(study, load, name):
    """The tiny checkpoints ask for sampling and a strong repetition penalty."""
    model = load(name)
    write_tests(write_trained_study(model.record))
    folder = export(None, study / "out", study, None, None, None)
    assert "repetition_penalty" not in (folder / "generation_config.json").read_text()
    names = {"FOLDER": str(folder)}
    exec((folder / "README.md").read_text().partition("```python\n")[2].partition("\n```")[0], names)
    for image in images_of(check_rows())[:2]:
        measured = model.generate(next(model.read(model.prepare([image], [["How many?"]]))), 5).texts[0]
        answer = names["ask"](image, "How many?")
        assert measured.startswith(answer) if answer[-1:].isdigit() else measured == answer  # Ours finishes a number.
