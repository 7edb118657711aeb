"""The figures of a study with ways of asking and sets of scenes that a user named."""

from countlens.analyses.counting.figures import draw
from tests.analyses.counting.stored import said, tables

ANSWERS = {"m": {"closed": said("3444"), "open": said("3334"), "think": said("3333")}}


def test_every_way_of_asking_gets_a_line_and_a_panel(tmp_path):
    made = tables(tmp_path, ANSWERS, name="crowded")
    (panel,) = draw("accuracy", made, ["m"]).axes
    names = ["crowded, closed", "crowded, open", "crowded, think"]
    assert [label.get_text() for label in panel.get_yticklabels()] == names
    for figure in ("accuracy_by_count", "confusion/m"):
        titles = [panel.get_title().splitlines()[0] for panel in draw(figure, made, ["m"]).axes[:3]]
        assert titles == [f"{name} questions" for name in names]


def test_the_papers_figure_shows_only_its_two_ways(tmp_path):
    (panel,) = draw("f1_open_closed", tables(tmp_path, ANSWERS), ["m"]).axes
    assert [curve.get_label() for curve in panel.containers] == ["_closed", "_open"]


def test_errors_on_photos_are_those_of_the_open_question(tmp_path):
    made = tables(tmp_path, ANSWERS, name="garden", photos=True)
    error_by_label = draw("errors_by/garden", made, ["m"]).axes[0]
    (dots,) = error_by_label.containers
    assert list(dots.lines[0].get_xdata()) == [0.25]
