import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from countlens.analyses.counting.comparisons import comparisons_table
from countlens.analyses.probing import findings as probing
from countlens.analyses.probing.tables import best_decodable, published_probes
from countlens.analyses.quantifiers import findings as quantifiers
from countlens.analyses.repair.tables import with_baselines
from countlens.datasets.scenes.settings import design
from countlens.scoring import metrics
from countlens.scoring.answers import score
from countlens.scoring.writing import read_csv, to_csv, to_latex
from countlens.study.config import load_config


def test_an_unparsed_answer_is_wrong_and_left_out_of_the_errors():
    scored = score(pd.DataFrame({"truth": [3, 3, 3, 3], "raw": ["3", "five", "4.", "lots"], "group": range(4)}))
    summary = metrics.summarise(scored)
    assert (summary["accuracy"], summary["mae"], summary["unparsed"]) == (25, 1, 25)
    assert summary["rmse"] == pytest.approx((5 / 3) ** 0.5)


def test_shapes_and_colours_are_scored_by_name():
    answers = pd.DataFrame(
        {"prompt": "shape", "truth": ["star", "circle", "circle"], "raw": [" Star.", "star", "round"]}
    )
    scored = score(answers)
    assert (list(scored["correct"]), list(scored["parsed"])) == ([True, False, False], [True, True, False])


def test_matching_on_distance_removes_an_effect_of_position():
    """A model that fails whenever objects lie far out, however they are spaced."""
    stimuli = load_config({"stimuli": {name: {"chains": 49} for name in ("clustered", "scattered")}})["stimuli"]
    scenes = pd.concat([design(name, stimuli[name]).assign(dataset=name) for name in ("clustered", "scattered")])
    right = np.random.default_rng(0).random(len(scenes)) > scenes["eccentricity"] / 3 - 0.5
    scored = scenes.assign(
        model="m", prompt="closed", truth=scenes["count"], correct=right, distractor_type=None, distractor_count=None
    )
    plain, matched = comparisons_table(scored).to_dict("records")
    assert plain["ci_low"] > 0
    assert matched["ci_low"] < 0 < matched["ci_high"]
    assert 100 < matched["n"] < plain["n"]


def test_the_blind_guess_and_the_clamp_come_from_training_alone():
    training = pd.DataFrame({"label": ["people"] * 3 + ["cats"] * 2, "count": [8, 8, 2, 2, 1]})
    paired = with_baselines(pd.DataFrame({"label": ["people", "cats", "dogs"], "generated": [12, 0, np.nan]}), training)
    assert list(paired["blind"]) == [8, 1, 2]
    np.testing.assert_array_equal(paired["clamped"], [8, 1, np.nan])


def test_the_best_of_many_useless_probes_is_not_reported_as_good():
    rng = np.random.default_rng(0)
    probes = [
        {"representation": "H_last", "layer": i, "split": "object", "correct": (rng.random(200) < 0.2).astype(np.int8)}
        for i in range(300)
    ]
    assert max(probe["correct"].mean() for probe in probes) > 0.27
    assert best_decodable(probes, np.zeros(200, bool), np.arange(200) % 20)["accuracy"] < 24


@pytest.mark.parametrize(
    ("groups", "low", "high", "words"),
    [(20, 12, 30, "more can be decoded than it says"), (4, 12, 30, "too few to say"), (20, -3, 30, "too few to say"),
     (20, -30, -2, "more than a linear probe")],
)  # fmt: skip
def test_the_diagnosis_claims_no_more_than_the_data_show(groups, low, high, words):
    accuracy = pd.DataFrame(
        [{"model": "m", "dataset": "baseline", "prompt": "closed", "accuracy": 40, "ci_low": 30, "ci_high": 50}]
    )
    best = {
        "representation": "V_mean",
        "layer": 3,
        "split": "object",
        "groups": groups,
        "accuracy": 61,
        "ci_low": 55,
        "ci_high": 66,
    }
    best |= {"model": "m", "dataset": "baseline", "said": 40, "lead": 21, "lead_low": low, "lead_high": high}
    (text,) = probing.describe("m", {"accuracy": accuracy, "probe_summary": pd.DataFrame([best])})
    assert "image tokens in layer 3" in text
    assert words in text


@pytest.mark.parametrize(("rated", "against"), [("other", "the count is -0.50"), ("m", "mean ratings is 0.25")])
def test_a_model_that_takes_only_the_quantifier_study_gets_a_diagnosis(rated, against):
    rows = pd.DataFrame({"quantifier": ["many", "few"], "spearman": [np.nan, -0.5], "ci_low": -0.7, "ci_high": 0.3})
    rows = rows.assign(model="m", dataset="d", score="logprob_normalised", level="image", predictor="count")
    people = rows.assign(model=rated, spearman=[np.nan, 0.25])
    tables = {"quantifier_alignment": people, "quantifier_number_or_area": rows}
    (text,) = quantifiers.describe("m", tables)
    assert f'{against} (95% interval -0.70 to 0.30) for "few" and undefined for "many"' in text


def test_published_probes_are_the_released_last_layers(reference):
    released = pd.read_csv(reference / "counting/probes.csv").assign(split="paper", scaling="none")
    tables = dict(list(released.assign(accuracy=100 * released["accuracy"]).groupby("model")))
    table = published_probes(tables, {model: model for model in tables})
    assert len(table) == 30
    assert table["difference"].abs().max() <= 0.005


@given(st.lists(st.text("=+-@'a1,\"NA&", min_size=1), min_size=1))
def test_labels_stay_text_in_a_spreadsheet_and_read_back(labels):
    text = to_csv(pd.DataFrame({"label": labels, "gain": -1.5}))
    assert not pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False)["label"].str.match("[=+@-]").any()
    table = read_csv(io.StringIO(text))
    assert (list(table["label"]), set(table["gain"])) == (labels, {-1.5})


def test_labels_stay_text_in_latex():
    latex = to_latex(pd.DataFrame({"a_b": ["m&ms \\input{x} 5%", "[1]"], "accuracy": [-1.234, np.nan]}))
    assert r"m\&ms \textbackslash{}input\{x\} 5\% & $-1.23$ \\" in latex
    assert r"{[}1] & -- \\" in latex
