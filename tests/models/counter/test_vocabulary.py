import pytest

from countlens.models.counter.vocabulary import PhotoClass, Subject, Vocabulary

CLASSES = (
    PhotoClass(label="red blood cells", other_names=("RBC",)),
    PhotoClass(label="nuclei"),
    PhotoClass(label="larvae"),
    PhotoClass(label="traffic lights", other_names=("9",)),
    PhotoClass(label="ripe apples"),
    PhotoClass(label="stars"),
    PhotoClass(label="capes"),
)
VOCABULARY = Vocabulary(classes=CLASSES, colors=("red", "blue"), shapes=("square", "plus", "star"))


@pytest.mark.parametrize(
    ("label", "subject"),
    [
        ("red blood cells", Subject("red blood cells")),
        ("Red Blood Cell", Subject("red blood cells")),
        ("RBC", Subject("red blood cells")),
        ("rbcs", Subject("red blood cells")),
        ("nucleus", Subject("nuclei")),
        ("larva", Subject("larvae")),
        ("Traffic_Light", Subject("traffic lights")),
        ("traffic-lights", Subject("traffic lights")),
        ("9", Subject("traffic lights")),
        ("ripe apple", Subject("ripe apples")),
        ("stars", Subject("stars")),
        ("star", Subject("stars")),
        ("red stars", Subject(color="red", shape="star")),
        ("red squares", Subject(color="red", shape="square")),
        (" Blue  square ", Subject(color="blue", shape="square")),
        ("squares that are red", Subject(color="red", shape="square")),
        ("red-coloured squares", Subject(color="red", shape="square")),
        ("pluses", Subject(shape="plus")),
        ("blue plus signs", Subject(color="blue", shape="plus")),
        ("red shapes", Subject(color="red")),
        ("shapes", Subject()),
    ],
)
def test_a_label_gives_its_subject(label, subject):
    assert VOCABULARY.subject(label) == subject


@pytest.mark.parametrize(
    "label",
    [
        "",
        "cells",
        "blood cells",
        "red cells",
        "apples",
        "cap",
        "objects",
        "red things",
        "red",
        "green squares",
        "circles",
    ],
)
def test_any_other_label_is_unknown(label):
    assert VOCABULARY.subject(label) is None


def test_a_counter_of_photos_knows_no_shapes():
    assert Vocabulary(classes=CLASSES).subject("shapes") is None


def test_a_name_that_two_classes_share_stands_for_neither():
    cats = PhotoClass(label="cats", other_names=("pet",))
    dogs = PhotoClass(label="dogs", other_names=("pet", "cat"))
    vocabulary = Vocabulary(classes=(cats, dogs))
    assert vocabulary.subject("pets") is None
    assert vocabulary.subject("cat") == Subject("cats")


@pytest.mark.parametrize("label", ["CD4+ cells", "bows (weapon)", "细胞", "a|b", "1 euro coins", "%", "of", "s"])
def test_an_odd_label_is_known_and_spoils_no_other(label):
    vocabulary = Vocabulary(classes=(PhotoClass(label=label), PhotoClass(label="cats")))
    assert vocabulary.subject(label) == Subject(label)
    assert vocabulary.subject("cat") == Subject("cats")
