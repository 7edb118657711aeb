"""The sentences of the probes and of the causal analysis, about models of which they are false."""

from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest

from countlens.analyses.causal import effects, places
from countlens.analyses.causal.errors import Readings
from countlens.analyses.causal.passage import find_passage
from countlens.analyses.causal.steering_effects import best_steering
from countlens.analyses.causal.verdict import BestPlace, Steering
from countlens.analyses.probing.probe import ProbeResult
from countlens.analyses.probing.summary import best_decodable
from countlens.analyses.probing.wording import BestProbeRow
from tests.claims.simulation import assert_rare, rates, scenes

LAYERS = 16
SCENES = scenes(12)


def readings(rng, correct, on_image, at_answer, questions=SCENES):
    """Each probe hits a scene with the given chance, which is one number or one for each scene."""
    chances = {"V_mean": on_image, "V_last": on_image, "Answer": at_answer}
    probes = {
        (name, layer): rng.random(len(questions)) < chance
        for name, chance in chances.items()
        for layer in range(LAYERS + 1)
    }
    return Readings(questions.assign(correct=correct), probes)


def named(found):
    cause = found.leading_cause()
    if not cause.probes_work:
        return ""
    return f"probes work, and name {cause.cause}" if cause.cause_is_clear else "probes work"


@pytest.mark.slow
@pytest.mark.parametrize(("on_image", "at_answer"), [(0.3, 0.25), (0.8, 0.25), (0.8, 0.65)])
def test_probes_that_are_independent_of_the_answers_name_no_cause(on_image, at_answer):
    assert_rare(lambda rng: named(readings(rng, rng.random(432) < 0.25, on_image, at_answer)), ["name"], runs=40)


@pytest.mark.slow
def test_high_counts_that_are_hard_for_the_probes_and_for_the_model_alike_are_no_cause():
    ease = 1.05 - SCENES["truth"].to_numpy() / 10
    assert_rare(lambda rng: named(readings(rng, rng.random(432) < ease, ease, ease)), ["name"], runs=40)


def test_a_constant_answer_has_no_cause():
    ease = 1.1 - SCENES["truth"].to_numpy() / 10
    cause = readings(np.random.default_rng(0), SCENES["truth"] == 1, ease, ease).leading_cause()
    assert cause.probes_work and cause.cause is None


@pytest.mark.parametrize(("cause", "seen_when_wrong"), [("never seen", 0.3), ("lost on the way", 0.9)])
def test_a_cause_that_sets_wrong_answers_apart_is_named(cause, seen_when_wrong):
    rng = np.random.default_rng(0)
    correct = rng.random(432) < 0.4
    found = readings(rng, correct, np.where(correct, 0.9, seen_when_wrong), np.where(correct, 0.9, 0.2))
    assert named(found) == f"probes work, and name {cause}"


def test_the_excess_is_the_difference_between_wrong_and_right_answers():
    questions = scenes(12, labels=1, counts=2)
    correct = questions["group"] < 4
    seen = np.isin(questions["group"], [0, 1, 2, 4, 5])  # Missed in 1 of 4 right answers, and in 6 of 8 wrong ones
    cause = readings(np.random.default_rng(0), correct, seen, 0, questions).leading_cause()
    assert (cause.cause, cause.excess.points) == ("never seen", pytest.approx(75 - 25))


@pytest.mark.slow
def test_probes_at_chance_do_not_work():
    assert_rare(lambda rng: named(readings(rng, rng.random(432) < 0.25, 1 / 9, 1 / 9)), ["probes work"], runs=60)


@pytest.mark.slow
def test_equally_good_probes_show_no_layer_that_destroys_the_count():
    few = scenes(7, labels=1, counts=4)
    assert_rare(lambda rng: str(readings(rng, False, 0.5, 0.5, few).loss()), ["layer"], runs=60)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("of_probes", "of_model", "claims"),
    [(1 / 9, 0, ["reads the count", "can be decoded"]), (0.5, 0.5, ["is clearly more", "can be decoded"])],
)
def test_the_best_of_many_probes_is_not_credited_with_its_luck(of_probes, of_model, claims):
    def sentences(rng):
        hits = (rng.random((100, 432)) < of_probes).astype(np.int8)
        unused = dict.fromkeys(ProbeResult.__dataclass_fields__) | {"representation": "V_mean", "split": "layout"}
        probes = [ProbeResult(**unused | {"layer": layer, "correct": row}) for layer, row in enumerate(hits)]
        best = best_decodable(probes, rng.random(432) < of_model, SCENES["group"].to_numpy())
        lead = dict(zip(["lead", "lead_low", "lead_high", "lead_p_value"], asdict(best.lead).values(), strict=True))
        row = BestProbeRow(**asdict(best) | lead, dataset="baseline", counts=9, chance=100 / 9, said=best.answers)
        return " ".join([row.headline(way=""), *row.details()])

    assert_rare(sentences, claims, runs=60)


@pytest.mark.slow
def test_patches_that_move_the_answer_only_by_luck_show_no_passage():
    index = pd.MultiIndex.from_product([range(12), range(2), range(LAYERS)], names=["group", "id", "layer"])
    patches = index.to_frame(index=False).assign(experiment="patch", site="question")
    patches["id"] += 2 * patches["group"]

    def claims(rng):
        noise = patches.assign(gap=rng.normal(size=len(patches)), moved=rng.normal(size=len(patches)))
        passes = effects.mean_gap(noise, "patch").is_clearly_positive
        return f"passes: {passes}, carries: {effects.question_carries_count(noise)}"

    assert_rare(claims, ["passes: True", "carries: True"], runs=60)


@pytest.mark.slow
def test_steering_that_is_no_better_than_random_directions_has_no_clear_lead():
    levels = {"experiment": ["steer", "steer-random"], "group": range(10), "scene": range(3)}
    levels |= {"layer": range(LAYERS), "strength": [1, 2, 4]}
    pushes = pd.MultiIndex.from_product(levels.values(), names=levels).to_frame(index=False).assign(site="answer")

    def sentence(rng):
        margin = rng.normal(-0.5, size=len(pushes))
        best = best_steering(pushes.assign(margin=margin, mended=margin > 0))
        return Steering(**{f"steer_{name}": cell for name, cell in asdict(best).items()}).sentence()

    assert_rare(sentence, ["; clear)"], runs=25)


@pytest.mark.slow
def test_among_equally_good_places_none_is_best_or_was_predicted():
    index = pd.MultiIndex.from_product([["vision", "connector", "early", "middle", "late"], range(12)])
    sweep = index.to_frame(index=False, name=["place", "id"])

    def sentences(rng):
        found = places.predictions(sweep.assign(loss_after=rng.gamma(4, size=60)), 30, None, None, half_left=25)
        best = BestPlace(**asdict(found) | {"probes_predict": "vision"})
        return " ".join([best.headline(), *best.details()])

    assert max(rates(sentences, ["did best", "predicted that", "did not predict"], runs=60)) <= 0.05


def test_a_halfway_point_that_is_never_certain_can_lie_as_late_as_the_last_layer():
    """The image tokens hold all of the effect only from layer 1 on, and the bound never falls to one half."""
    effect = {"image": [0.6, 1, 0.9, 0.4, 0.3], "answer": [0, 0, 0.1, 0.6, 1], "question": [0] * 5}
    curves = pd.DataFrame(effect).rename_axis("layer").reset_index().melt("layer", var_name="site", value_name="effect")
    passage = find_passage(curves.assign(ci_low=curves["effect"] - 0.3, ci_high=curves["effect"] + 0.3))
    assert (passage.half_left_low, passage.half_left, passage.half_left_high) == (3, 3, 4)
