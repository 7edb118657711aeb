"""Where objects go. A cell's number is grid * row + column, from the top left."""

import itertools
import random
from collections.abc import Callable, Collection

from countlens.core.errors import InputError

Layout = list[int]

SCATTER_DISTANCE = 3
_TRIES = 2000
_PLASTIC = 1.324717957244746


def nested_chains(grid: int, length: int, seed: int, avoid: Collection[frozenset[int]] = ()) -> list[Layout]:
    """A chain for each cell: it starts there, and its first n cells are its layout of n objects.

    The order of the draws is the paper's, so seed 42 on a 9 x 9 grid gives its baseline. No chain takes a
    layout in `avoid`, or another chain's unless the grid leaves no choice.
    """
    rng = random.Random(seed)
    chains = [[cell] for cell in range(grid * grid)]
    for count in range(2, length + 1):
        taken: set[frozenset[int]] = set()
        for chain in chains:
            free = sorted(set(range(grid * grid)).difference(chain))
            cell = rng.choice(free)
            if (layout := frozenset([*chain, cell])) in taken or layout in avoid:
                allowed = [cell for cell in free if frozenset([*chain, cell]) not in avoid]
                if not allowed:
                    raise InputError(
                        f"a {grid} x {grid} grid has too few layouts of {count} objects to keep training apart "
                        "from the baseline. Use a larger grid or smaller counts."
                    )
                cell = rng.choice([cell for cell in allowed if frozenset([*chain, cell]) not in taken] or allowed)
            chain.append(cell)
            taken.add(frozenset(chain))
    return chains


def spread(k: int, side: int) -> list[int]:
    """k cells spread evenly over a square, by a low-discrepancy sequence. A larger k keeps the smaller's cells."""
    chosen: set[int] = set()
    step = 0
    while len(chosen) < k:
        row, column = (int((0.5 + step / _PLASTIC**power) % 1 * side) for power in (1, 2))
        chosen.add(side * row + column)
        step += 1
    return sorted(chosen)


def clustered_layouts(grid: int, count: int, seed: int) -> list[Layout]:
    """A layout for each 3 x 3 window, grown from its centre by the free cell nearest to the centroid."""
    rng = random.Random(f"{seed}/{count}")

    def grow(index: int) -> Layout:
        left, top = divmod(index, grid - 2)
        cells = [(top + 1, left + 1)]
        while len(cells) < count:
            row_sum, column_sum = map(sum, zip(*cells, strict=True))
            distances = {  # Squared and scaled by the number of cells, so that ties are exact.
                (row, column): (len(cells) * row - row_sum) ** 2 + (len(cells) * column - column_sum) ** 2
                for row, column in itertools.product(range(top, top + 3), range(left, left + 3))
                if (row, column) not in cells
            }
            cells.append(rng.choice([cell for cell in distances if distances[cell] == min(distances.values())]))
        return [grid * row + column for row, column in cells]

    return _distinct(grow, (grid - 2) ** 2)


def scattered_layouts(grid: int, count: int, seed: int) -> list[Layout]:
    """As many layouts as there are clustered ones, with every pair at least three steps apart."""
    rng = random.Random(f"{seed}/{count}")

    def scatter(_index: int) -> Layout:
        for _ in range(_TRIES):
            cells: Layout = []
            free = list(range(grid * grid))
            while free and len(cells) < count:
                cells.append(new := rng.choice(free))
                free = [
                    c for c in free if abs(c // grid - new // grid) + abs(c % grid - new % grid) >= SCATTER_DISTANCE
                ]
            if len(cells) == count:
                return cells
        raise InputError(
            f"{count} objects don't fit {SCATTER_DISTANCE} cells apart on a {grid} x {grid} grid. "
            "Use a larger grid or smaller counts."
        )

    return _distinct(scatter, (grid - 2) ** 2)


def distractor_orders(chain: Layout, grid: int, placements: int, seed: int) -> list[Layout]:
    """For each placement the cells that the chain never uses, in the order in which distractors take them."""
    free = sorted(set(range(grid * grid)).difference(chain))
    random.Random(f"{seed}/{chain[0]}").shuffle(free)
    starts = (placement * len(free) // placements for placement in range(placements))
    return [free[start:] + free[:start] for start in starts]


def _distinct(draw: Callable[[int], Layout], n: int) -> list[Layout]:
    layouts: list[Layout] = []
    for index in range(n):
        for _ in range(100):
            if (layout := sorted(draw(index))) not in layouts:
                break
        layouts.append(layout)
    return layouts
