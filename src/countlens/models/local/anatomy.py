"""All that is known about architectures: where the parts of a generative model are, and how to listen in."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from countlens.core.errors import InputError
from countlens.models.local.hooks import Args, BlockOutput, Kwargs, output_states, replaced


class DecoderCall(NamedTuple):
    """What a model handed to its decoder, and what came back."""

    embeddings: Tensor | None  # [batch, tokens, width], with the image's features in their places
    positions: Tensor | None  # [..., batch, tokens]; some families have several axes
    states: Tensor  # [batch, tokens, width], after the final norm
    cache: Any


@dataclass(frozen=True)
class Anatomy:
    """The parts of a model in which a vision encoder feeds image tokens to a stack of decoder layers."""

    vision: nn.Module
    decoder: nn.Module
    layers: list[nn.Module]
    final_norm: nn.Module
    image_token: int
    softcap: float | None  # The bound towards which some families squash their logits

    @classmethod
    def of(cls, model: Any, name: str) -> "Anatomy":
        """Find the parts of a transformers model. `name` is its catalog entry's, for the error."""
        # Models with a Q-Former hold a whole language model, head included, where others hold its stack.
        decoder = model.get_decoder().get_decoder()
        norm = getattr(decoder, "norm", None) or getattr(decoder, "final_layer_norm", None)
        vision = model.get_encoder("image")
        image_token = getattr(model.config, "image_token_id", None)
        if norm is None or vision is model or image_token is None or not hasattr(decoder, "layers"):
            raise InputError(
                f"catalog.{name}: {type(model).__name__} is not a vision encoder that feeds image tokens to a "
                "stack of decoder layers with a final norm, so countlens can't look inside it."
            )
        softcap = getattr(model.config.get_text_config(), "final_logit_softcapping", None)
        return cls(vision, decoder, list(decoder.layers), norm, image_token, softcap)

    @property
    def vision_blocks(self) -> list[nn.Module]:
        return list(block_stack(self.vision))

    def connector(self, model: Any) -> list[Tensor]:
        """The matrices between the vision blocks and the decoder. A pooling head feeds nothing, and is left out."""
        known_parts = nn.ModuleList([*self.vision_blocks, self.decoder, model.get_output_embeddings()])
        elsewhere = set(known_parts.modules())
        between = []
        for name, module in model.named_modules():
            if module not in elsewhere and "embed" not in name and ".head." not in name:
                between.append(module)

        matrices: list[Tensor] = [module.weight for module in between if isinstance(module, nn.Linear)]
        if matrices:
            return matrices
        # Gemma 3 has no linear layer there, and multiplies by a bare matrix.
        for module in between:
            matrices += [weight for weight in module.parameters(recurse=False) if weight.ndim == 2]
        return matrices

    @contextmanager
    def pooling(self, selections: Tensor | None) -> Iterator[list[Tensor]]:
        """Sum each layer's output over `selections` [batch, k, tokens], on the device, during one pass.

        The list fills with [batch, k, width] sums: one for each layer, then one after the final norm.
        Without selections it stays empty.
        """
        sums: list[Tensor] = []
        if selections is None:
            yield sums
            return

        def pool(_module: nn.Module, _args: Args, output: BlockOutput) -> None:
            sums.append(masked_sum(output_states(output), selections).to(selections.device))

        with ExitStack() as hooks:
            for module in (*self.layers, self.final_norm):
                hooks.enter_context(module.register_forward_hook(pool))
            yield sums

    @contextmanager
    def decoder_calls(self) -> Iterator[list[DecoderCall]]:
        """The list fills with the calls that the model makes to its decoder."""
        calls: list[DecoderCall] = []

        def note(_module: nn.Module, _args: Args, kwargs: Kwargs, output: Any) -> None:
            embeddings = kwargs.get("inputs_embeds")
            positions = kwargs.get("position_ids")
            calls.append(DecoderCall(embeddings, positions, output.last_hidden_state, output.cache))

        with self.decoder.register_forward_hook(note, with_kwargs=True):
            yield calls

    @contextmanager
    def vision_memo(self) -> Iterator[Callable[[], None]]:
        """Record what the vision encoder returns. After each call of the yielded `rewind`, replay it.

        The encoder sees no text in any family, unlike the Q-Former that may follow it.
        """
        encode = self.vision.forward
        recorded: list[Any] = []
        to_replay: list[Any] = []

        def forward(*args: Any, **kwargs: Any) -> Any:
            if to_replay:
                output = to_replay.pop(0)
            else:
                output = encode(*args, **kwargs)
                recorded.append(output)
            # Callers overwrite fields of the output, such as `pooler_output`, so each gets a shallow copy.
            return type(output)(**output) if isinstance(output, dict) else output

        def rewind() -> None:
            to_replay.extend(recorded)

        with replaced(self.vision, forward):
            yield rewind

    @contextmanager
    def outer_vision_blocks_only(self) -> Iterator[None]:
        """Skip the vision blocks between the first and the last: each of them repeats the first one's output.

        An encoder that is no stack of blocks of one shape, such as a convolutional one, runs whole.
        """
        has_stack = any(isinstance(module, nn.ModuleList) for module in self.vision.modules())
        blocks = self.vision_blocks if has_stack else []
        shapes = {tuple(weight.shape for weight in block.parameters()) for block in blocks}
        if len(shapes) != 1:
            yield
            return
        outputs: list[BlockOutput] = []

        def keep(_module: nn.Module, _args: Args, output: BlockOutput) -> None:
            outputs[:] = [output]

        with ExitStack() as changes:
            changes.enter_context(blocks[0].register_forward_hook(keep))
            for block in blocks[1:-1]:
                changes.enter_context(replaced(block, lambda *_, **__: outputs[0]))
            yield


def block_stack(vision: nn.Module) -> nn.ModuleList:
    """A vision encoder's largest stack with attention in it. Qwen3-VL has a stack of projections too."""

    def rank(stack: nn.ModuleList) -> tuple[bool, int]:
        attends = bool(attention_parts(stack))
        n_parameters = sum(weight.numel() for weight in stack.parameters())
        return attends, n_parameters

    stacks = [module for module in vision.modules() if isinstance(module, nn.ModuleList)]
    return max(stacks, key=rank)


def cut_config(config: Any, depth: int) -> int | None:
    """Change a transformers config to a model with at most `depth` vision blocks, and no layers that read text.

    Return the number of vision blocks that it had. If the config doesn't say, it stays as it is.
    """
    vision = getattr(config, "vision_config", None)
    fields = [name for name in ("depth", "num_hidden_layers") if isinstance(getattr(vision, name, None), int)]
    if not fields:
        return None
    n_blocks: int = getattr(vision, fields[0])
    setattr(vision, fields[0], min(depth, n_blocks))
    for name in ("text_config", "qformer_config"):
        if part := getattr(config, name, None):
            part.num_hidden_layers = 0
    return n_blocks


def attention_parts(model: nn.Module) -> set[nn.Module]:
    """A model's attention modules and all modules inside them."""
    return {part for name, part in model.named_modules() if "attn" in name or "attention" in name}


def masked_sum(states: Tensor, selections: Tensor) -> Tensor:
    """Sum states [batch, tokens, width] over each of the selections [batch, k, tokens], in float32."""
    selections = selections.to(states.device)
    # Padding may hold NaN, which a weight of zero would not remove.
    selected = selections.any(1)[..., None]  # [batch, tokens, 1]
    cleaned = torch.where(selected, states, 0)
    return selections.float() @ cleaned.float()  # [batch, k, width]
