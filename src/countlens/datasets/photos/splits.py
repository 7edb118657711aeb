"""Groups and splits in which no photo is both trained and tested on."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import pandas as pd

SPLITS = ("train", "validation", "test")

# In fifths, and in the order in which splits are filled when there are too few groups for all.
_NEW_SPLIT = {"test": 1, "train": 3, "validation": 1}
_CARVED = {"train": 4, "validation": 1}


def link_groups(names: Sequence[str], digests: Sequence[str], groups: Sequence[str | None]) -> list[str]:
    """Join samples that share a photo's bytes or a user's group, also through a chain of them.

    The result is named after its first user's group in alphabetical order, or else its first file.
    """
    parent: dict[tuple[int, str], tuple[int, str]] = {}

    def root(node: tuple[int, str]) -> tuple[int, str]:
        while parent.setdefault(node, node) != node:
            parent[node] = parent[parent[node]]
            node = parent[node]
        return node

    for name, digest, group in zip(names, digests, groups, strict=True):
        roots = {root((0, group) if group else (1, name)), root((1, name)), root((2, digest))}
        parent.update(dict.fromkeys(roots, min(roots)))
    return [root((1, name))[1] for name in names]


def drop_overlap(samples: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Keep each `image_sha256` in the last of train, validation and test that has it."""
    rank = samples["split"].map(SPLITS.index)
    leaked = rank < rank.groupby(samples["image_sha256"]).transform("max")
    notes = [
        f"Dropped {len(rows)} of the {split} samples, whose image is also in a later split: {listing(rows['id'])}."
        for split, rows in samples[leaked].groupby("split")
    ]
    return samples[~leaked].reset_index(drop=True), notes


def settle_splits(samples: pd.DataFrame, seed: int) -> tuple[pd.DataFrame, list[str]]:
    """Clean the given `split` column, and make the splits that it lacks."""
    # An imagefolder calls its only split "train", whatever it is for.
    if "split" not in samples or set(samples["split"]) == {"train"}:
        samples = samples.assign(split=assign_splits(samples, _NEW_SPLIT, seed))
        return samples, [f"Split by group with seed {seed}: {sizes(samples)}."]
    samples, notes = drop_overlap(samples)
    if set(samples["split"]) == {"train", "test"}:
        train = samples["split"] == "train"
        samples.loc[train, "split"] = assign_splits(samples[train], _CARVED, seed)
        notes.append(f"Took validation from train, by group, with seed {seed}: {sizes(samples)}.")
    if "test" not in set(samples["split"]):
        notes.append("There is no test split. To test a repair on the validation split, call it test.")
    spans = samples.groupby("group")["split"].nunique()
    if shared := list(spans.index[spans > 1]):
        notes.append(
            f"The given splits share groups, which can flatter a repair's gain: {listing(shared)}. "
            "Remove the splits to have them made by group."
        )
    return samples, notes


def assign_splits(samples: pd.DataFrame, shares: Mapping[str, int], seed: int) -> list[str]:
    """Deal out whole groups, each to the split that is furthest behind, overall and in the group's counts."""
    groups: dict[str, Counter[int | None]] = defaultdict(Counter)
    for group, count in zip(samples["group"], samples["count"], strict=True):
        groups[group].update((count, None))  # None tallies all counts.

    def turn(group: str) -> tuple[int, int, bytes]:
        # Large groups first, so that small ones can even out; a hash, so that row order plays no part.
        lowest = min(count for count in groups[group] if count is not None)
        return -groups[group][None], lowest, hashlib.sha256(f"{seed} {group}".encode()).digest()

    dealt: dict[str, Counter[int | None]] = {split: Counter() for split in list(shares)[: len(groups)]}
    whole = sum(shares[split] for split in dealt)
    seen: Counter[int | None] = Counter()
    chosen: dict[str, str] = {}
    for group in sorted(groups, key=turn):
        tally = groups[group]
        seen.update(tally)
        empty = [split for split in dealt if not dealt[split]]
        behind = {
            split: sum(n * (shares[split] * seen[key] - whole * dealt[split][key]) for key, n in tally.items())
            for split in (empty if len(empty) == len(groups) - len(chosen) else dealt)
        }
        chosen[group] = max(behind, key=behind.__getitem__)
        dealt[chosen[group]].update(tally)
    return [chosen[group] for group in samples["group"]]


def sizes(samples: pd.DataFrame) -> str:
    return ", ".join(f"{(samples['split'] == split).sum():,} {split}" for split in SPLITS)


def listing(names: Sequence[str]) -> str:
    first = ", ".join(sorted(names)[:10])
    return f"{first} and {len(names) - 10} more" if len(names) > 10 else first
