"""The grid of patches: each cell stands for its place in the tile, and holds what the model itself computes there."""

import json
import shutil
from functools import cache

import numpy as np
import peft
import pytest
import torch
import transformers as hf
from PIL import Image, ImageDraw
from safetensors.torch import load_file, save_file

from countlens.core.errors import InputError
from countlens.models.families import FAMILY_FEEDING, why_no_patch_grid
from countlens.models.kinds import find_kind
from countlens.models.local import patch_layouts
from countlens.models.local.anatomy import block_stack
from countlens.models.local.fetch import fetch_model
from countlens.models.local.hooks import output_states
from countlens.models.local.patches import CONNECTOR, PatchEncoder
from countlens.models.specs import ModelSource
from tests import tiny as tiny_models
from tests.tiny import DUAL, GENERATIVE

FAMILIES = [*GENERATIVE, *DUAL]
WITHOUT_CONNECTOR = {"blip2", "instructblip", *DUAL}
SMOL = "smolvlm-500m"


@pytest.fixture(scope="module")
def shared(load):
    """A family's model, and the encoder that shares it."""

    @cache
    def shared(name):
        model = load(name)
        return model, PatchEncoder.of(model)

    return shared


def noise(side, seed=0):
    return Image.fromarray(np.random.default_rng(seed).integers(0, 256, (side, side, 3), dtype=np.uint8))


def everything(encoder):
    return [*range(1, encoder.n_blocks + 1), *[CONNECTOR] * encoder.has_connector]


def blocks_of(model):
    return block_stack(model.vision if hasattr(model, "vision") else model.anatomy.vision)


def assert_marks_show_in_place(encoder):
    """A red patch in each corner, and one at a place that no flip or turn maps to itself."""
    last, patch = encoder.grid - 1, encoder.side // encoder.grid
    places = [(0, 0), (0, last), (last, 0), (last, last), (1, last), (last - 1, 0), (0, 1), (2, last - 1)]
    tiles = [Image.new("RGB", (encoder.side, encoder.side), "gray") for _ in range(len(places) + 1)]
    for tile, (row, column) in zip(tiles, places, strict=False):
        box = (column * patch, row * patch, (column + 1) * patch - 1, (row + 1) * patch - 1)
        ImageDraw.Draw(tile).rectangle(box, "red")

    for block, states in zip(everything(encoder), encoder.encode(tiles, everything(encoder)), strict=True):
        rows = states.shape[1]
        assert states.shape[:3] == (len(tiles), rows, rows) and rows > 1
        assert rows == encoder.grid or block == CONNECTOR
        change = (states[:-1] - states[-1]).norm(dim=-1)
        for one, (row, column) in zip(change, places, strict=True):
            assert one[row * rows // encoder.grid, column * rows // encoder.grid] == one.max() > 0, (block, row, column)


def save_variant(folder, name, change):
    """Save a family's tiny model after `change(config, processor)`."""
    config, processor = (DUAL | GENERATIVE)[name]()
    change(config, processor)
    auto_class = hf.AutoModel if name in DUAL else hf.AutoModelForImageTextToText
    tiny_models._redraw(auto_class.from_config(config)).save_pretrained(folder)
    processor.save_pretrained(folder)
    return str(folder)


@pytest.mark.parametrize("name", FAMILIES)
def test_a_mark_shows_at_its_place_after_each_block_and_the_connector(shared, name):
    _, encoder = shared(name)
    assert encoder.has_connector == (name not in WITHOUT_CONNECTOR)
    assert_marks_show_in_place(encoder)


def own_pass(model, tile):
    """Each block's tokens, and those that reach the decoder, when the model is given the tile as an image."""
    outputs = []
    hooks = [block.register_forward_hook(lambda *call: outputs.append(call[2])) for block in blocks_of(model)]
    embeddings = None
    if hasattr(model, "vision"):
        model.look(model.prepare([tile]))
    else:
        inputs = model.prepare([tile], [["Why?"]]).inputs[0]
        with model.anatomy.decoder_calls() as calls, torch.no_grad():
            model.model(**inputs)
        embeddings = calls[0].embeddings[inputs["input_ids"] == model.anatomy.image_token]
    for hook in hooks:
        hook.remove()
    return [output_states(output) for output in outputs], embeddings


@pytest.mark.parametrize("name", FAMILIES)
def test_the_states_are_those_of_the_models_own_pass(shared, load, name):
    model, encoder = shared(name)
    if name.startswith("smolvlm"):  # Its tiny processor would enlarge the tile, and shrink it again.
        model = load(name, processor={"do_image_splitting": False, "size": {"longest_edge": 32}})
    tile = noise(encoder.side)
    theirs, embeddings = own_pass(model, tile)
    ours = encoder.encode([noise(encoder.side, seed=1), tile], everything(encoder))

    if encoder.has_connector:  # Where a model adds crops, the whole image comes first.
        tokens = ours.pop()[1].flatten(0, 1)
        if name == "molmo2":  # It adds the features to the embedding of their token.
            tokens = tokens + model.model.get_input_embeddings()(torch.tensor(model.anatomy.image_token))
        torch.testing.assert_close(tokens, embeddings[: len(tokens)], atol=1e-4, rtol=1e-4)
    for grid, states in zip(ours, theirs, strict=True):
        whole_image = states[0] if states.ndim == 3 else states
        distances = (grid[1].flatten(0, 1)[:, None] - whole_image[-(encoder.grid**2) :]).norm(dim=-1)
        assert distances.min(0).values.max() < 1e-3


@pytest.mark.parametrize("name", FAMILIES)
def test_a_loaded_part_gives_what_the_whole_model_gives(shared, name):
    model, whole = shared(name)
    tiles = [noise(whole.side)]
    first = PatchEncoder.load(model.record, model.runtime, depth=1)
    assert (first.side, first.grid, first.n_blocks) == (whole.side, whole.grid, whole.n_blocks)
    assert first.encode(tiles, [1])[0].equal(whole.encode(tiles, [1])[0])
    assert not first.has_connector

    every = PatchEncoder.load(model.record, model.runtime, depth=whole.n_blocks)
    torch.testing.assert_close(every.encode(tiles, everything(whole)), whole.encode(tiles, everything(whole)))


@pytest.mark.parametrize("name", FAMILIES)
def test_nothing_runs_after_the_last_block_that_is_wanted(shared, name):
    model, encoder = shared(name)
    first, second = blocks_of(model)[:2]
    ran = []
    with (
        first.register_forward_pre_hook(lambda *_: ran.append(1)),
        second.register_forward_pre_hook(lambda *_: ran.append(2)),
    ):
        encoder.encode([noise(encoder.side)], [1])
    assert ran == [1]


def test_blocks_come_in_the_order_asked_for_and_a_head_can_be_trained_on_them(shared):
    _, encoder = shared("siglip-base")
    tiles = [noise(encoder.side)]
    with torch.inference_mode():
        second, first, again = encoder.encode(tiles, [2, 1, 2])
    assert first.equal(encoder.encode(tiles, [1])[0]) and second.equal(again) and not second.equal(first)
    assert not first.is_inference() and not first.requires_grad


@pytest.mark.parametrize("name", [SMOL, "qwen2.5-vl", "coca"])
def test_bfloat16_and_a_random_encoder_have_the_same_grid(shared, load, name):
    _, exact = shared(name)
    tiles = [noise(exact.side)]
    model = load(name, "bfloat16")
    (rounded,), (expected,) = PatchEncoder.of(model).encode(tiles, [2]), exact.encode(tiles, [2])
    assert rounded.dtype == torch.float32
    assert (rounded - expected).norm() < 0.05 * expected.norm()
    assert PatchEncoder.load(model.record, model.runtime, 2).encode(tiles, [2])[0].equal(rounded)

    control = PatchEncoder.of(load(name, random_encoder=True))
    assert_marks_show_in_place(control)
    assert (control.encode(tiles, [2])[0] - expected).norm() > 0.5 * expected.norm()


@pytest.mark.parametrize("name", ["siglip-base", "clip", SMOL])
def test_the_tile_is_the_part_of_the_input_that_patches_cover(load, tmp_path, name):
    def widen(config, _processor):
        config.vision_config.image_size = 38

    encoder = PatchEncoder.of(load(name, checkpoint=save_variant(tmp_path, name, widen)))
    assert (encoder.side, encoder.grid) == (32, 4)
    assert_marks_show_in_place(encoder)


def test_tokens_that_reach_past_an_odd_grid_are_repeated_at_their_patches(load, tmp_path):
    def widen(config, processor):
        config.vision_config.image_size, config.vision_config.num_position_embeddings = [40, 40], 25
        processor.image_processor.size.height = processor.image_processor.size.width = 40

    model = load("molmo2", checkpoint=save_variant(tmp_path, "molmo2", widen))
    tile = noise(40)
    inputs = model.prompter.processor.image_processor([tile], return_tensors="pt")
    theirs = model.model.get_image_features(**inputs).pooler_output[0][:9].view(3, 3, -1)
    (ours,) = PatchEncoder.of(model).encode([tile], [CONNECTOR])
    token = [0, 0, 1, 1, 2]
    torch.testing.assert_close(ours[0], theirs[token][:, token], atol=1e-4, rtol=1e-4)


def test_a_class_token_that_reaches_the_decoder_is_left_out(load, tmp_path):
    def keep_it(config, _processor):
        config.vision_feature_select_strategy = "full"

    assert_marks_show_in_place(
        PatchEncoder.of(load("llava-next", checkpoint=save_variant(tmp_path, "llava-next", keep_it)))
    )


def test_an_encoder_for_any_size_gets_32_patches_unless_its_processor_allows_fewer(shared, load):
    assert (shared("qwen2.5-vl")[1].side, shared("qwen3-vl")[1].side) == (6 * 14, 6 * 16)
    encoder = PatchEncoder.of(load("qwen2.5-vl", processor={"min_pixels": 500**2, "max_pixels": 900**2}))
    assert (encoder.side, encoder.grid) == (448, 32)
    assert_marks_show_in_place(encoder)


def test_pixtral_gets_32_patches_and_not_its_largest_size(shared, tmp_path):
    processor = hf.PixtralProcessor(hf.PixtralImageProcessor(patch_size=8), tiny_models.tokenizer(image_token="[IMG]"))
    vision = tiny_models.VISION | {"model_type": "pixtral", "image_size": 880}
    config = hf.Mistral3Config(vision_config=vision, text_config=tiny_models.text("mistral", processor))
    tiny_models._redraw(hf.AutoModelForImageTextToText.from_config(config)).save_pretrained(tmp_path)
    processor.save_pretrained(tmp_path)
    record = fetch_model("mine", ModelSource(checkpoint=str(tmp_path)))
    encoder = PatchEncoder.load(record, shared(SMOL)[0].runtime, depth=2)
    assert (encoder.side, encoder.grid, encoder.has_connector) == (256, 32, False)
    assert_marks_show_in_place(encoder)


def without_weights(tiny, folder, *parts):
    shutil.copytree(tiny(SMOL)["checkpoint"], folder)
    weights = load_file(folder / "model.safetensors")
    kept = {key: weight for key, weight in weights.items() if not any(part in key for part in parts)}
    assert len(kept) < len(weights)
    save_file(kept, folder / "model.safetensors")
    return folder


def test_loading_needs_the_weights_of_its_blocks_and_no_others(shared, tiny, tmp_path):
    model, _ = shared(SMOL)
    folder = without_weights(tiny, tmp_path / "part", "text_model.layers", "encoder.layers.1.")
    record = fetch_model("mine", ModelSource(checkpoint=str(folder)))
    assert PatchEncoder.load(record, model.runtime, 1).n_blocks == 2
    with pytest.raises(InputError, match=r"lacks 16 weights, such as .*encoder.layers.1"):
        PatchEncoder.load(record, model.runtime, 2)


@pytest.mark.parametrize(("target", "changes"), [(r".*vision_model.*q_proj", True), (r".*layers.2.*q_proj", False)])
def test_loading_applies_an_adapter(shared, load, tiny, tmp_path, target, changes):
    base = hf.AutoModelForImageTextToText.from_pretrained(tiny(SMOL)["checkpoint"])
    peft.get_peft_model(base, peft.LoraConfig(target_modules=target, init_lora_weights=False)).save_pretrained(tmp_path)
    model = load(SMOL, checkpoint=str(tmp_path))
    tiles = [noise(32)]
    loaded = PatchEncoder.load(model.record, model.runtime, 1)
    (states,) = loaded.encode(tiles, [1])
    assert (loaded.n_blocks, loaded.has_connector) == (2, False)
    assert states.equal(PatchEncoder.of(model).encode(tiles, [1])[0])
    assert states.equal(shared(SMOL)[1].encode(tiles, [1])[0]) != changes


@pytest.mark.parametrize(
    ("tile", "block", "said"),
    [
        (Image.new("RGB", (32, 40)), 1, "32 pixels square"),
        (Image.new("L", (32, 32)), 1, "must be RGB"),
        (Image.new("RGB", (32, 32)), 0, "Block 0"),
        (Image.new("RGB", (32, 32)), 3, "blocks, 1 to 2"),
        (Image.new("RGB", (32, 32)), CONNECTOR, "no connector"),
    ],
)
def test_a_tile_or_block_that_doesnt_fit_is_refused(shared, tile, block, said):
    with pytest.raises(ValueError, match=said):
        shared("blip2")[1].encode([tile], [block])


@pytest.fixture
def stranger(load, monkeypatch):
    """A model of a family that is not known."""
    monkeypatch.delitem(patch_layouts.CONNECTORS, "llava")
    return load("llava-interleave")


def test_an_unknown_family_gives_its_blocks_in_whatever_order_it_has_its_patches(stranger):
    stranger.anatomy.vision.embeddings.register_forward_hook(lambda *call: call[2].roll(3, 1))
    encoder = PatchEncoder.of(stranger)
    assert not encoder.has_connector
    assert_marks_show_in_place(encoder)


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda states: states.cumsum(1), "don't each stand for one of 4 x 4 patches"),
        (lambda states: states[:, ::2], "doesn't understand its vision encoder"),
        (lambda states: states.transpose(0, 1), "mixes the tokens of several tiles"),
    ],
)
def test_an_unknown_family_whose_tokens_are_no_patches_is_refused(stranger, change, said):
    stranger.anatomy.vision.embeddings.register_forward_hook(lambda *call: change(call[2]))
    with pytest.raises(InputError, match=f"catalog.llava-interleave: .*{said}"):
        PatchEncoder.of(stranger)


def test_an_unknown_family_that_moves_its_tokens_is_refused(stranger):
    blocks_of(stranger)[1].register_forward_pre_hook(lambda _, args: (args[0].flip(1), *args[1:]))
    with pytest.raises(InputError, match="merged or moved between its blocks"):
        PatchEncoder.of(stranger)


def test_planning_knows_which_models_have_no_grid(tiny, tmp_path):
    generative = find_kind("generative", "transformers")
    assert "a server gives text" in why_no_patch_grid("some/model", find_kind("served", "transformers"))
    assert "records no states" in why_no_patch_grid("allenai/Molmo-7B-D-0924", find_kind("generative", "molmo"))
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "fuyu"}))
    assert why_no_patch_grid(str(tmp_path), generative) == "it has no vision encoder"
    assert why_no_patch_grid("not/downloaded", generative) is None
    assert why_no_patch_grid(tiny(SMOL)["checkpoint"], generative) is None
    assert why_no_patch_grid(tiny("coca")["checkpoint"], find_kind("dual-encoder", "open_clip")) is None


def test_each_family_that_the_catalog_feeds_is_known():
    assert FAMILY_FEEDING.keys() <= patch_layouts.CONNECTORS.keys()
