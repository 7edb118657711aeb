"""What is said of a counter, tried on counters of which it is false."""

import numpy as np
import pandas as pd
import pytest

from countlens.analyses.repair.methods.counter.calibration import calibrate
from countlens.analyses.repair.methods.counter.findings import DepthRow, TrainingRow, depth_finding
from countlens.analyses.repair.methods.counter.stamps import HeldOutCount
from countlens.analyses.repair.methods.counter.tables import cross_validation, depth_table

RUNS = 40


def as_held_out(truths, counts):
    pairs = enumerate(zip(truths, counts, strict=True))
    return [HeldOutCount(label="", group=n, truth=t, count=c, with_half=0, constant=0) for n, (t, c) in pairs]


def training_row(truths, counts, with_half):
    held_out = [
        HeldOutCount(label="pears", group=group, truth=truth, count=count, with_half=half, constant=10)
        for group, (truth, count, half) in enumerate(zip(truths, counts, with_half, strict=True))
    ]
    known = {"label": "pears", "seed": 0, "train": "orchard", "images": 0, "images_left_out": 0, "mae_before": np.nan}
    known["n_before"] = 0
    return TrainingRow(**known, **vars(cross_validation(held_out)))


def test_a_counter_as_good_as_the_constant_is_seldom_said_to_beat_it_or_to_want_more_labels():
    rows = []
    for rng in map(np.random.default_rng, range(RUNS)):
        truths = 10 + rng.integers(-3, 4, 12)
        rows.append(training_row(truths, *(truths + rng.integers(-3, 4, (2, 12)))))
    assert np.mean(["beat" not in row.errors() for row in rows]) <= 0.05
    assert np.mean(["likely to help" in row.more_labels() for row in rows]) <= 0.05


def test_a_good_counter_and_a_bad_one_are_each_named_as_such():
    truths = np.arange(4, 24)
    good = training_row(truths, truths, truths + 1 + truths % 2)
    assert "beat" not in good.errors() and "likely to help" in good.more_labels()
    assert "It doesn't beat the constant." in training_row(truths, 0 * truths, 0 * truths).errors()


def depth_sentences(rng, accuracies, of_random):
    def rows(by_block):
        scenes = pd.DataFrame({"id": range(36), "group": np.arange(36) % 12, "truth": 3, "found": 3, "matched": 3})
        frames = []
        for block, accuracy in zip(["1", "2", "connector"], by_block, strict=True):
            counts = 3 + (rng.random(36) > accuracy)
            frames.append(scenes.assign(block=block, count=counts, validation_f1=accuracy + rng.normal(0, 0.01)))
        return pd.concat(frames, ignore_index=True)

    table = depth_table({"model": rows(accuracies), "model+random": rows(of_random)})
    finding = depth_finding(DepthRow.from_table(table))
    return " ".join([finding.headline, *finding.details])


def test_the_objects_are_seldom_said_to_fade_where_all_blocks_and_the_control_are_alike():
    said = [depth_sentences(rng, [0.7] * 3, [0.7] * 3) for rng in map(np.random.default_rng, range(RUNS))]
    assert np.mean(["harder to read" in text for text in said]) <= 0.05
    assert np.mean(["which is clearly fewer" in text for text in said]) <= 0.05


def test_they_are_said_to_fade_where_they_do():
    said = depth_sentences(np.random.default_rng(0), [0.5, 1, 0.1], [0.1] * 3)
    assert "100%" in said and "after block 2" in said and "harder to read" in said and "which is clearly fewer" in said


@pytest.mark.parametrize("n_photos", [12, 60])
def test_a_range_holds_the_truth_nine_times_in_ten(n_photos):
    covered = []
    for rng in map(np.random.default_rng, range(100)):
        truths = rng.lognormal(3, 0.8, n_photos + 50).round()
        counts = (truths * rng.normal(0.95, 0.15, len(truths))).round().clip(0)
        close_calls = rng.random(len(truths))
        calibration = calibrate(as_held_out(truths[:n_photos], counts[:n_photos]), close_calls[:n_photos])
        for truth, count, close in zip(truths[n_photos:], counts[n_photos:], close_calls[n_photos:], strict=True):
            low, high = calibration.range(int(count), calibration.doubt(count, close))
            covered.append(low is not None and low <= truth <= high)
    assert 0.88 <= np.mean(covered) <= 0.97


def test_eight_groups_give_no_range():
    def calibrated(n):
        return calibrate(as_held_out(range(1, n + 1), range(1, n + 1)), [0] * n)

    assert calibrated(8) is None
    assert calibrated(9).range(5, 0) == (5, 5)
    assert calibrated(9).range(0, 0) == (None, None)


def test_photos_without_a_rare_class_dont_vouch_for_its_counts():
    assert calibrate(as_held_out([0] * 47 + [4, 6, 9], [0] * 50), [0] * 50) is None
    truths = [0] * 200 + list(range(5, 17))
    calibration = calibrate(as_held_out(truths, [truth // 2 for truth in truths]), [0] * len(truths))
    low, high = calibration.range(5, calibration.doubt(5, 0))
    assert low <= 10 <= high
