"""From stored files to the tables, against sums that can be done by hand."""

import pandas as pd

from countlens.analyses.repair.side_effects import side_effects_table
from countlens.analyses.repair.tables import load_paired, repair_tables
from countlens.core.parquet import read_parquet, write_parquet

ABOUT = {"model": "m", "train": "d", "test": "d", "content": "x"}


def test_the_gain_starts_from_the_same_readout_and_the_baselines_from_the_training_split(tmp_path):
    samples = pd.DataFrame({"label": "a", "count": [1, 1, 2, 5, 5, 5, 5], "split": ["train"] * 3 + ["test"] * 4})
    scored = pd.DataFrame({"id": list("abcd"), "group": range(4), "label": "a", "truth": 5, "predicted": [5, 5, 5, 9]})
    said = {"original": "5111", "rows": "5511", "restricted": "5555"}
    rows = [(name, method, 0, raw) for method in said for name, raw in zip("abcd", said[method], strict=True)]
    frame = pd.DataFrame(rows, columns=["id", "method", "seed", "raw"])
    write_parquet(tmp_path / "r.parquet", frame, ABOUT | {"prompt": "open", "readout": "answer position"})
    paired = load_paired(
        [tmp_path / "r.parquet"], scored.assign(model="m", dataset="d", prompt="open"), {"d": (samples, ABOUT)}
    )
    (row,) = repair_tables(paired, [], {})["repair"].to_dict("records")  # A readout with no recipe loses `restricted`.
    assert [row[key] for key in ("before_generated", "before", "after", "gain", "clamped", "blind")] == [
        75,
        25,
        50,
        25,
        0,
        0,
    ]


def test_side_effects_compare_each_head_with_the_original(tmp_path):
    cases = [("a", "open", 0, "0", "1"), ("b", "open", 9, "8", "9"), ("c", "open", 10, "10", "9")]
    cases += [
        (name, "rewriting", None, "yes", after) for name, after in zip("wxyz", ["yes", "yes", "yes", "7"], strict=True)
    ]
    rows = [
        (i, i, prompt, truth, method, 0, raw)
        for i, prompt, truth, *both in cases
        for method, raw in zip(("original", "rows"), both, strict=True)
    ]
    frame = pd.DataFrame(rows, columns=["id", "question", "prompt", "truth", "method", "seed", "raw"])
    write_parquet(tmp_path / "s.parquet", frame, ABOUT | {"counts": [1, 9]})
    table = side_effects_table(
        [read_parquet(tmp_path / "s.parquet")], pd.DataFrame({"id": list("abc"), "label": "a", "group": 0})
    )
    assert dict(table.dropna(subset="counts").set_index("counts")["gain"]) == {
        "below 1": -100,
        "1 to 9": 100,
        "above 9": -100,
    }
    assert list(table["unchanged"].dropna()) == [75, 75]
