"""One study of models and photos that would each give a wrong number without a word."""

import io
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from countlens.cli import main
from countlens.core.parquet import read_parquet, write_parquet
from countlens.inference.specs import AnswersStamp
from tests.report.reading import report_text, visible
from tests.tiny import THINKING, reciting
from tests.workflow.studies import changed, copy_results, photo_folder, snakemake, tiny_study

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("warnings")]

THOUGHT = ["<think>", "</think>", "Row", " has"]


@pytest.fixture(scope="module")
def run(tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("warnings")
    config = tiny_study(tiny, ["qwen2-vl"], datasets=[])
    config["photos"] = {name: photo_folder(folder / name, [1, 2, 3, 4] * n) for name, n in (("shelf", 9), ("yard", 1))}
    Image.new("RGB", (2048, 9)).save(folder / "shelf/photo é 0.png")
    for index in range(4):
        blobs = np.random.default_rng(index).integers(256, size=(6, 6, 3), dtype=np.uint8)
        Image.fromarray(blobs).resize((120, 120)).save(folder / f"yard/photo é {index}.png")
        Image.open(folder / f"yard/photo é {index}.png").resize((80, 80)).save(data := io.BytesIO(), "JPEG")
        (folder / f"shelf/photo é {index + 1}.png").write_bytes(data.getvalue())
    config["probes"]["splits"] = ["layout"]
    output = snakemake(folder, config, "results/tables/warnings.csv")
    return SimpleNamespace(folder=folder, config=config, output=output)


def table(folder, name):
    return pd.read_csv(folder / f"results/tables/{name}.csv")


def test_a_photo_that_the_processor_refuses_is_named_and_the_others_are_scored(run):
    assert table(run.folder, "accuracy").set_index("dataset").loc["shelf", "n"] == 35
    assert set(table(run.folder, "probes").query("dataset == 'shelf' and split == 'layout'")["n"]) == {35}
    assert "photo é 0.png is set aside: the processor refuses its size, 2048 x 9" in set(
        table(run.folder, "skipped")["reason"]
    )
    assert "refuses these photos of shelf, which are set aside: photo é 0.png" in run.output


def test_a_smaller_copy_of_a_test_photo_in_the_training_folder_is_named(run):
    splits = pd.read_parquet(run.folder / "results/datasets/shelf.parquet").set_index("id")["split"]
    expected = {
        (f"photo é {i + 1}.png", f"photo é {i}.png") for i in range(4) if splits[f"photo é {i + 1}.png"] != "test"
    }
    found = table(run.folder, "shared_photos").query("train == 'shelf' and test == 'yard'")
    assert set(zip(found["train_id"], found["test_id"], strict=True)) == expected != set()
    assert f"{len(expected)} test photos of yard are copies" in run.output


def test_results_in_two_precisions_are_named(run, tmp_path):
    assert "differ in dtype" not in run.output and "differ in torch" not in run.output
    copy_results(run.folder, tmp_path)
    answers, stamp = read_parquet(path := (tmp_path / "results/answers/qwen2-vl/yard.parquet").resolve(), AnswersStamp)
    write_parquet(
        path, answers, stamp.model_copy(update={"dtype": "bfloat16", "versions": stamp.versions | {"torch": "1.0"}})
    )
    output = snakemake(tmp_path, run.config, "results/tables/accuracy.csv")
    assert "differ in dtype: float32 in results/answers/qwen2-vl/shelf.parquet; bfloat16 in" in output
    assert "differ in torch" in output


def test_answers_that_are_cut_off_or_read_two_ways_are_counted(tiny, tmp_path, capsys):
    entries = {
        "thinker": {"checkpoint": reciting(tmp_path / "a", "Row 2 has some</think>4</s>", THINKING, THOUGHT)},
        "patient": {"checkpoint": str(tmp_path / "a"), "max_new_tokens": 9},
    }
    config = changed(tiny_study(tiny, [], datasets=["baseline"], catalog=entries), ("models", list(entries)))
    # With two comparisons in the table, the models get ranks only from 7 groups on.
    config = changed(config, ("stimuli.baseline.counts", [2, 4, 5]), ("stimuli.baseline.chains", 7))
    output = snakemake(tmp_path, changed(config, ("probes.datasets", []), ("inference.shard_size", 99)))
    third = pytest.approx(100 / 3)
    assert list(table(tmp_path, "accuracy")["accuracy"]) == [third, third, 0, 0]
    assert list(table(tmp_path, "accuracy")["chance"]) == [third] * 4
    assert list(table(tmp_path, "confusion").query("model == 'patient'")["predicted"].unique()) == [4]
    assert list(table(tmp_path, "baseline_errors")["mae"]) == [pytest.approx(5 / 3)] * 2  # The paper's rule reads 2.
    page = (tmp_path / "results/report.html").read_text()
    for text in (
        "Of 84 answers by thinker, 84 (100.0%) could not be read and count as wrong, and 84 (100.0%) were cut off",
        "raise `max_new_tokens` in catalog.thinker",
        "reads 84 of 84 answers by patient differently",
        "Row 2 has some",
    ):
        assert text in output and text.replace("`", "") in report_text(tmp_path / "results")
    assert "On the drawn scenes called baseline, none of the answers of thinker could be read" in output
    assert page.index('id="answers"') < page.index('id="warnings"') and page.count("<details") == page.count(
        "</details>"
    )
    assert "Rank by accuracy" in visible(page) and page.index("<td>1</td>") > page.index("<td>2</td>")
    assert main(["score", str(tmp_path / "results/answers/thinker/baseline.parquet")]) == 0
    assert "No answer could be read" in capsys.readouterr().err
