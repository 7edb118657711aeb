from countlens.analyses.repair.summary import summary

HEAD = {"model": "m", "train": "training", "method": "rows", "seed": 0, "groups": 4, "n": 9, "readouts_disagree": False}
TABLES = {
    "repair": [
        HEAD | {"test": "baseline", "before": 27, "after": 50, "gain": 23},
        HEAD | {"test": "baseline", "before": 27, "after": 60, "gain": 33, "seed": 1},
        HEAD | {"test": "baseline", "after": 38, "method": "bias"},
        HEAD | {"test": "distractors", "before": 21, "after": 21, "gain": 0},
    ],
    "accuracy": [{"model": "m", "dataset": "baseline", "n": 9, "prompt": p, "accuracy": a}
                 for p, a in (("closed", 27), ("open", 58))],
    "side_effects": [
        HEAD | {"prompt": "open", "counts": "below 1", "n": 2, "before": 100, "after": 0},
        HEAD | {"prompt": "all other prompts", "counts": "", "n": 96, "groups": 36, "blind": True, "unchanged": 90,
                "unchanged_low": 80, "unchanged_high": 95},
    ],
}  # fmt: skip


def test_the_gain_comes_with_its_rivals_and_its_costs():
    gain, elsewhere, costs = summary("m", TABLES.get)
    assert "from 27% to 50%: +23 points (from 4 groups, too few to tell from chance)" in gain
    assert "bias for each count gives 38%" in gain and "open question gives 58%" in gain
    assert "distractors 21% to 21%, +0 points" in elsewhere
    assert "open questions on zero objects go from 100% to 0% (2 images)" in costs
    assert costs.endswith("90% (95% interval 80 to 95; 36 groups) stay the same.")
