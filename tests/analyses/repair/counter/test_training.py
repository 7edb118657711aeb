"""A counter on tiny random encoders: what it finds, where, and what the model then replies."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

from countlens.analyses.repair.methods.counter.calibration import HeldOut, decide
from countlens.analyses.repair.methods.counter.encoding import Encoding, View
from countlens.analyses.repair.methods.counter.examples import FLIPS, read_photos
from countlens.analyses.repair.methods.counter.fitting import fit_head
from countlens.analyses.repair.methods.counter.selection import first_scale
from countlens.analyses.repair.methods.counter.stamps import CounterStamp
from countlens.analyses.repair.methods.counter.training import train_counter
from countlens.analyses.repair.specs import CounterTraining
from countlens.core.stamps import read_stamp
from countlens.datasets.file import read_files, read_samples
from countlens.datasets.photos.details import describe_photos
from countlens.datasets.photos.folder import build_folder
from countlens.datasets.specs import PhotoFolder
from countlens.models.counter.counter import BLANK, CROWDED, UNFAMILIAR
from countlens.models.counter.finder import Sighting, features_of
from countlens.models.counter.settings import Scale
from countlens.models.load import build_model
from countlens.models.local.patches import PatchEncoder
from countlens.models.record import ModelRecord
from tests.analyses.repair.counter.planted import photo_folder, planted
from tests.tiny import DUAL, GENERATIVE

pytestmark = pytest.mark.xdist_group("counter")

SIZE, SIDE = (96, 64), 8
CORNERS = [("berry", 5, 5), ("berry", 91, 5), ("berry", 5, 59), ("leaf", 91, 59), ("leaf", 70, 22)]


@pytest.fixture(scope="module")
def orchard(tmp_path_factory):
    """The dataset's file, and that of its boxes."""
    folder = tmp_path_factory.mktemp("orchard")
    photo_folder(folder / "photos", 20, SIZE, SIDE)
    spec = PhotoFolder(path=str(folder / "photos"), absent=0.9)
    files = folder / "orchard.parquet", folder / "boxes.parquet"
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        build_folder(spec, files[0])
        describe_photos(files[0], spec, files[1])
    return files


@pytest.fixture(scope="module")
def trained(load, orchard, tmp_path_factory):
    """The base model, the model with its counter, and the counter's stamp."""
    folder = tmp_path_factory.mktemp("store")
    weights, record = folder / "counters/smolvlm-500m/0/counter.safetensors", folder / "models/repaired.json"
    base = load("smolvlm-500m")
    before = {name: value.clone() for name, value in base.model.state_dict().items()}
    settings = CounterTraining(dtype="float32", steps=90, max_tiles=1000)
    train_counter(base, [], [orchard[0]], [orchard[1]], settings, 0, weights, record)
    assert all(torch.equal(value, before[name]) for name, value in base.model.state_dict().items())
    return base, build_model(ModelRecord.read(record), base.runtime), read_stamp(weights, CounterStamp)


def assert_found(points, objects):
    assert len(points) == len(objects)
    for _, x, y in objects:
        assert min(math.dist(point, (x, y)) for point in points) < SIDE / 2 + 1


@pytest.mark.parametrize("family", [pytest.param(name, marks=pytest.mark.slow) for name in [*GENERATIVE, *DUAL]])
def test_each_family_finds_an_object_in_each_corner_of_an_oblong_image(load, orchard, family):
    encoding = Encoding(PatchEncoder.of(load(family)))
    (data,) = read_photos(orchard[:1], orchard[1:])
    view, examples = View(Scale(patches=12), (1,)), data.examples[:12]
    projection = encoding.projection(examples, view)
    images = [encoding.encode(example, view, projection) for example in examples]
    head = fit_head(images, data, 70, 0, torch.device("cpu"))
    seen = [HeldOut(image.example, Sighting.of([head], image.features)) for image in images]

    sighting = Sighting.of([head], features_of(encoding.encoder, planted(SIZE, CORNERS, SIDE), *view, projection))
    for index, name in enumerate(["berry", "leaf"]):
        found = sighting.find(index, decide(seen, index))
        assert_found(found.points * SIZE, [one for one in CORNERS if one[0] == name])


def test_an_object_counts_once_wherever_it_lies_between_the_tiles(trained):
    _, model, stamp = trained
    assert stamp.counter.finders[0].scale.patches > model.counter.encoder.grid
    for x in range(20, 70, 3):
        objects = [("berry", x, 10 + x // 2)]
        berries, leaves = model.counts(planted(SIZE, objects, SIDE), ["berries", "leaf"])
        assert_found(berries.points, objects)
        assert (berries.value, leaves.value) == (1, 0)


def test_points_are_in_the_pixels_of_the_image_that_was_given(trained):
    (count,) = trained[1].counts(planted(SIZE, CORNERS, SIDE).resize((960, 640)), ["berries"])
    assert_found(np.array(count.points) / 10, CORNERS[:3])
    assert count.low <= 3 <= count.high


def ask(model, images, questions):
    return [model.generate(context, 4).texts for context in model.read(model.prepare(images, questions))]


def test_a_plain_count_gets_the_counters_reply_and_all_else_the_base_models(trained):
    base, model, _ = trained
    images = [planted(SIZE, CORNERS, SIDE), planted(SIZE, CORNERS[:1], SIDE)]
    questions = [
        ["How many berries are there?", "How many ripe berries are there?"],
        ["How many dogs are there?", "How many leaves are there? Answer in words."],
        ["Describe the berries.", "Are there more than 2 berries?"],
    ]
    expected = ask(base, images, questions)
    expected[0][0] = "3"
    replies = ask(model, images, questions)
    assert replies[1][1].lower() == "zero"
    expected[1][1] = replies[1][1]
    assert replies == expected


def test_a_system_prompt_that_may_change_the_question_reaches_the_base_model(trained):
    base, model, _ = trained
    arguments = [planted(SIZE, CORNERS, SIDE)], [["How many berries are there?"]], "Count only ripe fruit."
    expected, got = (one.generate(next(one.read(one.prepare(*arguments))), 4) for one in (base, model))
    assert (got.texts, got.usage, got.counts) == (expected.texts, expected.usage, [None])


def test_plain_counts_alone_dont_load_the_base_model(trained):
    model = replace(trained[1], build_base=lambda: pytest.fail("The base model was loaded."))
    assert ask(model, [planted(SIZE, CORNERS, SIDE)], [["Count the leaves."]]) == [["2"]]


def test_odd_photos_are_flagged_and_ordinary_ones_are_not(trained):
    def review(image):
        return trained[1].counts(image, ["berries"])[0].review

    noise = np.random.default_rng(0).integers(0, 256, (64, 96, 3), np.uint8)
    packed = [("berry", x, y) for x in range(8, 96, 16) for y in range(8, 64, 16)]
    assert review(Image.new("RGB", SIZE, "black")) == BLANK
    assert review(Image.fromarray(noise)) == UNFAMILIAR
    assert review(planted(SIZE, packed, SIDE)) in (CROWDED, UNFAMILIAR)
    assert review(planted(SIZE, CORNERS, SIDE)) not in (BLANK, CROWDED, UNFAMILIAR)


def test_no_test_photo_is_learned_from_and_each_other_is_held_out_once(orchard, trained):
    samples, _ = read_samples(orchard[0])
    samples["file"] = read_files(orchard[0])
    (data,) = read_photos(orchard[:1], orchard[1:])
    learned = samples[samples["split"] != "test"]
    assert {samples["file"][example.position] for example in data.examples} == set(learned["file"])
    assert len(learned) < len(samples)
    held_out = trained[2].trainings[0].held_out
    assert sorted((row.label, row.truth) for row in held_out) == sorted(
        zip(learned["label"], learned["count"], strict=True)
    )


@pytest.mark.parametrize("flip", FLIPS)
def test_a_flipped_example_has_its_boxes_on_its_objects(orchard, flip):
    (data,) = read_photos(orchard[:1], orchard[1:])
    example = next(one for one in data.examples if len(one.boxes[0]) > 1).flipped(flip)
    for left, top, right, bottom in example.boxes[0] * (*SIZE, *SIZE):
        assert left < right and top < bottom
        assert example.image().getpixel((round(left + 1), round(top + bottom) // 2)) == (220, 30, 30)


@pytest.mark.parametrize(("grows_with_image", "per"), [(True, "image"), (False, "pixel")])
def test_the_scale_follows_whatever_keeps_the_objects_alike(orchard, grows_with_image, per):
    (data,) = read_photos(orchard[:1], orchard[1:])
    examples = []
    for index, example in enumerate(data.examples):
        factor = 1 + index % 3
        boxes = {name: own / (1 if grows_with_image else factor) for name, own in example.boxes.items()}
        examples.append(replace(example, size=(96 * factor, 64 * factor), boxes=boxes))
    assert first_scale(replace(data, examples=examples), tile=4).per == per
