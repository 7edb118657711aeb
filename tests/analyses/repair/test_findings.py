from countlens.analyses.repair.findings import FINDINGS
from countlens.analyses.repair.summary import ALL_OTHER
from tests.analyses.wording import findings

USUAL = {"model": "m", "train": "training", "method": "rows", "seed": 0, "prompt": "closed", "n": 40, "groups": 8}


def result(test, before, after, **cells):
    test_of_gain = {"gain": after - before, "ci_low": 5, "ci_high": 40, "p_value": 0.01}
    readout = {"before_generated": before, "readouts_disagree": False}
    lead = {"guess": 11, "reference": before, "lead": after - before, "lead_low": 5, "lead_high": 40}
    measured = {"test": test, "before": before, "after": after, "lead_p_value": 0.01}
    return USUAL | measured | test_of_gain | readout | lead | cells


def on_counts(counts, before, after, **cells):
    return USUAL | {"counts": counts, "before": before, "after": after, "gain": after - before} | cells


def on_other_tasks(unchanged, **cells):
    row = USUAL | {"prompt": ALL_OTHER, "n": 96, "groups": 36, "before": None, "after": None, "gain": None}
    return row | {"unchanged": unchanged, "unchanged_low": 80, "unchanged_high": 95, "blind": True} | cells


def test_the_headline_names_the_main_gain_and_the_largest_loss_of_the_same_repair():
    repair = [
        result("distractors", 30, 21, ci_low=-15, ci_high=-3),
        result("baseline", 24, 90, seed=1),
        result("baseline", 24, 56),
        result("baseline", 24, 0, method="bias"),
    ]
    side_effects = [
        on_counts("below 1", 100, 50, prompt="open", n=4),
        on_counts("above 9", 100, 0, seed=1),
        on_other_tasks(96.9),
    ]
    (finding,) = findings(FINDINGS, repair=repair, side_effects=side_effects).of("m")
    assert finding.in_verdict
    assert finding.headline == (
        "Retraining the digits' rows of its output layer takes baseline (40 closed questions) from 24% to 56%, a clear "
        "gain. Its worst clear loss is on distractors (40 closed questions), from 30% to 21%. A larger fall, which may "
        "be chance, is on empty scenes (4 open questions), from 100% to 50%, and 97% of the answers to other tasks "
        "stay the same."
    )


def test_few_groups_make_no_clear_change_and_tasks_that_were_not_held_out_stay_out_of_the_headline():
    repair = [result("baseline", 24, 56, groups=4)]
    (finding,) = findings(FINDINGS, repair=repair, side_effects=[on_other_tasks(99, blind=False)]).of("m")
    assert finding.headline.endswith("needs 6 groups and they have 4. It has no other test of counting.")
    assert finding.details[-1].endswith("resemble what training held still, so that is no held-out test.")


def test_the_gain_comes_with_its_controls_and_its_costs():
    repair = [
        result("baseline", 27, 50, groups=4),
        result("baseline", 27, 60, seed=1),
        result("baseline", 27, 38, method="bias"),
        result("distractors", 21, 21),
        result("distractors", 21, 44, method="bias"),
    ]
    accuracy = [
        {"model": "m", "dataset": "baseline", "n": 40, "prompt": "closed", "accuracy": 27},
        {"model": "m", "dataset": "baseline", "n": 40, "prompt": "open", "accuracy": 58},
    ]
    side_effects = [on_counts("1 to 9", 50, 38), on_counts("above 9", 25, 25), on_other_tasks(90)]
    side_effects += [on_counts("below 1", 100, 0, prompt="open", n=2), on_other_tasks(100, prompt="reading words")]
    side_effects.append(on_other_tasks(58.3, prompt="reading a clock", n=12))
    (finding,) = findings(FINDINGS, repair=repair, accuracy=accuracy, side_effects=side_effects).of("m")
    gain, elsewhere, *costs = finding.details
    assert "from 27% to 50%" in finding.headline
    assert "(rows, on training) differs by +23 points (from 4 groups, too few to tell from chance)" in gain
    assert "logit shift gives 38%" in gain and "open question gives 58%." in gain
    assert "distractors (40 closed questions) from 21% to 21% (+0 points;" in elsewhere
    assert costs == [
        "It falls on empty scenes (2 open questions), from 100% to 0%, which may be chance.",
        "It falls on counts 1 to 9 (40 closed questions), from 50% to 38%, which may be chance.",
        "On distractors (40 closed questions), a mere logit shift does better: 44% against 21%.",
        "It changes 42% of 12 answers in the task of reading a clock.",
        "Of 96 answers to other tasks, 90% stay the same.",
    ]


def test_a_readout_that_disagrees_with_the_generated_answers_is_named():
    repair = [result("baseline", 27, 50, readouts_disagree=True, before_generated=12)]
    (finding,) = findings(FINDINGS, repair=repair).of("m")
    assert finding.details[0].endswith("and score 12% without any repair.")


def test_the_verdict_has_one_repair_of_each_method_and_the_others_are_shown_in_full():
    repair = [
        result("orchard", 10, 20, train="orchard", prompt="open"),
        result("baseline", 24, 56),
        result("baseline", 58, 74, train="practice", method="adapter", prompt="open"),
        result("baseline", 40, 41, train="practice", method="adapter", prompt="brief"),
        result("baseline", 24, 60, train="practice", method="adapter"),
    ]
    adapter, on_scenes, on_photos = findings(FINDINGS, repair=repair).of("m")
    assert [adapter.in_verdict, on_scenes.in_verdict, on_photos.in_verdict] == [True, True, False]
    assert adapter.headline.startswith("An adapter takes baseline (40 closed questions) from 24% to 60%")
    assert adapter.details[1].startswith("It takes baseline (40 open questions) from 58% to 74% (+16 points")
    assert "takes orchard (40 open questions) from 10% to 20%" in on_photos.headline


def test_copies_of_training_photos_are_counted_once_each():
    pairs = [("a.png", "y.png"), ("b.png", "y.png"), ("c.png", "x.png")]
    shared = [{"train": "shelf", "test": "yard", "train_id": train, "test_id": test} for train, test in pairs]
    (warning,) = findings(FINDINGS, shared_photos=shared).warnings()
    assert warning.startswith("2 test photos of yard are copies") and "in shelf, such as x.png of c.png" in warning


def test_an_id_that_looks_like_a_number_is_quoted_as_it_is():
    shared = [{"train": "shelf", "test": "yard", "train_id": "007", "test_id": "1.50"}]
    (warning,) = findings(FINDINGS, shared_photos=shared).warnings()
    assert "such as 1.50 of 007." in warning
