import numpy as np
import pandas as pd
from PIL import Image

from countlens.datasets.images import decode_image
from countlens.datasets.scenes.objects import SIZES
from countlens.datasets.scenes.sprites import Objects, render, sprite


def test_sprites_are_within_ten_pixels_of_the_released_ones(reference):
    masks = pd.read_csv(reference / "counting/sprite_masks.csv").groupby(["shape", "size"])
    assert len(masks) == 8
    for (shape, size), runs in masks:
        theirs = np.zeros((74, 74), bool)
        for run in runs.itertuples():
            theirs[run.y, run.x_first : run.x_last + 1] = True
        assert (sprite(shape, 74, SIZES[size]) ^ theirs).sum() <= 10, (shape, size)


def test_a_scene_is_the_released_image(reference):
    theirs = np.asarray(Image.open(reference / "counting/sample_dataset/images/0.png").convert("RGB"))
    scene = [Objects("circle", "magenta", 1.0, [0]), Objects("star", "red", 0.5, [62])]
    ours = np.asarray(decode_image(render(scene, 9, 672)))
    assert (ours != theirs).any(-1).sum() <= 2


def test_a_plus_covers_five_ninths_of_a_square():
    assert abs(sprite("plus", 300, 1.0).sum() / sprite("square", 300, 1.0).sum() - 5 / 9) < 0.01
