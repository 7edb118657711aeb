from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from countlens.core.prompts import fill
from countlens.datasets.scenes.figures import OUTLINES, PAINTS
from countlens.datasets.scenes.objects import plural
from countlens.models.counter.gate import plain_count
from countlens.models.counter.vocabulary import PhotoClass, Subject, Vocabulary

HERE = Path(__file__).parent
CLASSES = (PhotoClass(label="red blood cells", other_names=("RBC",)), PhotoClass(label="ripe apples"))
VOCABULARY = Vocabulary(classes=CLASSES, colors=tuple(PAINTS), shapes=tuple(OUTLINES))
SUBJECTS = {"red squares": Subject(color="red", shape="square"), "red blood cells": Subject("red blood cells")}


def wordings(name):
    _comment, *lines = (HERE / name).read_text(encoding="utf-8").splitlines()
    return [line.replace("~", "\n") for line in lines]


PLAIN_COUNTS = wordings("plain_counts.txt")


def subject_of(question, vocabulary=VOCABULARY):
    request = plain_count(question, vocabulary)
    return request.subject if request else None


@pytest.mark.parametrize("label", SUBJECTS)
def test_opens_for_plain_counts(label):
    questions = [wording.replace("@", label) for wording in PLAIN_COUNTS]
    assert [question for question in questions if subject_of(question) != SUBJECTS[label]] == []


@pytest.mark.parametrize("label", SUBJECTS)
def test_stays_shut_for_near_misses(label):
    questions = [wording.replace("@", label) for wording in wordings("near_misses.txt")]
    assert [question for question in questions if plain_count(question, VOCABULARY)] == []


@pytest.mark.parametrize("shape", OUTLINES)
def test_opens_for_the_built_in_prompts(shape):
    prompts = yaml.safe_load((HERE.parents[2] / "config" / "config.yaml").read_text())["prompts"]
    question = fill(prompts["count"], label=f"cyan {plural(shape)}")
    open_question = f"{prompts['instruction']} {question}"
    option_lists = ["3", "1, 2, 3", ", ".join(map(str, range(400)))]
    closed = [f"{open_question} {fill(prompts['choices'], options=options)}" for options in option_lists]
    for text in (question, open_question, *closed):
        request = plain_count(text, VOCABULARY)
        assert request.subject == Subject(color="cyan", shape=shape)
        assert request.reply(12) == "12"


@pytest.mark.parametrize(
    ("label", "question"),
    [
        ("cans", "How many cans can you see?"),
        ("pictures", "How many pictures are in the picture?"),
        ("people", "How many people would a person count?"),
        ("men's shoes", "What's the number of men\u2019s shoes?"),
        ("type 2 cells", "Count the Type-2 cells."),
        ("bows (weapon)", "How many bows (weapon) are there?"),
        ("CD4+ cells", "How many CD4+ cells are there?"),
        ("nuclei", "Count every nucleus."),
        ("buses", "What is the bus count?"),
        ("细胞", "How many 细胞 are there?"),
    ],
)
def test_a_class_may_have_any_name(label, question):
    assert subject_of(question, Vocabulary(classes=(PhotoClass(label=label),))) == Subject(label)


@pytest.mark.parametrize(
    "question",
    ["What is the number of the bus?", "How many CD4- cells are there?", "How many red buses are there?", "Count 3."],
)
def test_what_only_resembles_a_class_is_not_counted(question):
    classes = (PhotoClass(label="buses", other_names=("3",)), PhotoClass(label="CD4+ cells"))
    assert subject_of(question, Vocabulary(classes=classes, colors=("red",), shapes=("square",))) is None


def test_the_longest_name_wins():
    vocabulary = Vocabulary(classes=(PhotoClass(label="cells"), *CLASSES), colors=("red",), shapes=("square",))
    assert subject_of("How many red blood cells are there?", vocabulary) == Subject("red blood cells")
    assert subject_of("How many cells are there?", vocabulary) == Subject("cells")
    assert subject_of("How many blood cells are there?", vocabulary) is None


@settings(max_examples=100)
@given(st.sampled_from(PLAIN_COUNTS), st.sampled_from(["small", "striped", "near the edge", "and dogs"]), st.data())
def test_a_condition_anywhere_shuts_the_gate(wording, condition, data):
    words = wording.split(" ")
    words.insert(data.draw(st.integers(0, len(words))), condition)
    assert subject_of(" ".join(words).replace("@", "red squares")) is None


@given(st.text())
def test_any_text_is_taken_without_an_error(text):
    assert subject_of(f"{text} How many dogs? {text}") is None
    assert subject_of(f"How many red squares are there? {text}") in (None, SUBJECTS["red squares"])


@pytest.mark.parametrize(
    "piece", ["report ", "up to ", "1, ", "A. 1 ", '"', '"a ', "{", " ", "squares ", "one or ", "<"]
)
@pytest.mark.parametrize("length", [100, 600, 3900, 1_000_000])
def test_a_long_repetitive_question_is_refused(piece, length):
    """A pattern that backtracks without bound would never return."""
    assert subject_of(piece * (length // len(piece)) + " how many red squares overlap?") is None
