import pandas as pd
import pytest
from scipy import stats

from countlens.analyses.checkpoints.figures import draw
from countlens.analyses.checkpoints.findings import FINDINGS
from countlens.analyses.checkpoints.tables import checkpoints_table
from countlens.scoring.answers import score

STEPS = {0: "base", 20: "run-20", 100: "run-100"}


def table_of(*n_right, n=40, without=()):
    """Each model is right on its first so many questions, and off by two on the others."""
    rows = []
    for model, right in zip(STEPS.values(), n_right, strict=True):
        rows += [
            (model, str(index), "3" if index < right else "5") for index in range(n) if (model, index) not in without
        ]
    answers = pd.DataFrame(rows, columns=["model", "id", "raw"])
    answers = answers.assign(group=answers["id"], truth=3, dataset="baseline", prompt="open")
    return checkpoints_table(score(answers), {"run": STEPS})


def answer_to(table):
    (answer,) = FINDINGS(None, {"checkpoints": table}).answers()
    return answer.text


def test_each_step_is_paired_with_the_first_on_the_questions_that_all_have():
    table = table_of(10, 20, 30, n=41, without=[("run-20", 40)])
    assert table[["step", "n", "accuracy", "mae", "gain", "over_last"]].to_numpy().tolist() == [
        [0, 40, 25, 1.5, 0, -50],
        [20, 40, 50, 1, 25, -25],
        [100, 40, 75, 0.5, 50, 0],
    ]
    assert table["gain_p_value"][1] == pytest.approx(stats.binomtest(10, 10).pvalue)  # McNemar's exact test
    (line, *_) = draw("checkpoints", {"checkpoints": table}, []).axes[0].lines
    assert line.get_xydata().tolist() == [[0, 25], [20, 50], [100, 75]]


def test_a_checkpoint_that_stops_answering_the_hard_images_does_not_get_a_smaller_error():
    first, second, _ = STEPS.values()
    rows = [(first, "easy", "3"), (first, "hard", "5"), (second, "easy", "3"), (second, "hard", "I can't tell.")]
    answers = pd.DataFrame(rows, columns=["model", "id", "raw"])
    answers = answers.assign(group=answers["id"], truth=3, dataset="baseline", prompt="open")
    assert checkpoints_table(score(answers), {"run": STEPS})["mae"].tolist() == [(0 + 2) / 2, (0 + 10) / 2]


@pytest.mark.parametrize(
    ("n_right", "n", "start", "declines"),
    [
        ((10, 20, 30), 40, "Yes: on baseline, when asked with no options, it goes from 25% right before", False),
        ((30, 20, 10), 40, "No, it gets worse", True),
        ((10, 35, 11), 40, "Its last checkpoint doesn't differ clearly", True),
        ((10, 14, 11), 40, "Its last checkpoint doesn't differ clearly", False),
        ((0, 5, 5), 5, "It takes 6 groups", False),
    ],
)
def test_a_run_is_judged_by_its_end_and_not_by_its_highest_point(n_right, n, start, declines):
    text = answer_to(table_of(*n_right, n=n))
    assert text.startswith(start)
    assert ("ends clearly below its step 20" in text) == declines
    assert "best" not in text


def test_a_gain_that_may_be_one_of_form_says_so():
    table = table_of(10, 20, 30)
    assert "can't be read" not in answer_to(table)
    assert "count as wrong: 60% before training, and 0% at step 100" in answer_to(table.assign(unparsed=[60, 0, 0]))
