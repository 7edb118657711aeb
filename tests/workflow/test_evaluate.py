"""`countlens evaluate` on detection labels, with two models, and the study that it leaves."""

import io
import subprocess
import sys
from contextlib import redirect_stdout
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import yaml

import countlens
from countlens.cli import main
from countlens.core.errors import InputError
from countlens.datasets.file import read_files
from countlens.datasets.photos.folder import build_folder
from countlens.datasets.specs import PhotoFolder
from countlens.inference.shard import infer_shard
from countlens.inference.specs import Asking, WayOfAsking
from countlens.inference.states import read_states
from tests.datasets.test_detection import write
from tests.report.reading import report_text
from tests.tiny import reciting
from tests.workflow.studies import checkout_python, photo

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("evaluate")]

COUNTS = [(3, 1), (120, 0), (3, 2), (1, 0), (3, 40), (7, 0), (0, 5), (2, 2)]


def flock(folder):
    files = {"classes.txt": "sheep\n<b>goose"}
    for index, counts in enumerate(COUNTS):
        rows = (f"{kind} {n / 200} 0.5 0.{kind}3 0.{kind}3" for kind in (0, 1) for n in range(counts[kind]))
        files |= {f"{index}.png": photo(3, index), f"{index}.txt": "\n".join(rows)}
    return write(folder, files)


def evaluate(*arguments):
    with pytest.MonkeyPatch.context() as patch, redirect_stdout(io.StringIO()) as output:
        patch.setattr(sys, "executable", str(checkout_python()))
        return main(["evaluate", *map(str, arguments), "--cores", "1"]), output.getvalue()


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("evaluate")
    photos, run = flock(folder / "My flock"), folder / "run"
    first = evaluate(reciting(folder / "Three", " 3</s>"), photos, "-d", run)
    stored = (run / "results/answers/three/my-flock.parquet").stat().st_mtime_ns
    (run / "config.yaml").write_text(
        (run / "config.yaml").read_text().replace("probe: false", "probe: false\n    seed: 0")
    )
    write(photos, {"new.png": photo(1)})
    second = evaluate(reciting(folder / "wild", " 9876</s>"), photos, "-d", run)
    assert first[0] == second[0] == 0
    return SimpleNamespace(run=run, photos=photos, first=first[1], second=second[1], stored=stored)


def test_it_prints_the_scores_beside_the_commonest_count(study):
    truth = [count for counts in COUNTS for count in counts if count] + [0] * 3
    assert "15 questions about 8 photos" in study.first and 'sheep as "sheep"' in study.first
    assert "On the photos called my-flock, three counts right in 20% of 15 questions." in study.first
    errors = 3 - np.array(truth)
    page = report_text(study.run / "results")
    assert f"Mean absolute error {abs(errors).mean():.2f} (95%" in page and f"bias {errors.mean():+.2f}" in page
    assert (
        f"answering 0, the commonest count, would get 20% right, with a mean absolute error of {np.mean(truth):.2f}"
        in page
    )
    assert str(study.run / "results/report.html") in study.first


def test_a_second_model_is_compared_and_nothing_is_redone(study):
    assert (study.run / "results/answers/three/my-flock.parquet").stat().st_mtime_ns == study.stored
    assert "Which model is better?\n  three: it is clearly closer to the truth than wild" in study.second
    page = report_text(study.run / "results")
    assert "three minus wild on my-flock" in page and "Only the first is right on 3 of 15" in page
    assert "no label file (1): new.png" in study.second and "new.png" in (study.run / "results/report.html").read_text()
    assert "15 of the open answers by wild on my-flock are runaways" in study.second
    config = yaml.safe_load((study.run / "config.yaml").read_text())
    assert config["models"] == ["three", "wild"] and config["photos"]["my-flock"]["seed"] == 0


def test_the_study_holds_only_what_ran(study):
    tables = {path.stem: pd.read_csv(path) for path in study.run.glob("results/tables/*.csv")}
    assert [name for name in tables if tables[name].empty] == [] and not (study.run / "results/probes").exists()
    row = tables["questions"].set_index(["model", "id"]).loc["three", "1.png#sheep"]
    assert list(row[["file", "label", "truth", "predicted", "error", "object_size"]]) == [
        "1.png",
        "sheep",
        120,
        3,
        -117,
        "small",
    ]
    page = (study.run / "results/report.html").read_text()
    assert "Miss: truth <b>120</b>" in page and "Hit: truth <b>3</b>" in page and "<td>8</td><td>15</td>" in page
    assert (
        "<b>goose" not in page
        and "<b>geese" not in page
        and "Does the repair help" not in page
        and "<code>absent: 0</code>" in page
    )


def test_a_fault_in_the_labels_is_the_whole_message(tmp_path, capsys):
    write(photos := flock(tmp_path / "photos"), {"3.txt": "\n7 .1 .1 .1 .1"})
    assert evaluate("smolvlm-256m", photos, "-d", tmp_path / "run")[0] == 2
    assert f"Error: {photos}/3.txt, line 2: class 7" in capsys.readouterr().err
    assert not (tmp_path / "run/results/models").exists()
    assert not (tmp_path / "run/config.yaml").exists()
    assert evaluate("smolvlm-256m", photos, "-d", photos / "run")[0] == 2


def test_the_study_opens_from_python_without_torch(study):
    code = f"import countlens, sys; study = countlens.Study({str(study.run)!r}); "
    code += "print(len(study.answers('three', 'my-flock')), 'torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["15", "False"]
    opened = countlens.Study(study.run / "results")
    assert opened.image("my-flock", "2.png#sheep").size == (62, 62) and len(opened.table("errors")) == 2
    with pytest.raises(InputError, match="Did you mean 'three'"):
        opened.answers("tree", "my-flock")
    with pytest.raises(InputError, match="probe: true"):
        opened.states("three", "my-flock", "Enc", 0)


@pytest.mark.parametrize("name", ["smolvlm-500m", "instructblip", "siglip-base"])
def test_a_photo_is_encoded_once_and_its_questions_keep_their_own_results(load, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    build_folder(PhotoFolder(path=str(flock(tmp_path / "photos"))), dataset := tmp_path / "datasets/flock.parquet")
    model, files, seen = load(name), read_files(dataset), []
    way = WayOfAsking(name="open", prompt=("How many {label}?",), max_new_tokens=3)
    if name == "siglip-base":
        way = WayOfAsking(name="closed", caption="{option} {label}")
    settings = Asking(dtype="float32", ways=[way], keep="layers")

    def infer(shard):
        infer_shard(model, dataset, settings, shard, 3, tmp_path / "answers.parquet", tmp_path / "states.h5")
        with read_states(tmp_path / "states.h5") as states:
            return (
                pd.read_parquet(tmp_path / "answers.parquet"),
                states.features(*states.representations()[-1]),
                states.features(*states.representations()[0]),
            )

    vision = model.model.vision_model if name == "siglip-base" else model.anatomy.vision
    with next(vision.children()).register_forward_hook(lambda *call: seen.append(len(call[2]))):
        answers, *states = infer((0, 1))
    assert sum(seen) == len(set(files)) < len(files)
    alone = [infer((index, len(files))) for index in range(len(files))]
    pd.testing.assert_frame_equal(answers, pd.concat([one[0] for one in alone], ignore_index=True))
    for index, ours in enumerate(states, 1):
        assert np.allclose(ours, np.concatenate([one[index] for one in alone]), atol=1e-4)
