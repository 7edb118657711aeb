"""A repair is credited only with what neither its base nor a guess by label gives."""

import numpy as np
import pandas as pd
import pytest

from countlens.analyses.repair.findings import FINDINGS
from countlens.analyses.repair.gains import gain_tables
from countlens.analyses.repair.reference import judge
from countlens.analyses.repair.summary import RepairSummary, Result, SideEffectRow
from countlens.scoring import intervals
from tests.analyses.repair.test_findings import on_counts, result
from tests.analyses.wording import findings, in_full
from tests.claims.simulation import assert_rare, photos, scenes

REPAIR = {"model": "m", "train": "smear", "test": "smear", "method": "rows", "seed": 0, "prompt": "open"}
SMEAR = pd.DataFrame(
    {
        "label": np.repeat(["white cells", "platelets", "red cells"], 13),
        "group": [*range(13)] * 3,
        "truth": [1] * 12 + [2] + [1] * 4 + [0] * 5 + [2] * 4 + [*range(10, 23)],
    }
)


def paired(questions, before, after, **columns):
    usual = {"readout": "generation", "generated": before, "clamped": before, "blind": -1}
    return questions.assign(**REPAIR | usual | columns, before=before, after=after)


def said(*arguments, **columns):
    return findings(FINDINGS, repair=gain_tables(paired(*arguments, **columns), {})["repair"].to_dict("records"))


def test_a_repair_that_always_answers_1_is_named_and_set_beside_the_guess():
    found = said(SMEAR, before=50, after=1)
    (finding,) = found.of("m")
    # The guess is right for 12 white cells, 5 platelets and 1 of the red cells: 18 of 39.
    assert (
        "from 0% to 41%, which is no better than the 46% of a guess by label that ignores the image. "
        "It answers 1 to all of smear (39 open questions), whatever the image shows."
    ) in finding.headline
    assert "clear gain" not in in_full([finding]) and "; clear)" not in in_full([finding])
    hollow, constant = found.warnings()
    assert hollow.startswith("The rows repair of m (trained on smear, seed 0) takes") and "46% of a guess" in hollow
    assert constant.startswith("The rows repair of m ") and "answers 1 to all" in constant


def test_a_repair_that_guesses_only_where_its_base_fails_has_gained_nothing():
    is_white = SMEAR["label"] == "white cells"
    (finding,) = said(SMEAR, before=SMEAR["truth"].mask(is_white, 7), after=SMEAR["truth"].mask(is_white, 1)).of("m")
    assert "from 67% to 97%, which is no better than the 97% of the better, in each class," in finding.headline


def test_a_base_that_only_its_readout_fails_is_not_repaired():
    (finding,) = said(SMEAR, before=50, after=SMEAR["truth"], generated=SMEAR["truth"]).of("m")
    assert "from 0% to 100%, which is no better than the 100%" in finding.headline


def test_a_true_repair_is_a_clear_gain_without_a_warning():
    found = said(SMEAR, before=50, after=SMEAR["truth"])
    assert "from 0% to 100%, a clear gain." in in_full(found.of("m")) and not list(found.warnings())


def test_a_class_that_is_given_up_is_named():
    is_red = SMEAR["label"] == "red cells"
    found = said(SMEAR, before=SMEAR["truth"].where(is_red, 7), after=SMEAR["truth"].mask(is_red, 9))
    text = " ".join(found.warnings())
    assert "one answer for a class of smear (39 open questions) (9 for red cells)" in text
    assert "clearly worse than before for some classes of smear (39 open questions) (red cells)" in text


def test_labels_of_one_photo_each_share_a_guess():
    questions = pd.DataFrame({"label": list("abcdefgh"), "group": range(8), "truth": [1, 1, 2, 3, 4, 5, 6, 7]})
    assert judge(paired(questions, before=0, after=questions["truth"])).guess == 25


@pytest.mark.parametrize(
    ("method", "worst", "other", "sound"),
    [("adapter", "repair m+adapter-1", "m+adapter-0", "adapter-2"), ("rows", "seed 1)", "seed 0", "seed 2")],
)
def test_one_warning_quotes_the_worst_seed_and_names_the_others_that_it_holds_for(method, worst, other, sound):
    rows = [result("baseline", 24, 26 - seed, method=method, seed=seed, p_value=0.5) for seed in (0, 1)]
    rows.append(result("baseline", 24, 56, method=method, seed=2))
    (warning,) = findings(FINDINGS, repair=rows).warnings()
    assert f"{worst} takes baseline (40 closed questions) from 24% to 25%" in warning
    assert f"also holds for {other};" in warning and sound not in warning


@pytest.mark.parametrize(
    ("cells", "ending"),
    [({"groups": 4}, "chance, since a test needs 6 groups and they have 4"),
     ({"p_value": 0.03}, "chance, since it is one of 2 tests"), ({"p_value": 0.3}, "from chance")],
)  # fmt: skip
def test_a_change_that_is_not_clear_says_why_where_its_interval_does_not(cells, ending):
    assert Result(**result("baseline", 24, 56, **cells)).judgement(among=2).endswith(ending)


def as_result(answers):
    truth = answers["truth"]
    after, before = answers["after"] == truth, answers["before"] == truth
    gain = intervals.change(after, before, answers["group"])
    cells = {"ci_low": gain.interval.low, "ci_high": gain.interval.high, "p_value": gain.p_value, "groups": gain.groups}
    return result("baseline", 100 * before.mean(), 100 * after.mean(), **cells)


def headline(answers):
    return RepairSummary(Result(**as_result(answers) | vars(judge(answers))), [], [], []).headline()


def noisy(rng, truth):
    return truth + rng.choice([-1, 0, 1], len(truth))


@pytest.mark.slow
def test_a_repair_that_guesses_by_label_is_no_clear_gain():
    def sentences(rng):
        questions = photos(rng, 13, usual=(0.3, 1, 2))
        return headline(paired(questions, before=50, after=rng.poisson(questions["label"].astype(int))))

    assert_rare(sentences, ["a clear gain"], runs=40)


@pytest.mark.slow
def test_a_repair_that_changes_nothing_but_luck_is_no_gain_and_no_loss():
    def sentences(rng):
        questions = scenes(10)
        return headline(paired(questions, noisy(rng, questions["truth"]), noisy(rng, questions["truth"])))

    assert_rare(sentences, ["a clear gain", "a clear loss", "clearly worse", "whatever", "always gives"], runs=60)


@pytest.mark.slow
def test_the_worst_of_many_harmless_tests_is_no_loss():
    groups = np.repeat(np.arange(12), 4)

    def sentences(rng):
        tests = []
        for _ in range(6):
            after, before = rng.random((2, 48)) < 0.5
            _, low, high, p_value = intervals.difference(after, groups, before, groups)
            cells = {"ci_low": low, "ci_high": high, "p_value": p_value, "groups": 12}
            tests.append(SideEffectRow(**on_counts("1 to 9", 100 * before.mean(), 100 * after.mean(), **cells)))
        return RepairSummary(Result(**result("baseline", 24, 56)), [], tests, []).headline()

    assert_rare(sentences, ["loss"], runs=60)
