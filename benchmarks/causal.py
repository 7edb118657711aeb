"""Patching, against a full forward pass for each patch."""

from collections.abc import Iterator
from contextlib import ExitStack
from typing import NamedTuple

import torch
from PIL import Image
from torch import Tensor, nn
from transformers import BatchFeature

from benchmarks.plain import PlainModel
from benchmarks.subjects import default_questions, load_white_box, scene_set
from benchmarks.timing import Result, timed
from countlens.analyses.causal.interventions import decoder_sites, depths
from countlens.analyses.causal.pairs import Canvas, Pair
from countlens.datasets.file import Sample
from countlens.datasets.scenes.settings import design
from countlens.inference.specs import CLOSED
from countlens.models.local.patching import Patch, Patcher
from countlens.models.specs import ModelSource

SITES = ("image", "question", "answer")
_DIRECTIONS = ((0, 1), (1, 0))  # The scene that receives states, and the one that gives them


class TwoScenes(NamedTuple):
    images: list[Image.Image]
    counts: list[int]
    question: str


def chain_ends() -> TwoScenes:
    """The first and the last scene of a chain.

    An effect is divided by the gap between the scenes' logit differences. Between neighbours that gap can be so small
    that the comparison would measure rounding.
    """
    scenes = scene_set("baseline")
    _, chain = next(iter(design(scenes).groupby(["group", "label"])))
    rows = chain.sort_values("count").to_dict("records")
    pair = Pair(Sample.from_columns(rows[0]), Sample.from_columns(rows[-1]))
    canvas = Canvas(grid=scenes.grid, image_size=scenes.image_size)
    questions = default_questions(CLOSED)
    return TwoScenes(
        images=[pair.image(scene, 1, canvas) for scene in pair],
        counts=[scene.count for scene in pair],
        question=questions.text(pair.fewer, questions.ways[0]),
    )


def causal(source: ModelSource, n_depths: int = 3) -> Iterator[Result]:
    """One pair in both directions, at the three sites of the decoder, in float32."""
    model = load_white_box(source, "float32")
    scenes = chain_ends()
    layers = depths(len(model.anatomy.layers), n_depths)
    plain = PlainModel(model)
    patcher = Patcher(model)

    patcher.trace(scenes.images[0], scenes.question)  # Packs the weights, which a study does once.
    ours, ours_s = timed(lambda: _our_logits(patcher, scenes, layers))
    theirs, plain_s = timed(lambda: _plain_logits(plain, scenes, layers))
    gaps = _effects(ours, scenes.counts) - _effects(theirs, scenes.counts)
    note = f"{gaps.numel()} patches; largest gap in an effect"
    yield Result("causal", plain_s, ours_s, float(gaps.abs().max()), note)


def _effects(logits: Tensor, counts: list[int]) -> Tensor:
    """From logits [directions, 1 + patches, digits], in which the unpatched run comes first."""
    fewer, more = counts
    logit_difference = logits[..., more] - logits[..., fewer]
    receiver = logit_difference[:, :1]
    donor = receiver.flip(0)
    return (logit_difference[:, 1:] - receiver) / (donor - receiver)


def _our_logits(patcher: Patcher, scenes: TwoScenes, layers: list[int]) -> Tensor:
    traces = [patcher.trace(image, scenes.question) for image in scenes.images]
    by_direction = []
    for receiver, donor in (traces, traces[::-1]):
        sites = decoder_sites(receiver)
        patches = []
        for site in SITES:
            patches += [Patch(layer, sites[site], donor.states[layer]) for layer in layers]
        final_states = torch.cat([receiver.final[None], patcher.in_decoder(receiver, patches)])
        by_direction.append(patcher.digits(final_states))
    return torch.stack(by_direction)


@torch.inference_mode()
def _plain_logits(plain: PlainModel, scenes: TwoScenes, layers: list[int]) -> Tensor:
    """With transformers and hooks alone. A space follows the prompt, as in SmolVLM's replies."""
    decoder = plain.model.get_decoder()
    blocks = [*decoder.layers, decoder.norm]
    inputs = [plain.inputs([image], [scenes.question], [" "]) for image in scenes.images]
    image = inputs[0]["input_ids"][0] == plain.model.config.image_token_id  # [tokens]
    answer = torch.arange(len(image), device=image.device) == len(image) - 1
    question = ~image & ~answer
    unpatched = [_record(plain, one, blocks) for one in inputs]

    by_direction = []
    for receiver, donor in _DIRECTIONS:
        own_logits, own_states = unpatched[receiver]
        _, donor_states = unpatched[donor]
        logits = [own_logits]
        for tokens in (image, question, answer):
            for layer in layers:
                mixed = torch.where(tokens[:, None], donor_states[layer], own_states[layer])
                logits.append(_with_input(plain, inputs[receiver], blocks[layer], mixed))
        by_direction.append(torch.stack(logits))
    return torch.stack(by_direction)


def _record(plain: PlainModel, inputs: BatchFeature, blocks: list[nn.Module]) -> tuple[Tensor, list[Tensor]]:
    """The digits' logits, and the states [1, tokens, width] that enter each block."""
    states = []
    with ExitStack() as hooks:
        for block in blocks:
            hooks.enter_context(block.register_forward_pre_hook(lambda _, args: states.append(args[0].clone())))
        return _digit_logits(plain, inputs), states


def _with_input(plain: PlainModel, inputs: BatchFeature, block: nn.Module, states: Tensor) -> Tensor:
    """The digits' logits if a block gets `states` in place of its own input."""
    with block.register_forward_pre_hook(lambda *_: states):
        return _digit_logits(plain, inputs)


def _digit_logits(plain: PlainModel, inputs: BatchFeature) -> Tensor:
    digits = plain.processor.tokenizer.convert_tokens_to_ids(list("0123456789"))
    return plain.model(**inputs, logits_to_keep=1).logits[0, -1, digits].cpu()
