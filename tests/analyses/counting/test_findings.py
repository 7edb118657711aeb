import pytest

from countlens.analyses.counting.findings import FINDINGS
from countlens.analyses.counting.wording import Run
from tests.analyses.wording import default_plan, findings, in_full, plan_of


def run(dataset, prompt, **cells):
    row = {"model": "m", "dataset": dataset, "prompt": prompt, "n": 144, "groups": 20, "unparsed": 0, "chance": 11.1}
    return row | {"accuracy": 28.2, "ci_low": 20.8, "ci_high": 36.9} | cells


def errors(dataset, **cells):
    row = {"model": "m", "dataset": dataset, "prompt": "open", "unread": 0, "runaway": 0}
    row |= {"error": 1.86, "error_low": 1.17, "error_high": 2.55, "bias": -0.52, "bias_low": -1.42, "bias_high": 0.39}
    row |= {"median_error": 1, "relative_error": 76, "commonest": 1, "commonest_accuracy": 28, "commonest_error": 1.5}
    return row | cells


def test_all_ways_of_asking_share_a_headline_and_the_details_say_what_each_rests_on():
    accuracy = [
        run("baseline", "closed"),
        run("baseline", "open", accuracy=58, ci_low=49, ci_high=65, chance=25),
        run("baseline", "reworded", unparsed=100),
        run("distractors", "closed"),
    ]
    (finding,) = findings(FINDINGS, accuracy=accuracy, errors=[errors("baseline", commonest_accuracy=25)]).of("m")
    assert finding.headline == (
        "On the drawn scenes called baseline, it counts right in 28% (21 to 37) when asked with options to choose "
        "from, and 58% (49 to 65) when asked with no options. A guess gets 11%."
    )
    assert finding.details == (
        "The 95% interval for the 144 closed questions rests on 20 groups.",
        "The 95% interval for the 144 open questions rests on 20 groups. Always answering 1 would get 25% of these.",
        "None of its answers to the 144 reworded questions could be read, so nothing is known of how it counts there.",
    )


def test_one_group_gives_no_interval_and_no_clear_difference():
    (finding,) = findings(FINDINGS, accuracy=[run("clustered", "closed", groups=1, ci_low=None, ci_high=None)]).of("m")
    assert finding.in_verdict
    assert "right in 28%. A guess" in finding.headline and finding.headline.endswith("this test has only 1.")
    assert finding.details == ("There is no interval for the 144 closed questions, in 1 group.",)


def test_answers_that_cannot_be_read_are_not_reported_as_wrong():
    unread = run("baseline", "closed", unparsed=100, accuracy=0)
    (finding,) = findings(FINDINGS, accuracy=[unread]).of("m")
    assert finding.headline == "None of its answers about the drawn scenes called baseline could be read."
    assert Run(**unread).early_line() == "m on baseline, closed questions: no answer could be read"


def test_the_early_line_has_the_interval_and_the_groups():
    line = Run(**run("baseline", "open")).early_line()
    assert line == "m on baseline, open questions: 28% (95% interval 21 to 37; 20 groups)"


def test_photos_come_with_their_errors_and_stand_in_the_verdict_before_other_scenes():
    accuracy = [run("bpc", "open"), run("clustered", "closed"), run("training", "closed")]
    (photos,) = findings(FINDINGS, accuracy=accuracy, errors=[errors("bpc", unread=2, runaway=1)]).of("m")
    assert photos.details[1:] == (
        "Mean absolute error 1.86 (95% interval 1.17 to 2.55), and bias -0.52 (95% interval -1.42 to 0.39), "
        "without 3 unread or runaway answers.",
        "Median error 1. On average an answer is off by 76% of the true count.",
        "Always answering 1, the commonest count, would get 28% right, with a mean absolute error of 1.50 "
        "against the model's 1.86.",
    )
    found = findings(FINDINGS, accuracy=[run("clustered", "closed"), run("countbenchqa", "open")]).of("m")
    assert [finding.in_verdict for finding in found] == [False, True]


@pytest.mark.parametrize(("groups", "certainty"), [(8, "95% interval -0.90 to -0.10; clear"), (4, "likewise")])
def test_two_models_are_compared_on_photos_once(groups, certainty):
    pair = {"model": "m", "other": "n", "prompt": "open", "n": 15, "groups": groups, "only_model": 3, "only_other": 1}
    pair |= {"difference": 13, "ci_low": -5, "ci_high": 30, "p_holm": 0.3}
    pair |= {"error_difference": -0.5, "error_low": -0.9, "error_high": -0.1, "error_p_holm": 0.02}
    both = findings(FINDINGS, model_comparisons=[pair | {"dataset": "baseline"}, pair | {"dataset": "bpc"}])
    (finding,) = both.of("m")
    assert finding.headline.startswith("m minus n on bpc, on the same open questions: accuracy +13 points")
    assert f"capped error -0.50 ({certainty}). Only the first is right on 3 of 15" in finding.headline
    assert not finding.in_verdict and not list(both.of("n"))


@pytest.mark.parametrize(
    ("cut_off", "words", "advice"),
    [
        ([50, 0], "10 (25.0%) were cut off at the limit of 5 tokens", "raise `max_new_tokens`"),
        ([50, None], "at least 10 (25.0%) were cut off", "raise `max_new_tokens`"),
        ([None, None], "the limit of 5 tokens may have cut some off", "raise `max_new_tokens`"),
        ([0, 0], "0 (0.0%) were cut off", "try another `prompts.instruction`"),
    ],
)
def test_unread_answers_are_counted_over_all_runs(cut_off, words, advice):
    usual = {"model": default_plan().models[0], "prompt": "open", "n": 20, "rules_disagree": 0, "max_new_tokens": 5}
    readability = [
        usual | {"dataset": "baseline", "unread": 10, "cut_off": cut_off[0], "examples": '"hm"'},
        usual | {"dataset": "bpc", "unread": 30, "cut_off": cut_off[1], "examples": '"lots"'},
    ]
    (warning,) = findings(FINDINGS, readability=readability).warnings()
    assert warning.startswith("Of 40 answers by") and "8 (20.0%) could not be read" in warning
    assert words in warning and advice in warning and 'on bpc: "lots".' in warning


def test_a_users_own_way_of_asking_is_named_after_the_built_in_ones():
    accuracy = [run("baseline", "brief", accuracy=30, chance=25), run("baseline", "closed")]
    (finding,) = findings(FINDINGS, accuracy=accuracy).of("m")
    assert finding.headline.endswith("from, and 30% (21 to 37) when asked in the way called brief. A guess gets 11%.")


@pytest.mark.parametrize(
    ("dataset", "prompt", "advice"),
    [
        ("baseline", "open", "try another `prompts.instruction`."),
        ("baseline", "tiles", "try another `prompts.instruction`."),
        ("baseline", "reworded", "try another `prompts.reworded`."),
        ("baseline", "brief", "try another `asking.brief.prompt`."),
        ("baseline", "step-by-step", "in place of step-by-step."),
        ("tallyqa", "open", "try another `benchmarks.tallyqa.prompt`."),
        ("tallyqa", "tiles", "whose `prompt` holds {question}."),
    ],
)
def test_the_advice_names_the_setting_that_words_the_prompt(dataset, prompt, advice):
    plan = plan_of("m", asking={"open": True, "tiles": {}, "step-by-step": {}, "brief": {"prompt": "{question}"}})
    row = {"model": "m", "dataset": dataset, "prompt": prompt, "n": 2, "unread": 50, "cut_off": 0, "rules_disagree": 0}
    (warning,) = findings(FINDINGS, plan, readability=[row]).warnings()
    assert warning.endswith(advice)


@pytest.mark.parametrize(
    ("dataset", "unread", "is_said"), [("fsc147", 1, False), ("fsc147", 0, True), ("countqa", 1, True)]
)
def test_no_other_mae_stands_beside_a_benchmarks_own(dataset, unread, is_said):
    found = findings(FINDINGS, accuracy=[run(dataset, "open")], errors=[errors(dataset, unread=unread)])
    assert ("1.86" in in_full(found.of("m"))) == is_said
