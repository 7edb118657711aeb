"""A study of a training run and of another tool's log, from the config to the report."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from tests.report.reading import report_text
from tests.workflow.studies import MODEL, expensive, photo_folder, planned, snakemake, tiny_study

COUNTS = [1, 2, 3, 4] * 2


def save_checkpoint(base, folder):
    folder.mkdir(parents=True)
    for name in ("config.json", "model.safetensors"):
        shutil.copy(Path(base, name), folder)


@pytest.mark.slow
def test_a_log_and_a_runs_checkpoints_are_models_like_any_other(tiny, tmp_path):
    config = tiny_study(tiny, datasets=[], repair={"methods": []})
    config["photos"] = {"yard": photo_folder(tmp_path / "yard", COUNTS, labels=["cats"]) | {"probe": False}}
    save_checkpoint(tiny(MODEL)["checkpoint"], tmp_path / "out/checkpoint-50")
    log = {"image": [f"photo é {index}" for index in range(8)], "reply": "I count 2 cats.", "gt": COUNTS}
    pd.DataFrame(log)[::-1].to_csv(tmp_path / "log.csv")
    config["models"] += ["run", "theirs"]
    config["catalog"] |= {
        "run": {"checkpoint": "out/checkpoint-*", "base": MODEL},
        "theirs": {"kind": "logged", "log": "log.csv", "columns": {"id": "image", "answer": "reply"}},
    }
    snakemake(tmp_path, config)

    def table(name):
        return pd.read_csv(tmp_path / f"results/tables/{name}.csv")

    theirs = table("accuracy").set_index("model").loc["theirs"]
    assert (theirs["prompt"], theirs["n"], theirs["accuracy"], theirs["mae"]) == ("open", 8, 25, 1)
    assert list(table("model_comparisons")["n"]) == [8, 8, 8]
    assert table("checkpoints")[["step", "gain"]].to_numpy().tolist() == [[0, 0], [50, 0]]  # The weights are the same.
    page = report_text(tmp_path / "results")
    assert "come from a log" in page
    assert "Does training help?" in page

    save_checkpoint(tiny(MODEL)["checkpoint"], tmp_path / "out/checkpoint-100")
    jobs = {job for job in expensive(planned(tmp_path, config)) if len(job) > 1}
    assert {job[1] for job in jobs} == {"run-100"}
