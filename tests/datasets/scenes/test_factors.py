"""Sets of scenes with a background, overlap or cut-outs. What they should show is read from their pixels."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw
from scipy import ndimage

from countlens.analyses.plan import Plan
from countlens.analyses.repair.practice import practice_scenes
from countlens.analyses.steps import dataset_step
from countlens.core.errors import InputError
from countlens.datasets.boxes import true_boxes
from countlens.datasets.file import read_samples, stream_samples
from countlens.datasets.images import decode_image
from countlens.datasets.jobs import draw_scenes
from countlens.datasets.scenes.settings import design, draw
from countlens.datasets.scenes.visibility import to_lab
from countlens.study.keys import family_of
from countlens.study.loading import load_config

SMALL = {"objects": ["red square", "red circle"], "counts": [0, 2, 5], "chains": 2, "grid": 5, "image_size": 200}
RED = (255, 0, 0)


@pytest.fixture(autouse=True, scope="module")
def pictures(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("pictures"))
        cutout("pill.png", (30, 20, 130, 70))
        cutout("two.png", (0, 0, 40, 40), (60, 0, 100, 40))
        cutout("nothing.png")
        Image.new("RGB", (90, 60), (0, 0, 200)).save("blue.jpg")
        Image.new("RGB", (90, 60), (250, 5, 5)).save("red.png")
        Path("text.png").write_text("no picture")
        yield


def cutout(name, *ellipses):
    image = Image.new("RGBA", (200, 120), (0, 255, 0, 0))
    for box in ellipses:
        ImageDraw.Draw(image).ellipse(box, RED)
    image.save(name)


def plan_of(**sets):
    return Plan(load_config({"datasets": ["baseline", *sets], "stimuli": {"baseline": SMALL, **sets}}))


def drawn(scenes):
    table = design(scenes)
    return table, [np.asarray(decode_image(data)) for _, data in draw(table, scenes)]


def red_blobs(pixels):
    return ndimage.label(pixels[..., 0] >= 128)


@pytest.mark.parametrize("background", ["White", "#000000", "noise", "texture", "blue.jpg"])
def test_a_background_changes_no_object_and_no_question(background):
    plan = plan_of(mine={"background": background})
    plain, plain_images = drawn(plan.scenes("baseline"))
    table, images = drawn(plan.scenes("mine"))

    assert table[plain.columns].drop(columns="eccentricity").equals(plain.drop(columns="eccentricity"))
    assert table["eccentricity"].tolist() == pytest.approx(plain["eccentricity"].tolist())
    empty = {row.group: images[row.Index] for row in table.itertuples() if row.count == 0}
    for group, image, plain_image in zip(table["group"], images, plain_images, strict=True):
        is_object = plain_image.any(-1, keepdims=True)
        assert (image == np.where(is_object, plain_image, empty[group])).all()
    assert images[0].any() == (background != "#000000")


@settings(max_examples=10, deadline=None)
@given(st.integers(0, 2**32 - 1), st.floats(0.1, 0.6), st.sampled_from(["chains", "independent"]))
def test_overlapping_objects_stay_apart_and_mostly_as_visible_as_asked(seed, overlap, kind):
    scenes = plan_of(mine={"overlap": overlap, "seed": seed, "kind": kind, "objects": ["red square"]}).scenes("mine")
    table, images = drawn(scenes)
    whole = 34**2  # A square takes 86% of a cell of 40 pixels.
    for scene, image in zip(table.to_dict("records"), images, strict=True):
        blobs, n_blobs = red_blobs(image)
        shares = np.bincount(blobs.ravel())[1:] / whole
        assert n_blobs == scene["count"]
        assert (shares >= 1 - overlap).all()
        assert (shares < 1 - overlap + 0.07).sum() == scene["overlapping_pairs"]
        assert (shares == 1).sum() == scene["count"] - scene["overlapping_pairs"]
        assert scene["area"] == pytest.approx((blobs > 0).mean())
    assert (table.loc[table["count"] == 2, "overlapping_pairs"] == 1).all()


@pytest.mark.parametrize("keys", [{"overlap": 0.3}, {"cutouts": {"pills": "pill.png"}, "object_size": 0.7}])
def test_the_stored_boxes_hold_the_objects(keys):
    draw_scenes(plan_of(mine=keys).scenes("mine"), Path("mine.parquet"))
    samples, stamp = read_samples(Path("mine.parquet"))
    boxes = true_boxes(samples, stamp, None)
    for sample in stream_samples(Path("mine.parquet"), range(len(samples))):
        pixels = np.array(decode_image(sample.image))
        assert red_blobs(pixels)[1] == len(boxes[sample.id]) == sample.count
        for box in boxes[sample.id]:
            left, top, right, bottom = (round(200 * edge) for edge in box)
            assert 0 <= left < right <= 200 and 0 <= top < bottom <= 200
            pixels[top:bottom, left:right] = 0
        assert not pixels.any()


def test_cutouts_take_the_baselines_cells_keep_their_shape_and_show_no_transparent_pixel():
    plan = plan_of(mine={"cutouts": {"red  pills": "pill.png"}})
    table, images = drawn(plan.scenes("mine"))
    plain = design(plan.scenes("baseline"))
    assert set(table["label"]) == {"red pills"}
    assert table["cells"].tolist() == plain.loc[plain["shape"] == "square", "cells"].tolist()
    blobs, _ = red_blobs(images[-1])
    sizes = {(rows.stop - rows.start, columns.stop - columns.start) for rows, columns in ndimage.find_objects(blobs)}
    assert sizes == {(17, 34)}
    assert not images[-1][..., 1].any()


def test_a_set_takes_what_it_leaves_out_from_the_one_that_it_differs_from():
    first = {"kind": "independent", "object_size": [0.5, 1], "cutouts": {"pills": "pill.png"}}
    plan = plan_of(first=first, second={"differs_from": "first", "background": "grey"})
    columns = ["label", "cells", "object_size", "options"]
    assert design(plan.scenes("second"))[columns].equals(design(plan.scenes("first"))[columns])
    assert load_config(plan.config.as_written()) == plan.config


@pytest.mark.parametrize("keys_for", [lambda file: {"background": file}, lambda file: {"cutouts": {"pills": file}}])
def test_pictures_count_by_their_content(keys_for):
    def key(file):
        plan = plan_of(mine=keys_for(file))
        return family_of(dataset_step(plan, "mine"), {}, plan.fingerprints.of)

    shutil.copy("pill.png", "moved.png")
    assert key("moved.png") == key("pill.png")
    cutout("moved.png", (30, 20, 130, 90))
    assert key("moved.png") != key("pill.png")


def test_adding_cutouts_changes_no_scene_that_a_repair_learns_from():
    before, after = plan_of(), plan_of(mine={"cutouts": {"pills": "pill.png"}})
    section = before.config.repair.adapter
    assert practice_scenes(after, section) == practice_scenes(before, section)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"background": "red"}, "red square would not show"),
        ({"background": "#f80505"}, "red square would not show"),
        ({"background": None}, "background: it is empty.*in quotes"),
        ({"background": "whte"}, "Did you mean 'white'"),
        ({"background": "text.png"}, "text.png: not a JPEG"),
        ({"overlap": 0.9}, "greater than the maximum"),
        ({"overlap": 0.3, "counts": [1]}, "two objects"),
        ({"overlap": 0.3, "counts": [13]}, "room to overlap"),
        ({"overlap": 0.3, "object_size": 0.2}, "can't be told apart"),
        ({"cutouts": {"pills": "blue.jpg"}}, "cutouts.pills: blue.jpg has no transparent"),
        ({"cutouts": {"pills": "nothing.png"}}, "transparent all over"),
        ({"cutouts": {"pills": "two.png"}}, "separate pieces"),
        ({"cutouts": {"pills": "lost.png"}}, "no file or folder lost.png"),
        ({"cutouts": {"pills": "pill.png"}, "objects": ["red star"]}, "take the place of"),
        ({"differs_from": "basline"}, "Did you mean 'baseline'"),
        ({"differs_from": "mine"}, "circle"),
    ],
)
def test_what_cannot_be_drawn_truly_is_refused_with_the_config(keys, message):
    with pytest.raises(InputError, match=f"stimuli.mine.*{message}"):
        plan_of(mine=keys)


def test_the_built_in_sets_keep_their_background():
    with pytest.raises(InputError, match="only a set of your own"):
        load_config({"stimuli": {"baseline": {"background": "white"}}})


@pytest.mark.parametrize("keys", [{"background": "red.png"}, {"background": "red", "cutouts": {"pills": "pill.png"}}])
def test_an_object_that_a_picture_would_hide_is_refused_while_drawing(keys):
    with pytest.raises(InputError, match="would not show against the background red"):
        drawn(plan_of(mine=keys).scenes("mine"))


def test_colours_have_their_published_cielab_values():
    published = [[53.24, 80.09, 67.20], [32.30, 79.19, -107.86], [100, 0, 0], [0, 0, 0]]
    assert to_lab(np.array([RED, (0, 0, 255), (255, 255, 255), (0, 0, 0)])) == pytest.approx(
        np.array(published), abs=0.1
    )
