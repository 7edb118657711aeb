"""The random sample to count by hand.

Each photo has a place in one seeded random order, by the hash of its file, and the sample is the start of that order.
So no file has to remember the sample. It is the same for every model, and new photos displace only their share of it.
"""

from collections import Counter
from collections.abc import Sequence

import pandas as pd

from countlens.core.digests import digest
from countlens.new_photos.hand_counts import COLUMNS, HandCounts
from countlens.new_photos.results import CountedPhoto
from countlens.scoring.writing import to_csv

LEAST_SAMPLE = 20


def in_random_order(counted: Sequence[CountedPhoto]) -> list[CountedPhoto]:
    """Copies of one photo get places that have nothing to do with each other."""
    copies: Counter[str] = Counter()
    places = {}
    for one in counted:
        places[one.photo.name] = digest(["sample", one.photo.sha256, copies[one.photo.sha256]])
        copies[one.photo.sha256] += 1
    return sorted(counted, key=lambda one: places[one.photo.name])


def candidates(shuffled: Sequence[CountedPhoto], label: str) -> list[CountedPhoto]:
    """The photos that can show the model's bias: it gave a count for them, and was not trained on them."""
    return [one for one in shuffled if one.counts[label].value is not None and not one.is_learned]


def proposed_rows(shuffled: Sequence[CountedPhoto], labels: Sequence[str], size: int) -> list[tuple[str, str]]:
    """The photo's name and the label of each count that is wanted, photo by photo.

    Where too few photos can show the bias, only the counts of all photos give a true total.
    """
    wanted: set[tuple[str, str]] = set()
    for label in labels:
        sample = candidates(shuffled, label)[:size]
        if len(sample) < LEAST_SAMPLE:
            sample = [one for one in shuffled if one.counts[label].value is not None]
        wanted.update((one.photo.name, label) for one in sample)
    return [(one.photo.name, label) for one in shuffled for label in labels if (one.photo.name, label) in wanted]


def sample_table(rows: Sequence[tuple[str, str]], by_hand: HandCounts) -> str:
    """As CSV, ready to fill in. It has all counts by hand so far, and none of the model's, which would sway them."""
    filled = [(*row, by_hand.counts.get(row)) for row in dict.fromkeys([*rows, *by_hand.counts])]
    return to_csv(pd.DataFrame(filled, columns=list(COLUMNS), dtype=object))
