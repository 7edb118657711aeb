import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from countlens.cli import main
from countlens.core.parquet import write_parquet
from countlens.core.stamps import Stamp
from countlens.datasets.file import DatasetStamp, write_dataset

COLUMNS = ["--answer", "a", "--truth", "t"]
ERRORS = np.tile([0, 0, 1, 3], 10)
LOG = pd.DataFrame({"image_id": range(40), "a": 5 + ERRORS, "t": 5, "shelf": np.tile([10, 10, 9, 9], 10)})


def score(path, capsys, *options):
    assert main(["score", str(path), "--json", *options]) == 0
    out, err = capsys.readouterr()
    return json.loads(out), err


def test_independent_rows_get_the_textbooks_intervals(tmp_path, capsys):
    LOG.drop(columns="image_id").to_csv(tmp_path / "a.csv")
    result, notes = score(tmp_path / "a.csv", capsys, *COLUMNS)
    wilson = stats.binomtest(20, 40).proportion_ci(method="wilson")
    assert (result["ci_low"], result["ci_high"]) == pytest.approx(100 * np.array(wilson), abs=1)
    assert (result["mae_low"], result["mae_high"]) == pytest.approx(
        stats.ttest_1samp(ERRORS, 0).confidence_interval(), abs=0.02
    )
    assert result["rmse_low"] < result["rmse"] < result["rmse_high"]
    assert "each row as independent" in notes


@pytest.mark.parametrize("name", ["a.csv", "a.parquet", "a.json"])
def test_asking_about_each_image_five_times_narrows_no_interval(tmp_path, capsys, name):
    LOG.to_csv(tmp_path / "once.csv")
    repeated = pd.concat([LOG] * 5, ignore_index=True).assign(image="<image>")
    {"a.csv": repeated.to_csv, "a.parquet": repeated.to_parquet, "a.json": repeated.to_json}[name](tmp_path / name)
    once, _ = score(tmp_path / "once.csv", capsys, *COLUMNS)
    result, notes = score(tmp_path / name, capsys, *COLUMNS)
    assert result == pytest.approx(once | {"n": 200}, abs=0.5)
    assert "one image_id together" in notes
    assert score(tmp_path / name, capsys, *COLUMNS, "--group", "shelf")[0]["groups"] == 2


def test_a_log_is_split_by_a_column_in_the_order_of_its_numbers(tmp_path, capsys):
    LOG.to_csv(tmp_path / "a.csv")
    by = score(tmp_path / "a.csv", capsys, *COLUMNS, "--by", "Shelf")[0]["by"]
    assert [(value, part["n"], part["accuracy"], part["mae"]) for value, part in by.items()] == [
        ("9", 20, 0, 2),
        ("10", 20, 100, 0),
    ]
    assert main(["score", str(tmp_path / "a.csv"), *COLUMNS, "--by", "shelf"]) == 0
    assert "10 20 20 100.0 (83.9 to 100.0)" in " ".join(capsys.readouterr().out.split())  # Wilson: 20 / (20 + 1.96²)
    assert main(["score", str(tmp_path / "a.csv"), *COLUMNS, "--by", "aisle"]) == 2
    assert "no column named aisle" in capsys.readouterr().err


def test_our_own_file_has_its_datasets_groups_and_columns(tmp_path, capsys):
    samples = pd.DataFrame({"id": list("abcd"), "label": "cats", "count": 3, "group": [0, 0, 1, 2]})
    write_dataset(tmp_path / "results/datasets/d.parquet", samples, [("", b"")] * 4, DatasetStamp())
    details = pd.DataFrame({"id": list("dcba"), "own/light": ["dim", "dim", "sunny", None]})
    write_parquet(tmp_path / "results/photos/d.parquet", details, Stamp())
    answers = pd.DataFrame({"id": list("abcd") * 2, "prompt": ["open"] * 4 + ["closed"] * 4, "truth": 3})
    path = tmp_path / "results/answers/m/d.parquet"
    write_parquet(path, answers.assign(raw=list("33351111")), Stamp())
    result, _ = score(path, capsys, "--by", "light")
    assert result["groups"] == 3
    by = result["by_prompt"]["open"]["by"]
    assert {value: part["accuracy"] for value, part in by.items()} == {"(empty)": 100, "dim": 50, "sunny": 100}
    assert main(["score", str(path), "--by", "lihgt"]) == 2
    assert "Did you mean 'light'?" in capsys.readouterr().err

    result, notes = score(path.rename(tmp_path / "copy.parquet"), capsys)
    assert (result["groups"], result["ci_low"]) == (None, None)
    assert "There are no intervals" in notes
