"""Each claim of the short answer is made where it holds, and nowhere else."""

import re

import pytest

from countlens.analyses.quantifiers.findings import FINDINGS
from tests.analyses.wording import findings

CLEAR = {
    "model": "m", "dataset": "vaquum", "score": "choice", "against": "people", "n": 48, "groups": 48,
    "spearman": 0.4, "ci_low": 0.2, "ci_high": 0.6, "p_value": 0.001, "blank": None, "ceiling": 0.7, "count_only": 0.5,
    "over_count": -0.1, "over_count_low": -0.3, "over_count_high": 0.1, "over_count_p": 0.3,
    "photos": 48, "missing_photos": 1041,
}  # fmt: skip
UNCLEAR = CLEAR | {"spearman": 0.1, "ci_low": -0.1, "ci_high": 0.3, "p_value": 0.4}
UNDEFINED = CLEAR | dict.fromkeys(["spearman", "ci_low", "ci_high", "p_value", "count_only", "ceiling"])
ON_SCENES = CLEAR | {"dataset": "quantifier-scenes", "against": "count"}
ON_SCENES |= dict.fromkeys(["count_only", "ceiling", "photos", "missing_photos"])
SAME_COUNT = {
    "model": "m", "dataset": "vaquum", "outcome": "same answer", "n": 48, "groups": 48, "read": 48,
    "ci_low": None, "ci_high": None, "p_value": None,
}  # fmt: skip


def answer_to(*rows, **tables):
    (answer,) = findings(FINDINGS, quantifier_overall=rows, **tables).answers()
    assert len(re.findall(r"\.(?!\d)", answer.text)) <= 2
    return answer


def test_the_answer_has_the_photos_the_count_alone_and_the_ceiling():
    answer = answer_to(ON_SCENES, CLEAR, UNCLEAR | {"model": "n"})
    assert answer.text == (
        "On 48 of the 1,089 rated photos, m follows people's ratings, at best with a mean rank correlation of 0.40 "
        "(its choices), where the count alone gives 0.50 and people's ceiling is 0.70. That is not clearly more or "
        "less than the count alone; there is no clear sign that n follows people's ratings."
    )
    assert [mark.value for mark in answer.chart.marks] == [0.4, 0.1, 0.5, 0.7]


@pytest.mark.parametrize(
    "rows",
    [
        [UNCLEAR],
        [CLEAR | {"p_value": 0.06}],
        [CLEAR | {"ci_low": -0.01}],
        [CLEAR | {"spearman": -0.4, "ci_low": -0.6, "ci_high": -0.2}],
        [CLEAR | {"p_value": 0.03}, UNCLEAR | {"score": "rating"}],
        [CLEAR | {"p_value": 0.03}, UNCLEAR | {"model": "n"}],
    ],
    ids=["small", "p", "interval", "opposite", "best of two ways", "best of two models"],
)
def test_no_model_is_said_to_follow_people_without_clear_evidence(rows):
    assert answer_to(*rows).answer.startswith("On 48 of the 1,089 rated photos, there is no clear sign that m ")
    (finding,) = findings(FINDINGS, quantifier_overall=rows).of("m")
    assert "no clear sign" in finding.headline


@pytest.mark.parametrize(("row", "why"), [(CLEAR | {"groups": 5}, "at least 6"), (UNDEFINED, "never vary")])
def test_a_study_that_cannot_tell_says_why(row, why):
    answer = answer_to(row)
    assert "can't tell" in answer.text and why in answer.text and "follow" not in answer.text


@pytest.mark.parametrize(
    ("lead", "words"),
    [
        ((0.2, 0.1, 0.3, 0.001), "clearly more"),
        ((-0.2, -0.3, -0.1, 0.001), "clearly less"),
        ((-0.2, -0.39, -0.01, 0.04), "not clearly more or less"),
    ],
)
def test_the_count_alone_is_beaten_or_missed_only_clearly(lead, words):
    columns = dict(zip(["over_count", "over_count_low", "over_count_high", "over_count_p"], lead, strict=True))
    answer = answer_to(CLEAR | columns, UNCLEAR | {"score": "rating"})
    assert answer.addition == f"That is {words} than the count alone."


def test_a_model_that_does_not_follow_people_may_still_be_clearly_below_the_count_alone():
    below = {"over_count": -0.4, "over_count_low": -0.6, "over_count_high": -0.2, "over_count_p": 0.001}
    assert answer_to(UNCLEAR | below).addition == "That is clearly less than the count alone."
    assert "more images" in answer_to(UNCLEAR).addition


def test_the_nouns_are_blamed_only_where_the_image_may_play_no_part():
    assert "nouns alone" in answer_to(CLEAR | {"blank": 0.45}).addition
    assert "nouns alone" in answer_to(CLEAR, quantifier_image_dependence=[SAME_COUNT]).addition
    assert "nouns" not in answer_to(CLEAR | {"blank": 0.1}).text
    assert "nouns" not in answer_to(CLEAR, quantifier_image_dependence=[SAME_COUNT | {"model": "n"}]).text
    assert "own counts of m" in answer_to(UNCLEAR, quantifier_image_dependence=[SAME_COUNT]).addition


def test_only_what_ran_is_spoken_of():
    whole = answer_to(UNCLEAR | {"photos": 1089, "missing_photos": 0, "ceiling": None})
    assert whole.answer.startswith("On the 1,089 rated photos") and "ceiling" not in whole.text and not whole.addition
    scenes = answer_to(ON_SCENES)
    assert "m follows the count" in scenes.answer and "people" not in scenes.question + scenes.answer
    assert list(findings(FINDINGS).answers()) == []


def test_ten_models_take_two_sentences():
    rows = [CLEAR | {"model": f"m{index}", "spearman": 0.3 + index / 100} for index in range(10)]
    assert "m0, m1 and 8 others follow" in answer_to(*rows).answer and "choices of m9" in answer_to(*rows).answer
