"""The command and `countlens.load` with an exported counter of random weights, whose own `count` is the truth."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import countlens
from benchmarks.count import pace
from benchmarks.untrained_counter import save_untrained_counter
from countlens.core.errors import InputError
from countlens.datasets.file import read_samples
from countlens.datasets.photos.folder import build_folder
from countlens.datasets.photos.sketches import sketch
from countlens.datasets.specs import PhotoFolder
from countlens.models.counter.counter import load_counter
from countlens.models.counter.vocabulary import PhotoClass, Subject
from countlens.models.local.fetch import fetch_model
from countlens.models.local.generative import WhiteBox
from countlens.models.local.runtime import choose_runtime
from countlens.models.provenance import Provenance
from countlens.models.specs import ModelSource
from countlens.new_photos.page import PAGE
from tests.new_photos.conftest import table
from tests.tiny import reciting

CLASSES = [PhotoClass(label="red cells", other_names=("RBC",)), PhotoClass(label="platelets")]


def photo(seed):
    return Image.fromarray(np.random.default_rng(seed).integers(256, size=(8, 12, 3), dtype=np.uint8)).resize((96, 64))


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    """Its base model always says "no". It was trained on photo 0, as another file."""
    folder = tmp_path_factory.mktemp("counter")
    base = ModelSource(checkpoint=reciting(folder / "base", "no</s>"))
    export = save_untrained_counter(base, CLASSES, folder / "export")
    photo(0).save(folder / "0.bmp")
    Provenance(learned_photos=("0",), learned_sketches=(sketch((folder / "0.bmp").read_bytes()),)).write(export)
    return export


@pytest.fixture(scope="module")
def expected(export):
    """The counts of the two classes in each of three photos."""
    counter = load_counter(fetch_model("own", ModelSource(checkpoint=str(export))), choose_runtime("cpu", "float32"))
    counts = [counter.count(photo(seed), [Subject(one.label) for one in CLASSES]) for seed in range(3)]
    assert len({count.points for of_photo in counts for count in of_photo}) > 3
    return counts


@pytest.fixture
def float32(tmp_path):
    (file := tmp_path / "float32.yaml").write_text("inference: {device: cpu, dtype: float32}")
    return file


def refuse_the_base_model(patch):
    patch.setattr(WhiteBox, "__init__", lambda *_: pytest.fail("the base model was loaded"))


def test_a_counter_counts_its_classes_and_only_ticked_points_are_read_back(
    count, export, expected, float32, monkeypatch
):
    refuse_the_base_model(monkeypatch)
    Path("photos").mkdir()
    for seed in range(3):
        photo(seed).save(f"photos/{seed}.png")
    Path("photos/bad.png").write_text("?")
    said = count(export, "photos", "-o", "out.csv", "--marked", "marked", "--config", float32)
    rows = table("out.csv")
    assert list(rows["label"]) == ["red cells", "platelets"] * 4 and "The question" not in said
    assert list(rows["count"]) == [str(one.value) for of_photo in expected for one in of_photo] + ["", ""]
    assert set(rows["low"]) == {""}  # It has no calibration.
    assert "trained on 1 photo, and too few others" in said and "random sample" not in said
    assert set(table("out-to-check.csv")["file"]) == {"0.png", "1.png", "2.png"}
    assert Path("marked", PAGE).read_text().count("was trained on this photo") == 1

    labels = json.loads(Path("marked/photos/1.json").read_text())
    red = [shape for shape in labels["shapes"] if shape["label"] == "red cells"]
    assert [tuple(shape["points"][0]) for shape in red] == list(expected[1][0].points)
    with pytest.raises(InputError, match="checked"):
        build_folder(PhotoFolder(path="marked"), Path("none.parquet"))
    Path("marked/photos/1.json").write_text(json.dumps(labels | {"flags": {"checked": True}, "shapes": red[1:]}))
    Path("marked/photos/2.json").write_text(Path("marked/photos/2.json").read_text().replace("false", "true"))
    build_folder(PhotoFolder(path="marked"), Path("corrected.parquet"))
    samples, _ = read_samples(Path("corrected.parquet"))
    assert list(samples.sort_values("id")["count"]) == [0, len(red) - 1, expected[2][1].value, expected[2][0].value]

    Path("mine.csv").write_text("file,label,count\n0.png,rbc,1\n1.png,RBC,2\n2.png,Red cell,3\n2.png,platelets,9\n")
    said = count(export, "photos", "--label", "red cells", "--checked", "mine.csv", "--config", float32)
    assert "Nothing is left to count" in said and "red cells: 6 in 3 photos, all counted by hand" in said
    assert "not being counted: 'platelets'" in said
    said = count(export, "photos", "--label", "cats", status=2)
    assert "not learnt to count 'cats'. It knows 'red cells', 'platelets'" in said


def test_the_base_model_is_loaded_only_for_a_question_that_is_no_plain_count(export, expected, float32, monkeypatch):
    with monkeypatch.context() as patch:
        refuse_the_base_model(patch)
        model = countlens.load(export, config=float32)
        assert model.count(photo(1), "RBC") == expected[1][0]
        assert countlens.read_count(model.ask(photo(1), "How many platelets are there?")) == expected[1][1].value
        with pytest.raises(InputError, match="It knows 'red cells'"):
            model.count(photo(1), "cats")
    assert model.ask(photo(1), "How many cats are there?") == "no"


def test_the_benchmark_times_both_routes_for_one_label_and_for_all(export, tmp_path):
    photo(0).save(tmp_path / "0.png")
    results = list(pace(ModelSource(checkpoint=str(export.parent / "base")), export, tmp_path))
    assert [result.case for result in results] == ["count", "count-2-labels"]
