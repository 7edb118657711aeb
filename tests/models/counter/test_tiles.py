from types import SimpleNamespace

import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from countlens.models.counter.head import Head
from countlens.models.counter.peaks import find_peaks, one_for_each_object
from countlens.models.counter.settings import Scale
from countlens.models.counter.tiles import MOST_PATCHES, grid_size, n_tiles, read_patches, spans


@given(st.integers(1, 400), st.integers(2, 40))
def test_every_patch_comes_from_exactly_one_tile_that_holds_it(n_patches, tile):
    taken = []
    for span in spans(n_patches, tile):
        assert 0 <= span.origin <= span.start < span.stop <= span.origin + tile
        assert span.origin + tile <= max(n_patches, tile)
        taken += range(span.start, span.stop)
    assert taken == list(range(n_patches))


@given(st.integers(1, 11), st.integers(1, 11), st.sampled_from([3, 4, 8, 9]))
def test_the_tiles_add_up_to_the_image(rows, columns, tile):
    """The encoder here gives each patch's mean colour."""

    def encode(tiles, _blocks):
        return [torch.tensor(np.stack([np.asarray(one.reduce(4)) for one in tiles]))]

    colors = np.random.default_rng(0).integers(0, 256, (rows, columns, 3), np.uint8)
    image = Image.fromarray(colors.repeat(4, 0).repeat(4, 1))
    scale = Scale(patches=0.25, per="pixel")
    size = grid_size(image.size, scale, tile)
    grid = read_patches(SimpleNamespace(side=4 * tile, grid=tile, encode=encode), image, scale, [1], torch.cat)
    assert grid.shape == (*size, 3)
    if size == (rows, columns):
        assert (grid.numpy() == colors).all()


def test_an_image_shrinks_a_little_to_save_tiles_and_a_huge_one_is_capped():
    assert grid_size((640, 480), Scale(patches=36), 32) == (24, 32)
    assert n_tiles(grid_size((640, 480), Scale(patches=48), 32), 32) == 4
    assert max(grid_size((10_000, 5_000), Scale(patches=1, per="pixel"), 32)) <= MOST_PATCHES


def test_two_peaks_on_one_large_object_count_once_and_on_two_small_ones_twice():
    scores = torch.zeros(9, 9)
    scores[4, 2], scores[4, 6] = 0.6, 0.9
    for side, cells in ((10, [[4, 6]]), (4, [[4, 6], [4, 2]])):
        peaks = find_peaks(scores, torch.full((9, 9), float(side)).log())
        assert one_for_each_object(peaks, spacing=0.5).cells.tolist() == cells


def test_a_flat_top_is_one_peak():
    scores = torch.zeros(5, 5)
    scores[1:3, 1:3] = 1
    assert len(one_for_each_object(find_peaks(scores, torch.zeros(5, 5)), spacing=0.2).cells) == 1


def test_a_colour_is_read_from_its_own_patch_whatever_shape_lies_around_it():
    head = Head(n_components=5, n_classes=1, n_colors=3, n_shapes=2, cells_per_patch=1)
    one, other = torch.randn(2, 4, 4, 5, generator=torch.Generator().manual_seed(0))
    other[1, 2] = one[1, 2]
    words, other_words = head(one).words[:, 1, 2], head(other).words[:, 1, 2]
    assert torch.allclose(words[:3], other_words[:3]) and not torch.allclose(words[3:], other_words[3:])
