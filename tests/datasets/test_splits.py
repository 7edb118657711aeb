import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from countlens.datasets.photos.splits import lasting_test_split, link_groups, settle_splits


@given(st.lists(st.tuples(st.sampled_from("abcdefghij"), st.integers(0, 4)), min_size=1), st.randoms())
def test_a_group_has_one_split_whatever_the_row_order(rows, random):
    def split(rows):
        samples, _ = settle_splits(pd.DataFrame(rows, columns=["group", "count"]), seed=3)
        return set(zip(samples["group"], samples["split"], strict=True))

    pairs = split(rows)
    assert pairs == split(random.sample(rows, len(rows)))
    assert len(pairs) == len({group for group, _ in rows})
    assert {name for _, name in pairs} == set(["test", "train", "validation"][: len(pairs)])


def test_each_count_is_split_60_20_20_and_the_seed_matters():
    samples = pd.DataFrame({"group": map(str, range(100)), "count": [n % 10 for n in range(100)]})
    first, second = (settle_splits(samples, seed)[0] for seed in (0, 1))
    table = pd.crosstab(first["count"], first["split"])
    assert table[["train", "validation", "test"]].to_numpy().tolist() == [[6, 2, 2]] * 10
    assert list(first["split"]) != list(second["split"])


def test_counts_that_occur_once_still_fill_every_split():
    samples, _ = settle_splits(pd.DataFrame({"group": map(str, range(100)), "count": range(100)}), 0)
    sizes = samples["split"].value_counts()
    assert max(abs(sizes["train"] - 60), abs(sizes["validation"] - 20), abs(sizes["test"] - 20)) <= 1


def test_an_image_stays_in_its_last_split_and_shared_groups_are_reported():
    samples = pd.DataFrame(
        {
            "id": list("abcdefg"),
            "image_sha256": list("xxxyyzw"),
            "group": list("xxxyyzx"),
            "split": ["train", "validation", "test", "train", "validation", "train", "train"],
        }
    )
    kept, notes = settle_splits(samples, 0)
    assert list(kept["id"]) == list("cefg")
    for note, named in zip(notes, [": a, d.", ": b.", ": x."], strict=True):
        assert named in note


def test_groups_join_through_chains():
    groups = link_groups(list("abcde"), list("12234"), ["north", "north", "south", "south", None])
    assert groups == ["north"] * 4 + ["e"]


def test_a_lasting_test_split_stays_as_photos_are_added_and_spares_corrected_ones():
    samples = pd.DataFrame({"group": list(map(str, range(300))), "image_sha256": [f"{n:064x}" for n in range(300)]})
    few, many = lasting_test_split(samples[:100], 0, ()), lasting_test_split(samples, 0, ())
    assert list(few) == list(many[:100]) and 40 < (many == "test").sum() < 80
    corrected = samples["group"][many == "test"][:5]
    assert set(lasting_test_split(samples, 0, set(corrected))[corrected.index]) == {"train"}
