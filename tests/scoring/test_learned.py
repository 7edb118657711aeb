"""No score of a repaired or exported model rests on a photo that it was trained or validated on."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageDraw

from countlens.analyses.counting.tables import accuracies_of, make
from countlens.cli import main
from countlens.core.errors import InputError
from countlens.core.parquet import write_parquet
from countlens.core.stamps import read_stamp
from countlens.datasets.file import DatasetStamp, write_dataset
from countlens.datasets.photos.sketches import Sketches, sketch
from countlens.inference.screening import learned
from countlens.inference.specs import Asking, WayOfAsking
from countlens.models.local.fetch import fetch_model
from countlens.models.provenance import Provenance, photo_hash
from countlens.models.specs import ModelSource
from tests.datasets.photos import encode
from tests.datasets.test_copies import landscape
from tests.inference.stamps import answers_stamp

SHARED_PHOTOS = Path(__file__).parents[3] / "shared/photos"


def smaller(image):
    return encode(image.resize((image.width * 2 // 3, image.height * 2 // 3)), "JPEG", quality=70)


# For each question: its split, its photo, and whether the repaired model may be scored on it
PHOTOS = {
    "drill": [
        ("train", encode(landscape(0)), False),
        ("validation", encode(landscape(1)), False),
        ("test", smaller(landscape(0)), False),
        ("test", encode(landscape(2)), True),
    ],
    "yard": [
        ("train", smaller(landscape(1)), False),
        ("test", encode(landscape(0)), False),
        ("train", smaller(landscape(2)), True),
        ("test", encode(landscape(3)), True),
    ],
    "again": [("test", smaller(landscape(0)), False)],
}


@pytest.fixture
def study(tmp_path, monkeypatch):
    """Both models are right on the photos that the repair has learned, and wrong on all others."""
    monkeypatch.chdir(tmp_path)
    asking = Asking(dtype="auto", ways=(WayOfAsking(name="open", prompt=("{question}",)),))
    for name, questions in PHOTOS.items():
        splits, photos, unseen = zip(*questions, strict=True)
        ids = [str(position) for position in range(len(questions))]
        samples = pd.DataFrame({"id": ids, "label": "cats", "count": 3, "group": ids, "split": splits})
        dataset = Path(f"results/datasets/{name}.parquet")
        write_dataset(dataset, samples, zip(ids, photos, strict=True), DatasetStamp(photos=True))
        replies = np.where(unseen, "2", "3")
        answers = pd.DataFrame({"id": ids, "prompt": "open", "question": "How many?", "truth": 3, "raw": replies})
        for model, trained_on in {"m": (), "m+adapter-0": ("practice", "drill")}.items():
            content = read_stamp(dataset, DatasetStamp).content
            stamp = answers_stamp(model=model, content=content, trained_on=trained_on, settings=asking)
            write_parquet(Path(f"results/answers/{model}/{name}.parquet"), answers, stamp)
    return Path("results")


def test_a_repaired_model_is_scored_on_no_photo_that_it_learned(study):
    inputs = {"datasets": sorted(study.glob("datasets/*")), "answers": sorted(study.glob("answers/*/*")), "details": []}
    accuracy = make(inputs, {})["accuracy"].set_index(["model", "dataset"])
    assert dict(accuracy.loc["m", "n"]) == {"drill": 4, "yard": 4, "again": 1}
    repaired = accuracy.loc["m+adapter-0"]
    assert dict(repaired["n"]) == {"drill": 1, "yard": 2} and not repaired["accuracy"].any()
    assert repaired.loc["yard", "splits"] == "without copies of its training photos"
    assert not accuracy.loc["m", "splits"].any()
    assert list(accuracies_of(study / "answers/m+adapter-0/yard.parquet")["n"]) == [2]
    assert accuracies_of(study / "answers/m+adapter-0/again.parquet").empty


def test_nor_is_it_by_the_score_command(study, capsys):
    assert main(["score", "results/answers/m+adapter-0/yard.parquet", "--json"]) == 0
    assert '"n": 2' in capsys.readouterr().out
    assert main(["score", "results/answers/m+adapter-0/again.parquet"]) == 2
    assert "only answers about copies" in capsys.readouterr().err


@pytest.mark.parametrize(("has_sketches", "set_aside"), [(True, {"0", "1"}), (False, {"1"})])
def test_an_export_knows_copies_by_its_sketches_and_one_without_them_still_knows_the_files(
    study, has_sketches, set_aside
):
    photos = [encode(landscape(seed)) for seed in (0, 1)]
    provenance = {"learned_photos": list(map(photo_hash, photos))}
    if has_sketches:
        provenance["learned_sketches"] = list(map(sketch, photos))
    for name, content in {"countlens.json": provenance, "config.json": {}, "model.safetensors": ""}.items():
        Path(name).write_text(json.dumps(content))
    record = fetch_model("export", ModelSource(checkpoint="."))
    assert learned(study / "datasets/yard.parquet", range(4), record).keys() == set_aside


def test_a_damaged_sketch_is_named(tmp_path):
    (tmp_path / "countlens.json").write_text(json.dumps({"learned_sketches": [sketch(encode(landscape(0)))[1:]]}))
    with pytest.raises(InputError, match="is damaged"):
        Provenance.read(tmp_path)


def test_other_photos_of_a_fixed_camera_are_no_copies():
    def with_objects(seed):
        image = landscape(0).resize((320, 240))
        for centre in np.random.default_rng(seed).integers(10, 230, (3, 2)):
            ImageDraw.Draw(image).circle(tuple(centre), 5, "white")
        return image

    sketches = Sketches(sketch(encode(with_objects(seed), "BMP")) for seed in range(10))
    copies = [seed for seed in range(7, 20) if sketches.has_original(encode(with_objects(seed), "JPEG", quality=90))]
    assert copies == [7, 8, 9]


@pytest.mark.skipif(not SHARED_PHOTOS.is_dir(), reason="needs ../shared")
@pytest.mark.parametrize("folder", ["nuclei/images", "cells/images/train", "coco/images"])
def test_sketches_tell_copies_of_real_photos_from_others_of_their_kind(folder):
    files = sorted((SHARED_PHOTOS / folder).iterdir())[:16]
    sketches = Sketches(sketch(file.read_bytes()) for file in files[:8])
    found = [sketches.has_original(smaller(Image.open(file).convert("RGB"))) for file in files]
    assert found == [True] * 8 + [False] * 8
