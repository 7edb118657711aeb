"""Each short answer is a claim, and is not given where the tables don't bear it."""

import pytest

from countlens.analyses.counting.findings import FINDINGS as COUNTING
from countlens.analyses.probing.findings import FINDINGS as PROBING
from countlens.analyses.repair.findings import FINDINGS as REPAIR
from tests.analyses.counting.test_findings import errors, run
from tests.analyses.probing.test_findings import BEST
from tests.analyses.repair.test_findings import on_counts, on_other_tasks, result
from tests.analyses.wording import findings, plan_of

TEN = list("abcdefghij")
WAYS = ("closed", "open")
ONE, TWO, MANY = plan_of("m"), plan_of("m", "n"), plan_of(*TEN)


def answer_to(opening, kind, plan, **tables):
    (answer,) = [one for one in findings(kind, plan, **tables).answers() if one.question.startswith(opening)]
    return answer


# How well does it count?


@pytest.mark.parametrize(
    ("chance", "words"),
    [(25, "Always answering 120 would get 25%; on"), (20, "A random pick among the options would get 20%; on")],
)
def test_the_guess_is_named_for_what_it_is(chance, words):
    rows = [errors("bpc", commonest=120, commonest_accuracy=25, runaway=2)]
    answer = answer_to("How well", COUNTING, ONE, accuracy=[run("bpc", "open", chance=chance)], errors=rows)
    assert answer.answer == "On the photos called bpc, m counts right in 28% of 144 questions."
    assert answer.addition.startswith(words)
    assert "off by 1.9 objects (without 2 unread or runaway answers), and a constant 120 by 1.5" in answer.addition


def test_unread_answers_are_no_accuracy():
    answer = answer_to("How well", COUNTING, ONE, accuracy=[run("baseline", "open", accuracy=0, unparsed=100)])
    assert answer.text == "On the drawn scenes called baseline, none of the answers of m could be read."
    assert answer.chart is None


@pytest.mark.parametrize(("outcome", "doubts"), [("no sign", True), ("follows the image", False)])
def test_an_accuracy_that_ignores_the_image_is_no_evidence(outcome, doubts):
    row = run("baseline", "open", outcome=outcome, read=144, p_value=0.5)
    answer = answer_to("How well", COUNTING, ONE, accuracy=[row], image_dependence=[row])
    assert ("no evidence of counting" in answer.addition) == doubts


def test_ten_models_are_given_as_a_range_and_all_are_in_the_chart():
    rows = [run("baseline", way, model=model, accuracy=5 * rank + 10) for rank, model in enumerate(TEN) for way in WAYS]
    answer = answer_to("How well", COUNTING, MANY, accuracy=rows)
    assert "10 models count right in 10% (a) to 55% (j) of the questions with options." in answer.answer
    assert [mark.label for mark in answer.chart.marks] == TEN


# Which is better?


def pair(model="m", other="n", lead=0, closer_by=0, **cells):
    """A lead or a gain in error that is not zero is clear."""
    row = {"model": model, "other": other, "dataset": "baseline", "prompt": "closed", "n": 144, "groups": 20}
    row |= {"difference": lead, "ci_low": lead - 5, "ci_high": lead + 5, "p_holm": 0.0001 if lead else 1}
    row |= {"error_difference": -closer_by, "error_low": -closer_by - 0.5, "error_high": -closer_by + 0.5}
    return row | {"error_p_holm": 0.0001 if closer_by else 1, "only_model": 1, "only_other": 1} | cells


def which(plan, *pairs, ways=("closed",), **cells):
    accuracy = [run("baseline", way, model=model, **cells) for model in plan.named for way in ways]
    off_by = [
        errors("baseline", model=model, prompt="closed", error=1 + 4 * rank, capped_error=1 + 4 * rank)
        for rank, model in enumerate(plan.named)
    ]
    return answer_to("Which", COUNTING, plan, accuracy=accuracy, errors=off_by, model_comparisons=pairs)


@pytest.mark.parametrize(
    ("cells", "opening", "addition"),
    [
        ({"lead": 20}, "m: it is clearly right more often than n, by 20 points", ""),
        ({"lead": -20}, "n: it is clearly right more often than m, by 20 points", ""),
        ({"closer_by": 4}, "m: it is clearly closer to the truth than n, off by 1.0 objects", "Their"),
        ({"lead": -20, "closer_by": 4}, "n: it is clearly right", "But m is clearly closer"),
        ({"lead": 20, "closer_by": 4, "groups": 4}, "This study can't tell: a clear", "On these images m"),
        ({"lead": 20, "p_holm": 0.06}, "This study can't tell: neither", ""),
    ],
)  # fmt: skip
def test_the_better_of_two_is_named_by_accuracy_or_else_by_error(cells, opening, addition):
    answer = which(TWO, pair(**cells))
    assert answer.answer.startswith(opening) and answer.addition.startswith(addition)
    assert bool(answer.addition) == bool(addition)


def test_another_winner_in_another_way_of_asking_is_named():
    answer = which(TWO, pair(lead=20), pair(lead=-20, prompt="open"), ways=WAYS)
    assert answer.question == "Which model is better when asked with options?"
    assert answer.addition == "When asked with no options, n is clearly ahead."


@pytest.mark.parametrize(
    ("beaten", "opening"),
    [(TEN[1:], "a: it is clearly better than each of the other 9"),
     (TEN[2:], "None is clearly ahead of all others, and no model clearly beats a and b."),
     ([], "This study can't tell")],
)  # fmt: skip
def test_the_best_of_ten_must_beat_each_of_the_others(beaten, opening):
    pairs = [
        pair(model, other, lead=20 * (model == "a" and other in beaten))
        for model in TEN
        for other in TEN
        if model < other
    ]
    assert which(MANY, *pairs).answer.startswith(opening)


def test_a_repaired_model_is_not_ranked_against_its_base():
    plan = plan_of("m", repair={"methods": ["counter"], "seeds": [0]})
    accuracy = [run("baseline", "closed", model=model) for model in plan.models]
    (answer,) = findings(COUNTING, plan, accuracy=accuracy, model_comparisons=[pair(other="m+counter-0")]).answers()
    assert "counter" not in answer.text


@pytest.mark.parametrize(
    ("p_value", "words"), [(0.01, "listing the options: m falls from 58% to 27%."), (0.06, "No effect is clear")]
)
def test_the_largest_disturbance_is_judged_as_one_of_all(p_value, words):
    row = {"model": "m", "comparison": "open - closed", "level": "all", "groups": 20, "first": 58, "second": 27}
    row |= {"difference": 31, "ci_low": 6, "ci_high": 56, "p_value": 0.001, "p_holm": p_value}
    other = row | {"comparison": "distractors - baseline", "difference": -40, "p_holm": 0.5}
    assert words in answer_to("What disturbs", COUNTING, ONE, comparisons=[row, other]).answer


# Where is the count lost?

NO_LEAD = {"accuracy": 44, "lead": 4, "lead_low": -8, "lead_p_value": 0.5}


def where(plan=ONE, stages=(50, 50, 50), best=None, unread=0, ways=WAYS, **tables):
    """The probes' intervals reach 8 points each way. The model is right in 40% (32 to 48) in the first way."""
    summary, probes, accuracy = [], [], []
    for model in plan.named:
        summary.append(BEST | {"model": model, "answers": 40} | (best or {}))
        for name, score in zip(["Enc", "V_mean", "Answer"], stages, strict=True):
            row = {"model": model, "dataset": "baseline", "split": "object", "scaling": "none", "representation": name}
            probes.append(row | {"layer": 9, "accuracy": score, "ci_low": score - 8, "ci_high": score + 8})
            probes.append(row | {"layer": 1, "accuracy": 99, "ci_low": 98, "ci_high": 100})
        accuracy.append(run("baseline", ways[0], model=model, accuracy=40, ci_low=32, ci_high=48, unparsed=unread))
        accuracy.append(run("baseline", ways[1], model=model, accuracy=58))
    return answer_to("Where is", PROBING, plan, probe_summary=summary, probes=probes, accuracy=accuracy, **tables)


@pytest.mark.parametrize(
    ("stages", "best", "opening"),
    [
        ((70, 70, 70), {}, "Partly in the last step"),
        ((70, 70, 55), {}, "Partly between the image tokens and the answer"),
        ((70, 55, 55), {}, "Partly after the vision encoder: a probe on the vision encoder's output reads it in 70%"),
        ((55, 55, 55), {}, "Partly on the way from its layers to its answer"),
        ((70, 70, 70), NO_LEAD, "This study can't tell"),
        ((70, 70, 70), {"groups": 5}, "This study can't tell"),
        ((70, 70, 70), {"said": 65}, "Partly on the way"),
        ((99, 99, 99), {"answers": 98}, "Hardly anywhere"),
    ],
)
def test_a_stage_is_named_only_where_its_probe_is_clearly_above_the_answers(stages, best, opening):
    assert where(stages=stages, best=best).answer.startswith(opening)


@pytest.mark.parametrize("plan", [ONE, TWO])
def test_a_lead_over_answers_that_could_not_be_read_names_no_stage(plan):
    answer = where(plan, stages=(70, 70, 70), unread=40)
    assert answer.answer.startswith("This study can't tell") and "could not be read" in answer.answer


def test_without_the_closed_question_the_probes_are_set_against_the_open_one():
    ways = ("open", "tiles")
    answer = where(stages=(70, 70, 70), ways=ways)
    assert answer.answer.startswith("Partly in the last step") and answer.answer.endswith("40% with no options.")
    assert "could not be read" in where(stages=(70, 70, 70), ways=ways, unread=40).answer


def test_where_the_study_cannot_tell_it_says_against_which_answers_and_what_would():
    answer = where(best=NO_LEAD)
    assert answer.answer.endswith("gets 44%, not clearly more than the 40% of its own answers with options.")
    assert all(words in answer.addition for words in ("More scenes", "`counter`", "patching", "not run"))


def counter(before, after, **cells):
    return result("baseline", before, after, method="counter", train="crowded", after_low=90, after_high=100, **cells)


def test_a_counter_shows_that_the_vision_encoder_holds_the_count_against_the_models_best_way():
    training = [{"model": "m", "seed": 0, "label": "drawn shapes", "blocks": "3 and 6"}]
    answer = where(best=NO_LEAD, repair=[counter(40, 100), counter(58, 100, prompt="open")], counter_training=training)
    assert answer.answer == (
        "After the vision encoder has seen the objects: a small counter reads it from blocks 3 and 6 of the encoder "
        "in 100% of the baseline scenes, while m gets 58% with no options."
    )
    assert "probes don't narrow that down" in answer.addition and "was not run" in answer.addition
    unclear = [counter(40, 100), counter(95, 100, prompt="open", lead_p_value=0.2)]
    assert where(best=NO_LEAD, repair=unclear).answer.startswith("This study can't tell")
    assert where(best=NO_LEAD, repair=[counter(40, 80)]).answer.startswith("Partly after")


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        ({"first_layer": 3, "last_layer": 5}, "passing from the image to the answer in layers 3 to 5"),
        ({"first_layer": 3, "last_layer": 5, "groups": 5}, "too weak"),
        ({"loss_layer": 4, "loss_before": 90, "loss_after": 20}, "In layer 4: the best probe of m falls from 90%"),
        ({"probes_work": True, "cause": "lost on the way", "cause_is_clear": True}, "Partly between the image tokens"),
        ({"probes_work": False, "cause": "lost on the way", "cause_is_clear": True}, "This study can't tell"),
    ],
)
def test_patching_is_quoted_where_it_ran(cells, words):
    plan = plan_of("m", causal={"models": ["m"]})
    answer = where(plan, best=NO_LEAD, causal_verdict=[{"model": "m", "groups": 8} | cells])
    assert words in answer.text and "not run" not in answer.text


def test_ten_models_that_lose_it_alike_are_named_together():
    answer = where(MANY, stages=(70, 55, 55))
    assert (
        answer.text
        == "For a, b and 8 others, partly after the vision encoder. Patching was not run on a, b and 8 others."
    )


# Is a repair worth using?


def repaired(before=27, after=70, **cells):
    return result("baseline", before, after, after_low=after - 10, after_high=after + 10, **cells)


def worth(*repair, without_options=30, plan=ONE, **tables):
    accuracy = [run("baseline", "closed", n=40), run("baseline", "open", n=40, accuracy=without_options)]
    return answer_to("Is a repair", REPAIR, plan, repair=repair, accuracy=accuracy, **tables)


@pytest.mark.parametrize(
    ("rows", "without_options", "opening", "words"),
    [
        ([repaired()], 30, "Yes, for", "takes m from 27% to 70% right. It had no other test of counting."),
        ([repaired()], 75, "No:", "but simply asking with no options gets 75% without it."),
        ([repaired()], 65, "Hardly:", "already gets 65%"),
        ([repaired(), repaired(after=72, method="bias")], 30, "No:", "a mere logit shift gets 72%"),
        ([repaired(groups=4)], 30, "This study can't tell:", "takes 6 groups of images, and this test has 4."),
        ([repaired(groups=4, only_answer=2)], 30, "No:", "answers 2 to all"),
        ([repaired(p_value=0.2)], 30, "This study can't tell:", "can't tell from chance"),
        ([repaired(guess=80, reference=80, lead=-10, lead_low=-20)], 30, "No:", "80% of a guess by label"),
        ([repaired(after=10, ci_low=-30, ci_high=-5, lead_low=-30)], 5, "No:", "a clear loss"),
        ([repaired(), repaired(seed=1, p_value=0.5)], 30, "Yes, with a catch:", "Not every seed"),
        (
            [repaired(), result("distractors", 30, 5, ci_low=-40, ci_high=-5)],
            30,
            "Yes, with a catch:",
            "clearly falls on",
        ),
    ],
)
def test_a_repair_is_worth_using_only_if_nothing_simpler_does_as_well(rows, without_options, opening, words):
    answer = worth(*rows, without_options=without_options)
    assert answer.answer.startswith(opening) and words in answer.text


@pytest.mark.parametrize(
    ("side_effect", "opening", "words"),
    [
        (on_other_tasks(58.3, prompt="reading a clock", n=12), "Yes, with a catch", "42% of 12 answers"),
        (on_counts("1 to 9", 50, 38), "Yes, for", "also falls on counts 1 to 9"),
        (on_counts("1 to 9", 50, 60), "Yes, for", "scores no lower on 1 other test"),
    ],
)
def test_a_yes_comes_with_its_cost(side_effect, opening, words):
    answer = worth(repaired(), side_effects=[side_effect])
    assert answer.answer.startswith(opening) and words in answer.addition


def test_the_better_of_two_repairs_leads_and_the_other_follows():
    answer = worth(repaired(after=50), counter(27, 100), without_options=58)
    assert answer.text == (
        "Yes, for images like these: on the baseline scenes with options, a counter takes m from 27% to 100% right. "
        "A second repair is not worth it: retraining the digits' rows of the output layer takes it from 27% to 50% "
        "right, but simply asking with no options gets 58% without it."
    )


@pytest.mark.parametrize(
    ("cells", "opening"),
    [({}, "Yes, for images like these: for cells, a counter is off by 3.0 objects"),
     ({"lead_p_value": 0.3}, "This study can't tell"), ({"mae_before": 3.5}, "This study can't tell")],
)  # fmt: skip
def test_a_counter_that_is_seldom_exact_is_judged_by_its_error(cells, opening):
    few_exact = result("smear", 0, 5, method="counter", train="smear", p_value=0.5)
    row = {"model": "m", "test": "smear", "label": "cells", "seed": 0, "n": 40, "groups": 40, "close": 80, "bias": 0}
    row |= {
        "mae_before": 90,
        "median_error_before": 80,
        "unread_before": 0,
        "mae_after": 3,
        "mae_low": 2,
        "mae_high": 4,
    }
    row |= {"constant": 100, "mae_constant": 20, "lead": 17, "lead_low": 9, "lead_high": 25, "lead_p_value": 0.001}
    assert worth(few_exact, counter=[row | {"precision": 90, "recall": 90} | cells]).answer.startswith(opening)


def test_of_ten_models_each_is_sorted_by_its_own_result():
    rows = [repaired(model=model, p_value=0.5 if model == "j" else 0.01) for model in TEN]
    answer = worth(*rows, plan=MANY)
    assert answer.answer.startswith("Yes for a, b and 7 others (") and answer.answer.endswith("can't tell for j.")
    assert len(answer.chart.marks) == 10
