import json

import numpy as np
import pandas as pd
import pytest
import yaml

from countlens.cli import main
from countlens.core.parquet import write_parquet


def scored(path, capsys):
    assert main(["score", str(path), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_the_authors_nested_form(reference, capsys):
    path = reference / "counting/sample_results_internvl3.json"
    records = [
        r for image in json.loads(path.read_text()).values() for target in image.values() for r in target.values()
    ]
    errors = np.array([record["pred"] - record["target"] for record in records])
    expected = {
        "n": 32,
        "accuracy": 100 * (errors == 0).mean(),
        "mae": abs(errors).mean(),
        "rmse": (errors**2).mean() ** 0.5,
        "unparsed": 0,
    }
    assert scored(path, capsys) == pytest.approx(expected)


def test_the_authors_flat_form(reference, capsys):
    result = scored(reference / "counting/sample_results_bpc_internvl3.json", capsys)
    assert (result["n"], round(result["accuracy"], 2), result["unparsed"]) == (471, 67.09, pytest.approx(300 / 471))


def test_raw_text_overrules_the_authors_parser(tmp_path, capsys):
    records = {
        "0": {"target": 16, "original_pred": "sixteen", "pred": 6},
        "1": {"target": 1, "original_pred": "someone", "pred": 1},
    }
    (tmp_path / "results.json").write_text(json.dumps(records), encoding="utf-8-sig")
    assert scored(tmp_path / "results.json", capsys) == {"n": 2, "accuracy": 50, "mae": 0, "rmse": 0, "unparsed": 50}


def test_our_own_file_is_scored_for_each_prompt_too(tmp_path, capsys):
    answers = pd.DataFrame({"prompt": ["closed", "open"], "truth": [3, 3], "raw": [" 3.", " 5."]})
    write_parquet(tmp_path / "a.parquet", answers, {})
    assert main(["score", str(tmp_path / "a.parquet")]) == 0
    assert "accuracy 50.000 100.000 0.000" in " ".join(capsys.readouterr().out.split())


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [("a.json", "{", "can't be read"), ("a.json", "{}", "holds no answers"),
     ("a.json", '{"7": {"pred": 1}}', "record 7"), ("a.parquet", "id,raw", "can't be read")],
)  # fmt: skip
def test_a_wrong_file_gets_one_message(tmp_path, capsys, name, text, message):
    (tmp_path / name).write_text(text)
    assert main(["score", str(tmp_path / name)]) == 2
    assert message in capsys.readouterr().err


def test_check_takes_a_bare_folder_and_shows_what_a_user_needs(tiny, capsys):
    assert main(["check", tiny("llava-next")["checkpoint"]]) == 0
    shown = capsys.readouterr().out
    for part in (
        "Prompt: '<turn>user:<image>Answer using",
        "closed '",
        "agrees with generation on",
        "s an image",
        "All checks passed",
    ):
        assert part in shown


def test_check_takes_a_dual_encoder_from_a_config(tiny, tmp_path, capsys):
    (tmp_path / "c.yaml").write_text(yaml.safe_dump({"catalog": {"coca": tiny("coca")}}))
    assert main(["check", "coca", "--configfile", str(tmp_path / "c.yaml")]) == 0
    assert "a photo of 1 " in capsys.readouterr().out
    assert main(["check", "cocoa"]) == 2
