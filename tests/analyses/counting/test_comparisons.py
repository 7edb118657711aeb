"""comparisons.csv in a study that adds ways of asking."""

import pandas as pd
import pytest
from scipy import stats

from countlens.analyses.counting.comparisons import comparisons_table

N = 12


def table_of(n_right):
    """`n_right` says, by dataset and way of asking, how many of the first scenes are counted right."""
    usual = {"model": "m", "label": "dots", "truth": 3, "id": range(N), "group": range(N), "eccentricity": 1.0}
    usual |= {"distractor_type": None, "distractor_count": None}
    runs = []
    for (dataset, prompt), n in n_right.items():
        runs.append(pd.DataFrame(usual).assign(dataset=dataset, prompt=prompt, correct=[i < n for i in range(N)]))
    return comparisons_table(pd.concat(runs, ignore_index=True)).set_index(["comparison", "level"])


def test_a_pair_of_ways_is_corrected_for_all_pairs_of_ways():
    table = table_of({("baseline", "closed"): 3, ("baseline", "open"): 10, ("baseline", "steps"): 6})
    # Of the three pairs, open and closed differ most, in 7 scenes. The table itself has only two of them.
    assert table.loc[("open - closed", "all"), "p_holm"] == pytest.approx(3 * stats.binomtest(7, 7).pvalue)


def test_sets_of_scenes_are_compared_also_without_a_built_in_way():
    table = table_of({("baseline", "steps"): 9, ("distractors", "steps"): 3})
    assert table.loc[("distractors - baseline", "all"), "difference"] == -50
