"""Groups and splits in which no photo is both trained and tested on."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence

import pandas as pd

from countlens.core.digests import digest
from countlens.datasets.cells import SPLITS

# In fifths, and in the order in which splits are filled when there are too few groups for all.
_SHARES_OF_ALL = {"test": 1, "train": 3, "validation": 1}
_SHARES_OF_TRAIN = {"train": 4, "validation": 1}
_MAX_LISTED = 10

# What can join samples, in the order in which they are preferred as a group's name.
_USERS_GROUP, _PHOTO_NAME, _PHOTO_HASH = range(3)

_Link = tuple[int, str]

_ALL = "all"
_Tally = Counter[int | str]
"""The number of samples with each count, and under `_ALL` their total."""


def split_rank(split: str | None) -> int:
    """Orders no split, train, validation and test. A photo that is in several stays in the latest."""
    return -1 if split is None else SPLITS.index(split)


def link_groups(photos: Sequence[str], hashes: Sequence[str], groups: Sequence[str | None]) -> list[str]:
    """Each sample's group. Samples that share a photo's bytes or a user's group are joined, also through a chain.

    A group is named after its first user's group in alphabetical order, or else after its first photo.
    """
    parent: dict[_Link, _Link] = {}  # A union-find forest, in which each root is the least link of its tree.

    def root(link: _Link) -> _Link:
        parent.setdefault(link, link)
        while parent[link] != link:
            parent[link] = parent[parent[link]]
            link = parent[link]
        return link

    for photo, sha256, group in zip(photos, hashes, groups, strict=True):
        links = [(_PHOTO_NAME, photo), (_PHOTO_HASH, sha256)]
        if group:
            links.append((_USERS_GROUP, group))
        roots = [root(link) for link in links]
        for joined in roots:
            parent[joined] = min(roots)
    group_links = [root((_PHOTO_NAME, photo)) for photo in photos]
    return [name for _, name in group_links]


def drop_overlap(samples: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Keep each `image_sha256` only in the latest of train, validation and test that has it. Also give notes."""
    rank = samples["split"].map(SPLITS.index)
    leaked = rank < rank.groupby(samples["image_sha256"]).transform("max")
    notes = [
        f"Dropped {len(rows)} of the {split} samples, whose image is also in a later split: {listing(rows['id'])}."
        for split, rows in samples[leaked].groupby("split")
    ]
    return samples[~leaked].reset_index(drop=True), notes


def has_given_test(samples: pd.DataFrame) -> bool:
    return "split" in samples and bool((samples["split"] == "test").any())


def lasting_test_split(samples: pd.DataFrame, seed: int, never_tested: Collection[str]) -> pd.Series:
    """The split `test` for about a fifth of the groups, and `train` for the others and for those `never_tested`.

    A group is drawn by its own bytes, so it keeps its split when labels are corrected or other photos are added.
    """
    first_hashes = samples.groupby("group")["image_sha256"].transform("min")
    draws = first_hashes.map(lambda sha256: int(digest([seed, sha256]), 16) % sum(_SHARES_OF_ALL.values()))
    is_test = (draws < _SHARES_OF_ALL["test"]) & ~samples["group"].isin(list(never_tested))
    return is_test.map({True: "test", False: "train"})


def settle_splits(samples: pd.DataFrame, seed: int) -> tuple[pd.DataFrame, list[str]]:
    """Clean the given `split` column, and make the splits that it lacks. Also give notes on what was done."""
    # An imagefolder calls its only split "train", whatever it is for.
    if "split" not in samples or set(samples["split"]) == {"train"}:
        samples = samples.assign(split=assign_splits(samples, _SHARES_OF_ALL, seed))
        return samples, [f"Split by group with seed {seed}: {sizes(samples)}."]
    samples, notes = drop_overlap(samples)
    if set(samples["split"]) == {"train", "test"}:
        in_train = samples["split"] == "train"
        samples.loc[in_train, "split"] = assign_splits(samples[in_train], _SHARES_OF_TRAIN, seed)
        notes.append(f"Took validation from train, by group, with seed {seed}: {sizes(samples)}.")
    if "test" not in set(samples["split"]):
        notes.append("There is no test split. To test a repair on the validation split, call it test.")
    splits_per_group = samples.groupby("group")["split"].nunique()
    shared_groups = list(splits_per_group.index[splits_per_group > 1])
    if shared_groups:
        notes.append(
            f"The given splits share groups, which can flatter a repair's gain: {listing(shared_groups)}. "
            "Remove the splits to have them made by group."
        )
    return samples, notes


def assign_splits(samples: pd.DataFrame, shares: Mapping[str, int], seed: int) -> list[str]:
    """Each sample's split. Whole groups are dealt out, each to the split that is furthest behind its share.

    A split can be behind overall and in each of the group's counts, so the counts are spread over the splits too.
    """
    groups: dict[str, _Tally] = defaultdict(Counter)
    for group, count in zip(samples["group"], samples["count"], strict=True):
        groups[group].update((count, _ALL))
    splits = list(shares)[: len(groups)]
    total_shares = sum(shares[split] for split in splits)
    dealt: dict[str, _Tally] = {split: Counter() for split in splits}
    dealt_to_all: _Tally = Counter()

    def shortfall(split: str, tally: _Tally) -> int:
        """Multiplied by `total_shares`, so that it is whole and ties are exact."""
        total = 0
        for key, number in tally.items():
            total += number * (shares[split] * dealt_to_all[key] - total_shares * dealt[split][key])
        return total

    chosen: dict[str, str] = {}
    for group in sorted(groups, key=lambda group: _dealing_order(group, groups[group], seed)):
        tally = groups[group]
        dealt_to_all.update(tally)
        empty_splits = [split for split in splits if not dealt[split]]
        groups_left = len(groups) - len(chosen)
        candidates = empty_splits if len(empty_splits) == groups_left else splits
        shortfalls = [shortfall(split, tally) for split in candidates]
        chosen[group] = candidates[shortfalls.index(max(shortfalls))]
        dealt[chosen[group]].update(tally)
    return [chosen[group] for group in samples["group"]]


def _dealing_order(group: str, tally: _Tally, seed: int) -> tuple[int, int, bytes]:
    """Large groups come first, so that small ones can even out. A hash breaks ties, so row order plays no part."""
    lowest_count = min(int(count) for count in tally if count != _ALL)
    return -tally[_ALL], lowest_count, hashlib.sha256(f"{seed} {group}".encode()).digest()


def draw_sample(names: Collection[str], size: int, seed: int) -> set[str]:
    """So many of the names. They are chosen by a hash, so a larger sample holds a smaller one."""
    shuffled = sorted(names, key=lambda name: hashlib.sha256(f"{seed} {name}".encode()).digest())
    return set(shuffled[:size])


def sizes(samples: pd.DataFrame) -> str:
    """Such as "60 train, 20 validation, 20 test"."""
    return ", ".join(f"{(samples['split'] == split).sum():,} {split}" for split in SPLITS)


def listing(names: Collection[str]) -> str:
    """The first few names in alphabetical order, and how many more there are."""
    first = ", ".join(sorted(names)[:_MAX_LISTED])
    if len(names) > _MAX_LISTED:
        return f"{first} and {len(names) - _MAX_LISTED} more"
    return first
