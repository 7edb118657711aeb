import json

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from countlens import read_count
from countlens.models.counter.gate import plain_count
from countlens.models.counter.vocabulary import PhotoClass, Vocabulary

LABELS = ("red blood cells", "nuclei", "people", "sheep", "pieces of broccoli")
VOCABULARY = Vocabulary(
    classes=tuple(PhotoClass(label=label) for label in LABELS), colors=("red",), shapes=("square", "plus")
)

# An instruction, and the reply to it for 3 red squares. @ is the subject.
FORMS = {
    "": "3",
    "Answer the question using a single word or phrase.": "3",
    "Use digits, not words.": "3",
    "Choose from [1, 2, 4].": "3",
    "Answer with a number between 5 and 9.": "3",
    "Answer in words.": "three",
    "Spell out the number.": "three",
    "Answer with a word rather than a numeral.": "three",
    "Don't use digits.": "three",
    "Choose from [one, two, four].": "three",
    "Answer in a complete sentence.": "There are 3 red squares.",
    "Answer in a sentence, with the number spelled out.": "There are three red squares.",
    "Answer in JSON.": '{"count": 3}',
    "Answer in JSON, in words.": '{"count": "three"}',
    'Respond in JSON format: {"total": <number>}': '{"total": 3}',
    'Reply as {"answer": "<number>"}': '{"answer": "3"}',
    "Return a JSON object with a single key 'n'.": '{"n": 3}',
    'Output JSON like {"numObjects": 5}.': '{"numObjects": 3}',
    'Return {"@": N}.': '{"red squares": 3}',
    'Use the format "Answer: N".': "Answer: 3",
    "Format: Count: <number>": "Count: 3",
    'End your reply with "Final answer: X", where X is the number.': "Final answer: 3",
    'Start your answer with "Answer:".': "Answer: 3",
    'Answer in the format "The answer is X".': "The answer is 3",
    "Reply like this: Total = N": "Total = 3",
    'Reply in the form "I see N @."': "I see 3 red squares.",
    'Use the format "Number of @: N".': "Number of red squares: 3",
    r"Put your final answer in \boxed{}.": r"\boxed{3}",
    "Put the answer in <answer></answer> tags.": "<answer>3</answer>",
    "Wrap the number in <count> tags.": "<count>3</count>",
    "Answer as {N}.": "{3}",
    "Answer with a number in curly brackets, e.g., {9}.": "{3}",
    "Use the format [[N]].": "[[3]]",
    "Give the number in bold.": "**3**",
    "Write the answer in double square brackets.": "[[3]]",
    "Allowed replies: <7> <2> <11>.": "3",
    "(5-10)": "3",
}


def reply(instruction, count, label="red squares"):
    question = f"How many @ are there? {instruction}".replace("@", label)
    return plain_count(question, VOCABULARY).reply(count)


@pytest.mark.parametrize(("instruction", "expected"), FORMS.items())
def test_the_reply_has_the_form_that_was_asked_for(instruction, expected):
    assert reply(instruction, 3) == expected


@pytest.mark.parametrize(
    ("instruction", "expected"),
    [
        ("Put your final answer in square brackets.", "[3]"),
        ("Format your answer as [N].", "[3]"),
        ("Enclose the number in parentheses, e.g. (7).", "(3)"),
        ("Answer with an integer in angle brackets.", "<3>"),
        ("Answer like <7>.", "<3>"),
        ("Put the number in quotes.", '"3"'),
    ],
)
def test_the_reply_has_the_brackets_that_were_asked_for(instruction, expected):
    assert reply(instruction, 3) == expected


@given(st.integers(0, 120) | st.integers(0, 9999), st.sampled_from(["red squares", "pluses", "shapes", *LABELS]))
@example(0, "red squares")
@example(1, "red squares")
@example(1, "pieces of broccoli")
@example(2024, "people")
def test_the_count_is_read_back_from_every_form(count, label):
    for instruction in FORMS:
        text = reply(instruction, count, label)
        assert read_count(text, label) == count, text
        assert read_count(text) == count, text


@pytest.mark.parametrize(
    ("options", "count", "expected"),
    [
        ("\nA. 2\nB. 3\nC. 4\nAnswer with the option's letter from the given choices directly.", 3, "B"),
        ("(A) 10 (B) 1 (C) 0", 0, "C"),
        ("(A) 10 (B) 1 (C) 0", 1, "B"),
        ("a) none b) twenty-one c) twenty", 21, "b"),
        ("A. 2 B. 4", 3, "3"),
        ("A. 2 B. 3. Pick the correct option.", 3, "B"),
        ("A. 2 B. 3. Answer with the number.", 3, "3"),
        (r"A. 2 B. 3. Put your answer in \boxed{}.", 3, r"\boxed{B}"),
        ('A. 2 B. 3. Reply as {"answer": X}.', 3, '{"answer": "B"}'),
    ],
)
def test_lettered_options_get_the_letter_of_the_count(options, count, expected):
    assert reply(options, count) == expected


@pytest.mark.parametrize(
    ("label", "count", "expected"),
    [
        ("red squares", 0, "There are 0 red squares."),
        ("red squares", 1, "There is 1 red square."),
        ("red plus signs", 2, "There are 2 red pluses."),
        ("shapes", 1, "There is 1 shape."),
        ("nuclei", 1, "There is 1 nucleus."),
        ("people", 1, "There is 1 person."),
        ("sheep", 1, "There is 1 sheep."),
    ],
)
def test_a_sentence_agrees_with_its_count(label, count, expected):
    assert reply("Answer in a full sentence.", count, label) == expected


@given(st.integers(0, 9999))
def test_json_is_valid(count):
    assert json.loads(reply('Return JSON with the key "total".', count)) == {"total": count}
