"""The terminal, diagnosis.csv and the warnings, on results that are written by hand."""

from pathlib import Path

import pandas as pd
import pytest

from countlens.analyses.plan import Plan
from countlens.analyses.steps import INFERENCE
from countlens.core.parquet import write_parquet
from countlens.inference.specs import AnswersStamp, Asking
from countlens.report.diagnosis import diagnose
from countlens.study import closing
from countlens.study.loading import load_config
from countlens.study.outline import Outline
from countlens.study.warnings import warnings

CONFIG = {
    "study": "s",
    "models": ["m"],
    "catalog": {"m": {"checkpoint": "org/m"}},
    "datasets": ["baseline", "clustered"],
    "probes": {"datasets": []},
    "causal": {"models": []},
    "repair": {"methods": []},
    "quantifiers": {"models": []},
}
ACCURACY = "results/tables/accuracy.csv"
HEADLINE = "On the drawn scenes called baseline, it counts right in 28% (21 to 37). A guess gets 11%."
DETAIL = "The 95% interval for the 144 closed questions rests on 20 groups."


@pytest.fixture
def outline(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path(ACCURACY).parent.mkdir(parents=True)
    Path(ACCURACY).write_text(
        "model,dataset,prompt,n,groups,accuracy,ci_low,ci_high,unparsed,chance\n"
        "m,baseline,closed,144,20,28.2,20.8,36.9,0,11.1\n"
    )
    return Outline(Plan(load_config(CONFIG)))


def write_answers(dataset, **fields):
    usual = {"model": "m", "checkpoint": "org/m", "revision": "abc", "dtype": "float32", "device": "cpu"}
    usual |= {"batch_size": 1, "content": "", "prompt": "closed", "settings": Asking(dtype="float32", ways=())}
    usual |= {"version": INFERENCE.number, "versions": {"torch": "2.0", "numpy": dataset}}
    stamp = AnswersStamp(**usual | fields)
    write_parquet(Path(f"results/answers/m/{dataset}.parquet"), pd.DataFrame({"raw": ["3"]}), stamp)


def test_the_terminal_has_the_short_answer_and_the_table_the_finding_in_full(outline):
    answer = "On the drawn scenes called baseline, m counts right in 28% of 144 questions. A guess gets 11%."
    for printed in (closing.verdict(outline), closing.headlines(outline, {ACCURACY})):
        assert printed.startswith(f"\nStudy 's':\n\nHow well does it count?\n  {answer}\n\nSee ")
    diagnose([Path(ACCURACY)], [], [], outline.plan.config, [Path("diagnosis.csv")])
    assert pd.read_csv("diagnosis.csv").to_numpy().tolist() == [["m", "baseline", f"{HEADLINE}\n{DETAIL}"]]


def test_an_answer_is_wrapped_to_the_width_of_a_terminal(outline, monkeypatch):
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "50")
    assert "  On the drawn scenes called baseline, m counts\n  right in 28%" in closing.verdict(outline)


def test_a_table_that_is_out_of_date_is_not_quoted(outline):
    assert closing.headlines(outline, set()) == f"\nSee {Path('results').resolve()}"


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"revision": "def"}, "differ in revision: abc in results/answers/m/baseline.parquet; def in "),
        ({"dtype": "bfloat16"}, "differ in dtype: float32 in results/answers/m/baseline.parquet; bfloat16 in "),
        ({"model": "m+adapter-0", "revision": "abc+1", "dtype": "bfloat16"}, "results of m differ in dtype"),
        ({"versions": {"torch": "2.1"}}, "differ in torch: 2.0 in results/answers/m/baseline.parquet; 2.1 in "),
        ({"way_versions": {"brief": {"torch": "2.1"}}}, "torch: 2.0 in results/answers/m/baseline.parquet and 1 more"),
    ],
)
def test_results_that_were_made_in_two_ways_are_named(outline, fields, words):
    write_answers("baseline")
    write_answers("clustered")
    assert warnings(outline, {}, outline.everything()) == []
    write_answers("clustered", **fields)
    (warning,) = warnings(outline, {}, outline.everything())
    assert words in warning
    assert warnings(outline, {}, {"results/answers/m/baseline.parquet"}) == []
