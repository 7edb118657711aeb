from matplotlib.figure import Figure

from tests.report.labels import collisions


def test_the_check_for_collisions_finds_both_kinds():
    figure = Figure()
    for x, text in [(0.1, "clear"), (0.5, "twin"), (0.51, "twin"), (0.98, "cut off")]:
        figure.text(x, 0.5, text)
    assert collisions(figure) == ["cut off", ("twin", "twin")]
