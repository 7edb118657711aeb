"""Replies that list points or boxes, and replies about tiles. The notations are those of each family's own examples."""

import json

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from countlens.inference.specs import RunStamp
from countlens.scoring.answers import first_numbers, mean_with_tiles, read_counts, score, with_thought
from countlens.scoring.reading.places import read_pointing

TWO_POINTS = '[{"point_2d": [125, 400], "label": "cat"}, {"point_2d": [612, 83], "label": "cat"}]'
MOLMO = '<points x1="12.5" y1="40.0" x2="61.2" y2="8.3" alt="cats">cats</points>'


@pytest.mark.parametrize(
    ("reply", "centres", "stated"),
    [
        (f"Counting the {MOLMO} shows a total of 3.", [(12.5, 40), (61.2, 8.3)], 3),
        ('<point x="12.5" y="40.0" alt="cat">cat</point>', [(12.5, 40)], None),
        ('There are 4 <points coords="1 1 125 400 2 612 083">cats</points>.', [(125, 400), (612, 83)], 4),
        (f"```json\n{TWO_POINTS}\n```\nThere are 5 cats.", [(125, 400), (612, 83)], 5),
        (TWO_POINTS.replace('"', "'"), [(125, 400), (612, 83)], None),
        ('[{"bbox_2d": [10, 20, 90, 80], "label": "cat 1"}]', [(50, 50)], None),
        ('[{"bbox_2d": [10, 20, 90, 60], "center": [50, 40]}]', [(50, 40)], None),
        ('[{"box_2d": [200, 100, 600, 900], "label": "cat"}]', [(500, 400)], None),
        ('[{"point": [400, 125], "label": "cat"}]', [(125, 400)], None),
        ('{"points": [{"x": 0.12, "y": 0.4}], "count": 6}', [(0.12, 0.4)], 6),
        ('{"objects": [{"x_min": 0.25, "y_min": 0, "x_max": 0.75, "y_max": 0.5}]}', [(0.5, 0.25)], None),
        ("<ref>cat</ref><box>[[100, 200, 900, 400], [0, 0, 2, 4]]</box>", [(500, 300), (1, 2)], None),
        ("cat[[100, 200, 900, 400]]", [(500, 300)], None),
        ("cat(100,200),(900,400)", [(500, 300)], None),
        ("<loc0200><loc0100><loc0400><loc0900> cat ; <loc0001><loc0002><loc0003><loc0004> dog", [(500, 300)], None),
        ("cat<125><400>,<612><83>", [(125, 400), (612, 83)], None),
        ("Coordinates: (0, 3), (2, 7). Answer: 9", [(0, 3), (2, 7)], 9),
        ("1. (10, 30)\n2. (20, 70)", [(10, 30), (20, 70)], None),
        ("Cat 1: (10, 30)\nCat 2: (20, 70)\nThere are 3 cats.", [(10, 30), (20, 70)], 3),
        (f"<think>Perhaps (1, 1), (2, 2), (3, 3).</think>{TWO_POINTS}", [(125, 400), (612, 83)], None),
        ('[{"point_2d": [1, 2], "label": "black cat"}, {"point_2d": [3, 4], "label": "cat"}]', [(1, 2), (3, 4)], None),
        ("There are none.", [], 0),
        ("```json\n[]\n```", [], None),
    ],
)
def test_each_notation_gives_its_places_as_x_and_y_and_the_stated_number_stays_apart(reply, centres, stated):
    pointing = read_pointing(reply, "cats", cut_off=False)
    assert [place.centre() for place in pointing.places] == centres
    assert (pointing.count, pointing.stated) == (len(centres), stated)


@pytest.mark.parametrize(("reply", "stated"), [("There are 3 cats.", 3), ("I can't tell.", None), ("", None)])
def test_a_reply_without_places_has_no_count(reply, stated):
    pointing = read_pointing(reply, "cats", cut_off=False)
    assert (pointing.count, pointing.stated) == (None, stated)


POINTS = st.lists(st.tuples(st.integers(0, 999), st.integers(0, 999)), min_size=1, max_size=6)
WRITERS = st.sampled_from(
    [
        lambda points: json.dumps([{"point_2d": point, "label": "cat"} for point in points], indent=1),
        lambda points: json.dumps(points),
        lambda points: '<points coords="1 ' + " ".join(f"1 {x:03} {y:03}" for x, y in points) + '">cats</points>',
        lambda points: "<points " + " ".join(f'x1="{x}" y1="{y}"' for x, y in points) + ">cats</points>",
    ]
)


@given(POINTS, WRITERS)
def test_repeats_count_once_and_a_list_counts_only_if_it_ended_before_the_reply_was_cut_off(points, write):
    reply = write(points * 2)
    whole = read_pointing(reply + " So there", "cats", cut_off=True)
    assert (whole.count, whole.repeats) == (len(set(points)), 2 * len(points) - len(set(points)))
    for end in range(0, len(reply), 3):
        cut = read_pointing(reply[:end], "cats", cut_off=True)
        assert (cut.count, cut.stated) == (None, None)


def tiles(*replies):
    return json.dumps([{"raw": raw, "cut_off": False} for raw in replies])


def test_a_table_is_read_row_by_row_as_its_ways_say():
    reply = "[[125, 400], [612, 83]] There are 7 cats."
    rows = [
        {"raw": reply},
        {"raw": reply, "read_as": "points"},
        {"raw": "4", "read_as": "points", "points": "[]"},  # A counter's
        {"raw": "4", "tile_replies": tiles("2", "None.", "Three", "3")},
        {"raw": "4", "tile_replies": tiles("2", "Hard to say.", "3", "3")},
        {"raw": reply, "read_as": "points", "tile_replies": tiles(reply, reply, reply, "[]")},
    ]
    answers = pd.DataFrame(rows).assign(label="cats", truth=2)
    scored = score(answers)
    assert list(scored["predicted"].fillna(-1)) == [7, 2, 4, 6, -1, 4]
    assert list(scored["stated"].fillna(-1)) == [-1, 7, -1, -1, -1, 7]
    assert list(first_numbers(answers).fillna(-1)) == [125, 2, 4, 6, -1, 4]


def test_the_tiles_replies_begin_in_a_thought_where_the_prompt_opens_one():
    stamp = RunStamp.model_construct(rendered_prompt="<think>")
    done, unfinished = "9?</think>1", "Maybe 1"
    answers = pd.DataFrame({"raw": "</think>4", "tile_replies": [tiles(*[done] * 4), tiles(*[unfinished] * 4), None]})
    assert list(read_counts(with_thought(answers, stamp)).fillna(-1)) == [4, -1, 4]


@given(st.integers(0, 50), st.lists(st.integers(0, 20), min_size=4, max_size=4))
def test_the_mean_is_a_nearest_whole_number_and_a_half_goes_towards_the_whole_image(whole, of_tiles):
    exact, rounded = (whole + sum(of_tiles)) / 2, mean_with_tiles(whole, of_tiles)
    assert abs(rounded - exact) <= 0.5 and abs(rounded - whole) <= abs(exact - whole)
