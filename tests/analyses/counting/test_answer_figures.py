"""The figures of answers against true counts, and of errors by class, show what their tables hold."""

import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from countlens.analyses.counting.confusion_figure import matrix_of
from countlens.analyses.counting.figures import draw
from tests.report.labels import collisions

UNREAD = math.nan
IN_THE_HUNDREDS = [(0, 0, 2), (0, 3, 1), (120, 150, 1), (240, 240, 1), (240, 1e18, 3), (120, 5000, 1), (0, UNREAD, 4)]


def run_of(rows):
    """Rows of confusion.csv, from (truth, predicted, n)."""
    return pd.DataFrame(rows, columns=["truth", "predicted", "n"]).assign(model="m", dataset="shelf", prompt="open")


def names(labels):
    return [label.get_text() for label in labels]


def holds(name, count):
    """Whether a bin such as "<3", "4", "5-6" or "7+" holds a count."""
    if name.startswith("<"):
        return count < int(name[1:])
    if name.endswith("+"):
        return count >= int(name[:-1])
    ends = name.split("-")
    return int(ends[0]) <= count <= int(ends[-1])


counts = st.integers(0, 12) | st.integers(0, 20_000)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.tuples(counts, counts | st.just(UNREAD), st.integers(1, 5)), min_size=1, max_size=5))
def test_each_answer_is_in_the_cell_whose_names_hold_it(rows):
    matrix = matrix_of(run_of(rows))
    for row, truth_bin in enumerate(matrix.bins):
        of_row = [(answer, n) for truth, answer, n in rows if holds(truth_bin, truth)]
        assert matrix.unread[row] == sum(n for answer, n in of_row if math.isnan(answer))
        for column, answer_bin in enumerate(matrix.bins):
            assert matrix.cells[row, column] == sum(n for answer, n in of_row if holds(answer_bin, answer))
    assert matrix.cells.sum() + matrix.unread.sum() == sum(n for _, _, n in rows)


def test_a_model_that_is_never_right_has_an_empty_diagonal():
    run = run_of([(3, 4, 6), (6, 9, 6)])
    assert np.trace(matrix_of(run).cells) == 0
    figure = draw("confusion/m", {"confusion": run}, ["m"])
    (panel,) = figure.axes
    assert names(panel.get_xticklabels()) == names(panel.get_yticklabels()) == ["3", "4", "5", "6", "7+"]
    assert panel.get_title().endswith("0 of 12 exactly right")
    assert names(figure.legends[0].texts) == ["right answers"]


def test_a_wrong_answer_in_the_right_band_is_not_called_right():
    figure = draw("confusion/m", {"confusion": run_of([(120, 150, 1), (240, 200, 1)])}, ["m"])
    assert figure.axes[0].get_title().endswith("0 of 2 exactly right")
    assert names(figure.legends[0].texts) == ["in the right band, exact or not"]


def test_zeros_runaways_and_unread_answers_each_have_their_place():
    (panel,) = draw("answer_vs_truth/m", {"confusion": run_of(IN_THE_HUNDREDS)}, ["m"]).axes
    heights = dict(zip(names(panel.get_yticklabels()), panel.get_yticks(), strict=True))
    runaway, unread = heights["4 runaway"], heights["4 unread"]
    on_scale = [[0, 0], [0, 3], [120, 150], [240, 240]]
    assert panel.collections[0].get_offsets().tolist() == [*on_scale, [120, runaway], [240, runaway], [0, unread]]
    assert panel.get_ylim()[0] < 0 and 240 < runaway < unread < panel.get_ylim()[1]
    assert panel.get_title().endswith("3 of 13 exactly right")


def test_there_is_no_strip_without_such_answers():
    (panel,) = draw("answer_vs_truth/m", {"confusion": run_of([(1, 1, 1), (3, 2, 1)])}, ["m"]).axes
    assert names(panel.get_yticklabels()) == ["1", "2", "3"]


def errors_of(models, labels=("common", "rare", "single")):
    """Rows of errors_by.csv. Three of the answers about the common label are unread."""
    columns = ["value", "n", "groups", "unread", "error", "error_low", "error_high"]
    rows = [("common", 40, 40, 3, 2, 1, 3), ("rare", 2, 2, 0, 4, 0, 600), ("single", 1, 1, 0, 1, math.nan, math.nan)]
    table = pd.DataFrame([row for row in rows if row[0] in labels], columns=columns)
    table = table.assign(bias=table["error"], bias_low=table["error_low"], bias_high=table["error_high"])
    table = table.assign(dataset="shelf", prompt="open", column="label", runaway=0)
    return {"errors_by": pd.concat([table.assign(model=model) for model in models], ignore_index=True)}


def test_the_least_certain_errors_do_not_look_exact():
    panel = draw("errors_by/shelf", errors_of(["m"]), ["m"]).axes[0]
    rows = [" ".join(name.split()) for name in names(panel.get_yticklabels())]
    assert rows == ["common (n = 40)", "rare (n = 2)", "single (n = 1)"]
    assert names(panel.texts) == ["n = 37"]

    intervals, unknown = panel.collections
    left, right = panel.get_xlim()
    assert intervals.get_segments()[1].tolist() == [[0, 1], [600, 1]] and right < 10
    assert [line.tolist() for line in unknown.get_segments()] == [[[left, 2], [right, 2]]]
    assert {"the interval goes on", "too few for an interval"} < set(panel.get_legend_handles_labels()[1])


def test_the_legend_speaks_of_missing_intervals_only_where_one_is_missing():
    figure = draw("errors_by/shelf", errors_of(["m"], ["common"]), ["m"])
    assert names(figure.legends[0].texts) == ["m"]


@pytest.mark.parametrize("name", ["confusion/m", "answer_vs_truth/m", "errors_by/shelf"])
def test_no_labels_collide_on_a_phone(name):
    models = ["m", *(f"llava-interleave-{size}b+counter-0" for size in range(9))]
    figure = draw(name, {"confusion": run_of(IN_THE_HUNDREDS), **errors_of(models)}, models)
    figure.stack()
    assert collisions(figure) == []
