"""On a CPU, the check before a model's first job skips the inner blocks of its vision encoder."""

import pytest
import torch

from countlens.core.errors import InputError
from countlens.inference.batching import images_of
from countlens.inference.conformance import check_rows
from countlens.inference.first_check import require_sound


@pytest.fixture
def model(load, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    model = load("qwen2.5-vl")
    assert len(model.anatomy.vision_blocks) == 3
    return model


def test_inner_blocks_are_skipped_for_the_check_alone(model):
    def state():
        return next(model.read(model.prepare(images_of(check_rows()[:1]), [["How many?"]]))).state

    before = state()
    ran = set()
    for index, block in enumerate(model.anatomy.vision_blocks):
        block.mlp.register_forward_hook(lambda *_, index=index: ran.add(index))
    require_sound(model)
    assert ran == {0, 2}
    assert torch.equal(state(), before)


@pytest.mark.parametrize("index", [0, -1])
def test_an_encoder_that_mixes_the_images_of_a_batch_is_refused(model, index):
    block = model.anatomy.vision_blocks[index]
    block.register_forward_hook(lambda _module, _args, states: states + 5 * states.mean(0))
    with pytest.raises(InputError, match="fails the check"):
        require_sound(model)


def test_a_model_that_fails_only_without_its_inner_blocks_passes(model, tmp_path):
    _, inner, last = model.anatomy.vision_blocks
    inner_ran = []
    inner.mlp.register_forward_hook(lambda *_: inner_ran.append(True))
    last.register_forward_hook(lambda _module, _args, states: states if inner_ran else states + 5 * states.mean(0))
    require_sound(model)
    assert inner_ran and list(tmp_path.glob("results/records/checks/*/*.txt"))
