import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from num2words import num2words

from countlens.scoring.parsing import parse_count, parse_option


@pytest.mark.parametrize(
    ("raw", "count"),
    [
        ("3.", 3), (" Three", 3), ("There are 3 blue", 3), ("twenty-one", 21), ("Twenty one.", 21), ("12", 12),
        ("sixteen", 16), ("eleven", 11), ("None", 0), ("No one.", 0), ("There are no cats", 0), ("3.0", 3), ("6, 4", 6),
        ("1,200", 1200), ("a hundred", 100), ("one of 4", 4), ("someone", None), ("often", None), ("", None),
        ("No.", None), ("2.5", None), ("9" * 400, None), ("many", None), ("Two thousand", None),
        ("2 dozen", None), ("There aren't any", 0),
    ],
)  # fmt: skip
def test_answers(raw, count):
    assert parse_count(raw) == count


@given(st.integers(0, 999), st.sampled_from(["{}", " {}.", "There are {} red stars", "I see {}!"]), st.booleans())
def test_any_count_parses_in_digits_and_in_words(count, sentence, in_words):
    assert parse_count(sentence.format(num2words(count) if in_words else count)) == count


def test_the_parser_agrees_with_every_released_answer(reference):
    released = pd.read_csv(reference / "counting/raw_answers.csv", dtype={"raw_answer": str})
    assert len(released) == 287
    assert [parse_count(raw) for raw in released["raw_answer"]] == list(released["parsed_answer"])


def test_an_option_is_a_whole_word():
    options = ["red", "star", "plus"]
    assert [parse_option(raw, options) for raw in (" Stars.", "Colored", "Pluses", "A red star")] == [
        "star",
        None,
        "plus",
        "red",
    ]
