"""What the report shows for one model or dataset doesn't stand in for another's."""

import pandas as pd
import pytest

from countlens.analyses.counting import figures, gallery


def test_each_model_has_its_own_mark_for_chance():
    usual = {"dataset": "shelf", "prompt": "open", "accuracy": 50, "ci_low": 40, "ci_high": 60}
    accuracy = pd.DataFrame([usual | {"model": "m", "chance": 20}, usual | {"model": "m+adapter-0", "chance": 35}])
    (panel,) = figures.accuracy({"accuracy": accuracy}, ["m", "m+adapter-0"]).axes
    marks = [line for line in panel.lines if line.get_label().endswith("chance")]
    assert [list(mark.get_xdata()) for mark in marks] == [[20], [35]]


def test_photos_that_are_called_scenes_keep_their_section_of_the_gallery():
    miss = {"model": "m", "id": "a", "truth": 2, "error": 1, "correct": False, "parsed": True, "points": None}
    answers = pd.DataFrame([miss | {"dataset": "scenes"}, miss | {"dataset": "baseline"}])
    shelves = gallery.choose_answers(answers, ["m"], ["scenes"])
    assert [list(chosen["dataset"]) for _, chosen in shelves] == [["scenes"], ["baseline"]]


@pytest.mark.parametrize(
    ("photo_sets", "largest"), [(["shelf"], [-12, 11, -10, 9, -8, 7, -6, 5]), ([], [-12, 11, -10, 9])]
)
def test_the_largest_misses_are_the_largest_even_where_they_share_a_photo_or_a_dataset(photo_sets, largest):
    errors = [*(size * (-1) ** (size + 1) for size in range(1, 13)), None, 0]
    answers = pd.DataFrame({"id": range(14), "error": errors, "truth": 20, "points": None, "group": "one photo"})
    answers = answers.assign(model="m", dataset="shelf", correct=answers["error"] == 0, parsed=answers["error"].notna())
    asked_twice = pd.concat([answers, answers], ignore_index=True)
    shelves = {title.partition(": ")[2]: rows for title, rows in gallery.choose_answers(asked_twice, ["m"], photo_sets)}
    assert list(shelves["the largest misses"]["error"]) == largest
    assert list(shelves["some answers with no count"]["id"]) == [12]
