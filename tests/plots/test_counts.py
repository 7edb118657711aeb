"""An axis of counts shows its first and its last mark whole."""

import pytest

from countlens.plots.counts import count_axis
from countlens.plots.style import panels
from tests.report.labels import collisions


@pytest.mark.parametrize("counts", [(0, 0), (1, 9), (10, 20), (0, 50), (0, 240), (100, 240), (7, 2900), (0, 37_000)])
def test_both_ends_lie_inside_the_panel_and_the_ticks_have_room(counts):
    figure, (panel,) = panels(1)
    count_axis(panel.xaxis, *counts)
    panel.set_ylabel("Accuracy (%)")
    figure.stack()
    assert collisions(figure) == []

    frame = panel.get_window_extent()
    first, last = (panel.transData.transform((count, 0))[0] for count in counts)
    radius_of_a_large_mark = 6 * figure.dpi / 72
    assert frame.x0 + radius_of_a_large_mark < first <= last < frame.x1 - radius_of_a_large_mark
