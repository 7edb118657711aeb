from countlens.analyses.repair.summary import ALL_OTHER, verdict


def row(**cells):
    usual = {"model": "m", "train": "training", "method": "rows", "seed": "0", "prompt": "closed", "n": "40"}
    usual |= {"groups": "8", "ci_low": "5", "ci_high": "40", "p_value": "0.01", "counts": "", "blind": "True"}
    gain = {"gain": str(cells["after"] - cells["before"])} if "after" in cells else {}
    return usual | gain | cells


def test_it_names_the_main_gain_and_the_largest_loss_of_the_same_repair():
    tables = {
        "repair": [
            row(test="distractors", before=30, after=21),
            row(test="baseline", before=24, after=90, seed="1"),
            row(test="baseline", before=24, after=56),
            row(test="baseline", before=24, after=0, method="bias"),
        ],
        "side_effects": [
            row(counts="below 1", prompt="open", n="4", before=100, after=50),
            row(counts="above 9", before=100, after=0, seed="1"),
            row(prompt=ALL_OTHER, unchanged="96.9"),
        ],
    }
    assert list(verdict("m", tables.get)) == [
        "Retraining the digits' rows of its output layer takes baseline (40 closed questions) from 24% to 56%, a clear "
        "change.",
        "Its worst loss is on empty scenes (4 open questions), from 100% to 50%, and 97% of the answers to other tasks "
        "stay the same.",
    ]


def test_few_groups_make_no_clear_change_and_a_test_that_is_not_blind_is_not_quoted():
    tables = {"repair": [row(test="baseline", before=24, after=56, groups="4")]}
    tables["side_effects"] = [row(prompt=ALL_OTHER, unchanged="99", blind="False")]
    gain, cost = verdict("m", tables.get)
    assert "can't tell from chance" in gain and cost == "No other test gets worse."
