"""The table for a paper, against sums that can be done by hand."""

import math

import numpy as np
import pandas as pd
import pytest

from countlens.analyses.counting.comparisons import model_comparisons
from countlens.analyses.counting.errors import with_errors
from countlens.analyses.counting.names import DisplayNames, display_names
from countlens.analyses.counting.results_table import results_table
from countlens.analyses.plan import Plan
from countlens.scoring.certainty import is_clear
from countlens.scoring.intervals import change
from countlens.scoring.latex import escape
from countlens.scoring.results_latex import results_to_latex
from countlens.study.loading import load_config

TRUTH = np.array([1, 1, 1, 2, 3, 4, 5, 15] * 2)


def scored(dataset="cells", prompt="open", **models):
    frames = []
    for model, predicted in models.items():
        frame = pd.DataFrame({"model": model, "predicted": predicted, "truth": TRUTH[: len(predicted)]})
        frames.append(frame.assign(id=frame.index, group=frame.index, dataset=dataset, prompt=prompt))
    answers = pd.concat(frames, ignore_index=True)
    return answers.assign(correct=answers["predicted"] == answers["truth"], parsed=answers["predicted"].notna())


def table(*answers, names=None):
    return results_table(with_errors(pd.concat(answers, ignore_index=True)), names or DisplayNames())


def best(results):
    return {measure: list(results.loc[results[f"best_{measure}"], "model"]) for measure in ("accuracy", "mae", "rmse")}


def test_an_unread_answer_does_not_flatter_the_error_and_each_measure_has_its_best_constant():
    results = table(scored(silent=np.where(TRUTH == 15, np.nan, TRUTH), off=np.minimum(TRUTH, 11)))
    by_model = results.set_index("model")[["accuracy", "mae", "rmse", "unread"]]
    assert list(by_model.loc["off"]) == pytest.approx([87.5, 4 / 8, math.sqrt(16 / 8), 0])
    assert list(by_model.loc["silent"]) == pytest.approx([87.5, 15 / 8, math.sqrt(225 / 8), 2])
    # The commonest count is 1, the median 2.5 and the mean 4.
    assert list(by_model.loc["(constant)"]) == pytest.approx([37.5, 22 / 8, math.sqrt(154 / 8), 0])
    for measure in ("accuracy", "mae", "rmse"):
        assert results[measure].between(results[f"{measure}_low"], results[f"{measure}_high"], "neither").all()
    assert r"1.88\rlap{$^{\dagger}$}" in results_to_latex(results)


def test_the_best_is_marked_only_if_clearly_better_than_all_others_and_the_constant():
    nobody = {"accuracy": [], "mae": [], "rmse": []}
    clear = table(scored(bad=TRUTH * 2, good=TRUTH))
    assert best(clear) == {"accuracy": ["good"], "mae": ["good"], "rmse": []}  # Two photos decide the squared error.
    assert results_to_latex(clear).count(r"\textbf") == 2 and "dagger" not in results_to_latex(clear)
    assert best(table(scored(bad=TRUTH * 2, good=TRUTH, near=TRUTH + (TRUTH == 15)))) == nobody
    assert best(table(scored(bad=TRUTH + 30, worse=2 * TRUTH + 50))) == nobody
    assert best(table(scored(good=TRUTH))) == nobody


def test_a_lead_that_is_clear_alone_is_not_among_several():
    def leading(dataset):
        return scored(dataset, good=TRUTH, near=TRUTH + (np.arange(16) < 6))  # p = 2 / 2^6

    assert best(table(leading("a")))["accuracy"] == ["good"]
    assert best(table(leading("a"), leading("b")))["accuracy"] == []
    row = model_comparisons(with_errors(pd.concat([leading("a"), leading("b")], ignore_index=True))).iloc[0]
    assert list(row[["p_value", "p_holm", "error_p_holm"]]) == pytest.approx([1 / 32, 1 / 16, 1 / 16])
    assert not is_clear(row) and is_clear(row.drop("p_holm"))


def test_an_overwhelming_difference_stays_clear_in_a_large_table():
    losses = np.random.default_rng(0).uniform(1, 2, 60)
    assert 2 / 2**60 <= change(losses, np.zeros(60), range(60)).p_value < 1e-9


def test_ways_stay_apart_in_the_studys_order_and_fewer_questions_are_marked():
    names = DisplayNames(models=(("z", "Z & co"), ("a", "A")), datasets=(("cells", "Blood_cells"),))
    answers = scored(a=TRUTH[:8], z=TRUTH), scored(prompt="brief", a=TRUTH * 1e30), scored("training", a=TRUTH)
    results = table(*answers, names=names)
    assert results[["prompt", "model_name", "partial"]].to_numpy().tolist() == [
        ["open", "Z & co", False],
        ["open", "A", True],
        ["open", "Constant answer", False],
        ["brief", "A", False],
        ["brief", "Constant answer", False],
    ]
    latex = results_to_latex(results)
    assert latex.count(r"\begin{tabular}") == 2 and r"Z \& co & 100.0 & 0.00" in latex and r"{Blood\_cells}" in latex


def test_display_names_follow_a_repair_tell_models_apart_and_change_no_spec():
    config = {"models": ["smolvlm-500m", "clip"], "datasets": ["baseline", "training", "bpc"]}
    config["repair"] = {"methods": ["counter"], "seeds": [0]}
    named = {"catalog": {"smolvlm-500m": {"display_name": "S"}, "clip": {"display_name": "S"}}}
    named |= {"stimuli": {"baseline": {"display_name": "Shapes"}}, "benchmarks": {"bpc": {"display_name": "BPC"}}}
    plain, plan = Plan(load_config(config)), Plan(load_config(config | named))
    names = display_names(plan)
    assert [text for _, text in names.models][:2] == ["S (smolvlm-500m)", "S (clip)"]
    assert dict(names.models)["smolvlm-500m+counter-0"].startswith("S + counter-0")
    assert [text for _, text in names.datasets] == ["Shapes", "training", "BPC"]
    assert (
        plan.scenes("baseline") == plain.scenes("baseline") and plan.entry("clip").source == plain.entry("clip").source
    )
    assert plan.benchmark("bpc").identity() == plain.benchmark("bpc").identity()


def test_latex_gets_no_line_break_no_dash_and_no_letter_that_stops_pdflatex():
    assert escape("a\n\nb--c\x00 é \N{GREEK SMALL LETTER ALPHA}") == r"a b-{}-c é $\alpha$"
    assert escape("数") == r"\ifdefined\Umathchar 数\else(U+6570)\fi{}"
