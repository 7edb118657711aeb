"""Prompts with given replies, as passes that can be trained through.

Where the questions about an image can share its tokens, they go into one sequence, in which each sees only the image
and itself.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import torch
from PIL import Image
from torch import Tensor, nn

from countlens.models.local.anatomy import Anatomy
from countlens.models.local.prompting import Inputs, Prompter, with_reply
from countlens.models.local.runtime import Runtime


@dataclass(frozen=True)
class Pass:
    inputs: Inputs
    turn: Tensor  # [tokens], the number of the question that a token belongs to; 0 where all share it
    reads: list[int]  # The tokens that a token of a reply follows, in order


def passes(
    prompter: Prompter, image: Image.Image | None, texts: Sequence[str], replies: Sequence[list[int]]
) -> list[Pass]:
    if image is None:
        alone = [prompter.prepare_text([text]).inputs[0] for text in texts]
        if prompter.can_share and all(inputs.keys() == {"input_ids", "attention_mask"} for inputs in alone):
            nothing = {key: value[:, :0] for key, value in alone[0].items()}
            return [_joined(prompter, nothing, [inputs["input_ids"][0].tolist() for inputs in alone], replies)]
    else:
        prompts = prompter.prepare([image], [[text] for text in texts])
        if prompts.endings:
            return [_joined(prompter, prompts.inputs[0], [ending for (ending,) in prompts.endings], replies)]
        alone = prompts.inputs
    return [_joined(prompter, inputs, [[]], [reply]) for inputs, reply in zip(alone, replies, strict=True)]


def _joined(prompter: Prompter, shared: Inputs, endings: list[list[int]], replies: Sequence[list[int]]) -> Pass:
    turn = [0] * shared["input_ids"].shape[1]
    tokens: list[int] = []
    reads: list[int] = []
    for number, (ending, reply) in enumerate(zip(endings, replies, strict=True), 1):
        tokens += ending + reply[:-1]
        turn += [number] * len(ending + reply[:-1])
        reads += range(len(turn) - len(reply), len(turn))
    return Pass(with_reply(shared, tokens, prompter.image_token), torch.tensor(turn), reads)


class Done(Exception):
    """Ends the model's call before its head computes logits for every token."""


def final_states(model: nn.Module, anatomy: Anatomy, runtime: Runtime, one: Pass) -> Tensor:
    """[reads, width], after the final norm."""
    states: list[Tensor] = []
    # A model may say its image token. Only the decoder may see that, or the token would be taken for part of the image.
    said = (one.inputs["input_ids"] == anatomy.image_token) & (one.turn > 0)
    inputs = one.inputs | {"input_ids": one.inputs["input_ids"].masked_fill(said, 0)}

    def restore(decoder: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        if not said.any():
            return None
        given, embed = kwargs["inputs_embeds"], decoder.get_input_embeddings()
        own = embed(torch.tensor([anatomy.image_token], device=runtime.device)).to(given)
        return args, kwargs | {"inputs_embeds": torch.where(said[..., None].to(given.device), own, given)}

    def keep_apart(_module: nn.Module, args: Any, kwargs: dict[str, Any]) -> Any:
        if one.turn.max() <= 1:
            return None
        turn, index = one.turn.to(runtime.device), torch.arange(len(one.turn), device=runtime.device)
        sees = (index[:, None] >= index) & ((turn[:, None] == turn) | (turn == 0))
        positions = index[None] if kwargs.get("position_ids") is None else kwargs["position_ids"]
        hidden_before = (index + 1 - sees.sum(1)).to(positions.device)
        if isinstance(own := kwargs.get("attention_mask"), Tensor) and own.ndim == 4:  # An image may attend both ways.
            sees |= (own[0, 0] if own.dtype == torch.bool else own[0, 0] == 0).to(sees.device) & (turn == 0)
        mask = torch.where(sees, 0, torch.finfo(runtime.dtype).min).to(runtime.dtype)
        return args, kwargs | {"attention_mask": mask[None, None], "position_ids": positions - hidden_before}

    def stop(_module: nn.Module, _args: Any, output: Any) -> None:
        states.append(output.last_hidden_state[0, one.reads])
        raise Done

    with (
        anatomy.decoder.register_forward_pre_hook(restore, with_kwargs=True),
        anatomy.decoder.register_forward_pre_hook(keep_apart, with_kwargs=True),
        anatomy.decoder.register_forward_hook(stop),
        suppress(Done),
    ):
        model(**{key: runtime.place(value) for key, value in inputs.items()}, use_cache=False)
    return states[0]
