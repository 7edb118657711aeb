"""How often the interval of a total holds the true total, on real predictions.

    python -m benchmarks.coverage TABLE.csv

The table has a row for each photo, with the columns `truth` and `prediction`. A column `label` splits it into sets.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from countlens.scoring.totals import Checked, estimate_total


class Coverage(NamedTuple):
    """All are percentages, and the last three are of the true total."""

    covered: float
    half_width: float  # The median
    estimate_error: float  # The median, without its sign
    plain_sum_error: float


def coverage(truth: Sequence[int], prediction: Sequence[int], n_checked: int = 20, draws: int = 2000) -> Coverage:
    """Draw the sample that is counted by hand again and again, from one folder."""
    photos = [Checked(int(predicted), int(true)) for predicted, true in zip(prediction, truth, strict=True)]
    true_total = sum(photo.true for photo in photos)
    random = np.random.default_rng(0)
    totals = []
    for _ in range(draws):
        shuffled = [photos[index] for index in random.permutation(len(photos))]
        unchecked = [photo.predicted for photo in shuffled[n_checked:]]
        totals.append(estimate_total(shuffled[:n_checked], unchecked))

    estimate, low, high = np.array(totals).T
    percent = 100 / max(true_total, 1)
    return Coverage(
        covered=100 * np.mean((low <= true_total) & (true_total <= high)),
        half_width=percent * np.median(high - low) / 2,
        estimate_error=percent * np.median(abs(estimate - true_total)),
        plain_sum_error=percent * (sum(photo.predicted for photo in photos) - true_total),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("table", type=Path)
    parser.add_argument("--checked", type=int, default=20, help="the photos that are counted by hand (default: 20)")
    parser.add_argument("--draws", type=int, default=2000)
    options = parser.parse_args()

    table = pd.read_csv(options.table).dropna(subset=["truth", "prediction"])
    if "label" not in table:
        table["label"] = options.table.stem
    rows = []
    for label, photos in table.groupby("label"):
        result = coverage(photos["truth"], photos["prediction"], options.checked, options.draws)
        rows.append({"label": label, "photos": len(photos), "total": photos["truth"].sum(), **result._asdict()})
    print(pd.DataFrame(rows).to_string(index=False, float_format="%.1f"))


if __name__ == "__main__":
    main()
