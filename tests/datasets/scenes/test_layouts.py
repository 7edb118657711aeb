import itertools

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from countlens.core.errors import InputError
from countlens.datasets.scenes import layouts

seeds = st.integers(0, 2**32 - 1)


def released(reference, name):
    table = pd.read_csv(reference / "counting/layouts.csv.gz", dtype={"target_cells": str})
    table = table[table["set"] == name]
    return table.assign(cells=[frozenset(map(int, cells.split())) for cells in table["target_cells"]])


def outline(cells):
    top, left = min(c // 9 for c in cells), min(c % 9 for c in cells)
    return frozenset((c // 9 - top, c % 9 - left) for c in cells)


def test_seed_42_gives_all_729_released_baseline_layouts(reference):
    chains = layouts.nested_chains(9, 9, 42)
    table = released(reference, "baseline")
    ours = [frozenset(chains[int(row.chain)][: row.true_count]) for row in table.itertuples()]
    assert len(table) == 729
    assert ours == list(table["cells"])


def test_clusters_take_the_released_shapes(reference):
    for count, table in released(reference, "clustered").groupby("true_count"):
        ours = {outline(cells) for seed in range(5) for cells in layouts.clustered_layouts(9, count, seed)}
        assert {outline(cells) for cells in table["cells"]} == ours


@given(seeds, st.integers(4, 10), st.integers(1, 9))
def test_chains_have_exact_counts_no_shared_cell_and_distinct_layouts(seed, grid, length):
    chains = layouts.nested_chains(grid, length, seed)
    assert all(len(set(chain)) == length and 0 <= min(chain) <= max(chain) < grid**2 for chain in chains)
    for count in range(1, length + 1):
        assert len({frozenset(chain[:count]) for chain in chains}) == grid**2
    assert [chain[:length] for chain in layouts.nested_chains(grid, length + 1, seed)] == chains


@given(seeds, st.integers(2, 9))
def test_scattered_objects_are_three_steps_apart(seed, count):
    scattered = layouts.scattered_layouts(9, count, seed)
    assert len(set(map(frozenset, scattered))) == 49
    for cells in scattered:
        assert len(cells) == count
        assert min(abs(a // 9 - b // 9) + abs(a % 9 - b % 9) for a, b in itertools.combinations(cells, 2)) >= 3


@given(seeds, st.integers(2, 9))
def test_a_cluster_holds_its_centre_and_stays_in_its_window(seed, count):
    clustered = layouts.clustered_layouts(9, count, seed)
    assert len(set(map(frozenset, clustered))) == 49
    for index, cells in enumerate(clustered):
        row, column = 1 + index % 7, 1 + index // 7
        assert len(set(cells)) == count
        assert 9 * row + column in cells
        assert all(abs(c // 9 - row) <= 1 and abs(c % 9 - column) <= 1 for c in cells)


def test_a_subset_of_chains_covers_the_grid_and_grows_by_adding():
    assert {(c // 9 // 3, c % 9 // 3) for c in layouts.spread(18, 9)} == set(itertools.product(range(3), repeat=2))
    assert len({c // 9 for c in layouts.spread(4, 9)}) == 4
    assert all(set(layouts.spread(k, 9)) < set(layouts.spread(k + 1, 9)) for k in range(1, 81))


def test_too_many_scattered_objects_are_refused():
    with pytest.raises(InputError, match="larger grid"):
        layouts.scattered_layouts(4, 9, 0)
