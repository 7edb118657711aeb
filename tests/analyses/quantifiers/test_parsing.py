import pytest
from hypothesis import given
from hypothesis import strategies as st

from countlens.analyses.quantifiers.parsing import parse_choice, parse_rating
from tests.analyses.quantifiers.simulated import ORDER, statement

OPTIONS = ["many", "a lot of", "base", "few", "a few", "some"]
RATINGS = {
    85: [
        "85", " 85.", "85%", "**85**", "Rating: 85/100", "85 out of 100", "Eighty-five", "85 points",
        "On a scale of 0 to 100, I would say 85.", "Score (0-100): 85", "There are 12 pills, so 85.",
        "85. There are 12 pills", "From 0 (bad) to 100 (good): 85", "8.5/10", "85\nThe image shows 3 cups.",
    ],
    80: ["8/10", "4 out of 5", "On a scale of 1 to 10, it is 8."],
    0: ["0", "0.", "zero", "0/100"],
    100: ["100", "100%", "one hundred"],
    None: [
        "Yes", "", "150", "-5", "70-80", "70 or 80", "11/10", "0.85", "1,000", "None", "0-100", "3/4",
        "There are 12 pills in the image.", "There are 12.", "1. The statement is true", "80, 20",
        "One of them", "The image shows 12", "The number of pills in the image is 12.",
        "On a scale of 0 to 100, where 0 is", "On a scale from 0 to", "3D", "50-100", "10-100",
    ],
}  # fmt: skip
CHOICES = {
    "many": ["A", " A.", "(A)", "a)", "A is best", "Option A fits", "Many", "A. many", "A\nOK", "A - many"],
    "a lot of": [" B.", "b", "Answer: b", "**B**", "A lot", "A lot of pills.", "B, as there are many"],
    "base": ["Answer: C", "The answer is C.", "There are pills in the image", "There are pills in"],
    "a few": ["A few", "Answer: A few", "a few pills", "E. A few", "There are a few", "E. There are a"],
    "few": ["Few.", "D) There are few pills in the image.", "there are few pills in the image"],
    None: [
        "", "Yes", "a", "G", "A or B", "A, B, C", "A pile of pills", "There are 12 pills", "There are a",
        "Not many", "Few or many", "Some of the pills are red", "A. There are few pills in the image.",
        "B. few", "A. There are many pills in the image.\nB. There are", "A 3D picture", "A) a)b)", "A-F",
    ],
}  # fmt: skip


def choose(raw, options=OPTIONS, label="pills"):
    return parse_choice(raw, options, [statement(option, label) for option in options])


@pytest.mark.parametrize(("raw", "value"), [(raw, value) for value in RATINGS for raw in RATINGS[value]])
def test_ratings(raw, value):
    assert parse_rating(raw) == value


@pytest.mark.parametrize(("raw", "option"), [(raw, option) for option in CHOICES for raw in CHOICES[option]])
def test_choices(raw, option):
    assert choose(raw) == option


def test_what_was_not_offered_is_unparsed():
    assert choose("F", ORDER[:5]) is None
    assert choose("There are pills in the image.", ORDER[:5]) is None


@given(st.permutations(ORDER), st.integers(0, 5), st.sampled_from(["m&ms", "vitamin C pills", "A4 sheets"]))
def test_letter_and_statement_name_the_same_option(options, position, label):
    letter, text = "ABCDEF"[position], statement(options[position], label)
    for raw in (letter, text, f"{letter}. {text}", f"Answer: ({letter}) {text}", f"{letter} {text}"):
        assert choose(raw, options, label) == options[position]


@given(st.text("0123456789 ./-,%abABF)\n"))
def test_any_text_gives_a_valid_answer_or_none(raw):
    assert 0 <= (parse_rating(raw) or 0) <= 100
    assert choose(raw) in (*OPTIONS, None)
