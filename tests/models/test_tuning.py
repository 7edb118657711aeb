"""The CPU tuning hides no later change: each gives what it gives on a model that was never tuned."""

import peft
import pytest
import torch
from transformers import AutoModelForImageTextToText
from transformers.models.siglip.modeling_siglip import SiglipMLP, SiglipVisionConfig

from countlens.inference.batching import images_of
from countlens.inference.conformance import check_rows
from countlens.models.local.cpu import Tuning, gelu_by_sigmoid
from countlens.models.local.generative import WhiteBox
from countlens.models.local.runtime import Runtime
from countlens.models.protocols import Answers, Matches, Scores


@pytest.fixture(autouse=True, params=["avx512_f", "avx2"])
def instructions(monkeypatch, request):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {request.param: True})
    return request.param


def first_mlp(model):
    return model.model.vision_model.encoder.layers[0].mlp


def lora(model):
    torch.manual_seed(0)
    return peft.get_peft_model(model, peft.LoraConfig(r=2, target_modules=["fc1", "q_proj"], init_lora_weights=False))


CHANGES = {
    "adapter": lora,
    "merged adapter": lambda model: lora(model).merge_and_unload(),
    "one weight": lambda model: first_mlp(model).fc1.weight.data[3, 5].add_(9),
    "decoder weights": lambda model: model.get_decoder().layers[1].mlp.up_proj.weight.mul_(2),
    "patch before the activation": lambda model: first_mlp(model).fc1.register_forward_hook(lambda *call: call[2] - 1),
    "patch of its input": lambda model: first_mlp(model).activation_fn.register_forward_pre_hook(lambda _, x: -x[0]),
    "other activation": lambda model: setattr(first_mlp(model), "activation_fn", torch.nn.Tanh()),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_change_shows(load, change):
    tuned = load("smolvlm-500m")
    untouched = AutoModelForImageTextToText.from_pretrained(tuned.record.folder()).requires_grad_(False)
    prompts = tuned.prepare(images_of(check_rows())[:1], [["How many?"]])
    before = tuned.logits(next(tuned.read(prompts)).state)
    change(tuned.model)
    change(untouched)
    after = tuned.logits(next(tuned.read(prompts)).state)
    torch.testing.assert_close(after, untouched(**prompts.inputs[0]).logits[:, -1], atol=1e-4, rtol=0)
    assert (after - before).abs().max() > 1e-3


def test_gradients_reach_tuned_layers_and_plain_ends_with_its_block(load, instructions):
    model = load("smolvlm-500m")
    inputs = model.prepare(images_of(check_rows())[:1], [["How many?"]]).inputs[0]
    weight = first_mlp(model.model).fc1.weight.requires_grad_()
    model.model(**inputs).logits.sum().backward()
    assert weight.grad.abs().sum() > 0
    with torch.no_grad():
        with model.plain() as plain:
            expected = plain(**inputs).logits
        assert first_mlp(model.model).fc1 not in model._tuning._packed
        torch.testing.assert_close(model.model(**inputs).logits, expected, atol=1e-4, rtol=0)
    repacks = instructions == "avx512_f" and torch.backends.mkldnn.is_available()
    assert (first_mlp(model.model).fc1 in model._tuning._packed) == repacks


@pytest.mark.parametrize("shape", [(1, 1), (4, 1), (2, 8), (1, 33), (3, 700)])
def test_every_route_equals_the_librarys_layers(shape):
    torch.manual_seed(0)
    mlp = SiglipMLP(SiglipVisionConfig(hidden_size=8, intermediate_size=24)).requires_grad_(False)
    x = 10 * torch.randn(*shape, 8)
    expected = mlp(x)
    Tuning(mlp, [], Runtime(torch.device("cpu"), torch.float32))
    torch.testing.assert_close(mlp(x), expected)


def test_gelu_by_sigmoid_is_pytorchs_at_every_magnitude_and_leaves_its_input():
    sizes = torch.logspace(-30, 30, 3000)
    states = torch.stack([sizes, -sizes, torch.linspace(-8, 8, 3000)]).T  # Not contiguous
    before = states.clone()
    expected = torch.nn.functional.gelu(states.double(), approximate="tanh").float()
    torch.testing.assert_close(gelu_by_sigmoid(states), expected, rtol=1e-6, atol=1e-7)
    assert torch.equal(states, before)


@pytest.mark.parametrize("name", ["qwen2-vl", "clip", "coca"])
def test_a_model_has_the_protocols_that_the_plan_expects(load, name):
    model = load(name)
    kinds = {kind for kind in (Answers, Scores, WhiteBox, Matches) if isinstance(model, kind)}
    assert kinds == ({Answers, Scores, WhiteBox} if name == "qwen2-vl" else {Matches})
