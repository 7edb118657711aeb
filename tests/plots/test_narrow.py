"""Every figure is also saved in a form for phones."""

from itertools import pairwise
from pathlib import Path

import pytest
from matplotlib.text import Text
from PIL import Image

from countlens.plots.style import legend_below, narrow_file, notice, panels, save_all
from tests.report.labels import collisions


def two_by_two():
    """As a figure for wide screens labels its panels: only at its edges."""
    figure, axes = panels(4, columns=2, share_y=True)
    for panel in axes:
        panel.plot([0, 1], [0, 1], label="a model with a rather long name")
    axes[0].set(title="left", ylabel="upper")
    axes[1].set(title="right")
    axes[2].set(xlabel="x of left", ylabel="lower")
    axes[3].set(xlabel="x of right")
    figure.suptitle("A heading that is much too long to fit on one line of a phone")
    legend_below(figure)
    return figure, axes


def test_stacked_panels_lie_below_each_other_and_each_has_its_labels():
    figure, axes = two_by_two()
    figure.stack()
    assert collisions(figure) == []
    places = [panel.get_window_extent() for panel in axes]
    assert all(upper.y0 > lower.y1 for upper, lower in pairwise(places))
    assert figure.legends[0].get_window_extent().y0 > places[0].y1
    assert [(panel.get_title(), panel.get_xlabel(), panel.get_ylabel()) for panel in axes] == [
        ("left", "x of left", "upper"),
        ("right", "x of right", "upper"),
        ("left", "x of left", "lower"),
        ("right", "x of right", "lower"),
    ]
    assert all(panel.get_yticklabels() for panel in axes)

    pixels_per_point = 360 / figure.get_figwidth() / 72
    assert min(text.get_fontsize() for text in figure.findobj(Text)) * pixels_per_point >= 9


@pytest.mark.parametrize("figure", [lambda: two_by_two()[0], lambda: notice("Nothing ran.")])
def test_the_job_saves_three_files(figure, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    png = Path("results/figures/confusion/qwen2.5.png")
    names = []
    save_all(lambda name: names.append(name) or figure(), [png, png.with_suffix(".pdf"), narrow_file(png)])
    assert names == ["confusion/qwen2.5"]
    assert sorted(path.name for path in png.parent.iterdir()) == ["qwen2.5.narrow.webp", "qwen2.5.pdf", "qwen2.5.png"]
    with Image.open(narrow_file(png)) as narrow:
        assert narrow.width == 576
