"""The links to terms, the tables under figures, and the small charts."""

import math

import pandas as pd
import pytest

from countlens.analyses import ANALYSES
from countlens.analyses.analysis import Numbers
from countlens.analyses.counting.terms import NUMBERS
from countlens.analyses.findings import Chart, Mark
from countlens.report.charts import lay_out
from countlens.report.numbers import number_tables
from countlens.report.prose import Linker
from countlens.report.terms import TERMS
from countlens.scoring.certainty import Interval


def test_a_term_is_linked_once_in_a_passage_and_never_within_a_name():
    linker = Linker(["Counter", "Held out", "Probe"])
    text = "<p>m+counter-0 and probes.csv: two Counters, a counter &lt;b&gt;, `probe`, held-out</p><td>counter</td>"
    assert linker.finish(text) == (
        '<p>m+counter-0 and probes.csv: two <a class="term" href="#term-counter">Counters</a>, a counter &lt;b&gt;, '
        '<code>probe</code>, <a class="term" href="#term-held-out">held-out</a></p><td>counter</td>'
    )
    assert linker.used == {"Counter", "Held out"}


def test_each_name_has_one_meaning():
    terms = [*TERMS, *(term for analysis in ANALYSES for term in analysis.terms)]
    names = [name.lower() for term in terms for name in term.split(", ")]
    assert len(names) == len(set(names))


def test_numbers_are_split_into_panels_in_words_and_a_users_names_stay():
    rows = pd.DataFrame(
        {"method": ["bias", "bias", "rows"], "model": ["my_a", "bias", "my_a"], "after": [27.083, 5, 0.5]}
    ).assign(after_low=[16.55, math.nan, 0.25], after_high=[41.02, math.nan, 0.75])
    words = {"method: bias": "logit shift", "after": "after (%)", "bias": "no model's name"}
    first, second = number_tables(rows, Numbers.of("t method model after after_low after_high"), words).panels
    assert (first.title, first.headings) == ("logit shift", ["model", "after (%)"])
    assert first.rows == [["my_a", "27.1 (16.6 to 41.0)"], ["bias", "5"]]
    assert second.rows == [["my_a", "0.50 (0.25 to 0.75)"]]


def test_more_columns_than_a_phone_holds_go_into_a_second_table():
    rows = pd.DataFrame([{"model": "m", "paired": True} | dict(zip("abcdef", range(6), strict=True))])
    first, second = number_tables(rows, Numbers.of("t model paired a b c d e f"), {}).panels
    assert (first.rows, second.rows) == ([["m", "yes", "0", "1", "2"]], [["m", "3", "4", "5"]])


def test_curves_stand_side_by_side_in_the_order_of_their_layers():
    rows = pd.DataFrame({"site": list("eaabb"), "layer": [0, 2, 10, 2, 10], "effect": [9, 1, 2, 3, 4]})
    curves, single = number_tables(rows, Numbers("t", "site layer effect", across="site"), {}).panels
    assert (curves.headings, curves.rows) == (["layer", "a", "b"], [["2", "1", "3"], ["10", "2", "4"]])
    assert single.rows == [["e", "9"]]


def test_the_curves_of_ten_models_take_two_tables():
    rows = pd.DataFrame(
        [(model, layer, 1) for model in "abcdefghij" for layer in (1, 2)], columns=["model", "layer", "y"]
    )
    panels = number_tables(rows, Numbers("t", "model layer y", across="model"), {}).panels
    assert [panel.headings for panel in panels] == [["layer", *"abcde"], ["layer", *"fghij"]]


@pytest.mark.parametrize(("topic", "shown"), [("f1_by_count", [0, 4]), ("f1_open_closed", [0, 1])])
def test_a_figure_of_the_baseline_lists_only_its_own_rows(topic, shown):
    runs = ["m baseline closed", "m baseline open", "m baseline reworded", "m clustered closed", "clip baseline closed"]
    rows = pd.DataFrame(map(str.split, runs), columns=["model", "dataset", "prompt"])
    assert list(NUMBERS[topic].pick(rows).index) == shown


def test_a_chart_without_limits_takes_in_zero_and_every_interval():
    marks = [Mark("a", 10, Interval(-10, 30), "m", reference=0), Mark("b", 20), Mark("undefined", math.nan)]
    first, second = lay_out(Chart("t", marks, limits=None), {"m": "red"}).rows
    assert (first.dot, first.bar, first.tick, first.color, first.text) == (50, (0, 100), 25, "red", "10%")
    assert (second.dot, second.bar, second.tick) == (75, None, None)
