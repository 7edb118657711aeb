"""All that is known about architectures: where the parts of a generative model are, and how to listen in."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from countlens.core.errors import InputError


@dataclass(frozen=True)
class Anatomy:
    vision: nn.Module
    decoder: nn.Module
    layers: list[nn.Module]
    final_norm: nn.Module
    image_token: int
    softcap: float | None

    @classmethod
    def of(cls, model: Any, name: str) -> "Anatomy":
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
        """The largest stack that attends; Qwen3-VL has a stack of projections too."""
        stacks = (module for module in self.vision.modules() if isinstance(module, nn.ModuleList))
        return list(max(stacks, key=lambda one: (bool(attention(one)), sum(w.numel() for w in one.parameters()))))

    def connector(self, model: Any) -> list[Tensor]:
        """The matrices between the vision blocks and the decoder; a pooling head feeds nothing."""
        others = set(nn.ModuleList([*self.vision_blocks, self.decoder, model.get_output_embeddings()]).modules())
        between = [
            module
            for name, module in model.named_modules()
            if module not in others and "embed" not in name and ".head." not in name
        ]
        # Gemma 3 has no linear layer there, and multiplies by a bare matrix.
        return [module.weight for module in between if isinstance(module, nn.Linear)] or [
            weight for module in between for weight in module.parameters(recurse=False) if weight.ndim == 2
        ]

    @contextmanager
    def pooling(self, selections: Tensor | None) -> Iterator[list[Tensor]]:
        """Sum each layer's output over `selections` [batch, k, tokens], on the device, during one pass.

        The list fills with [batch, k, width] sums: one for each layer, then one after the final norm.
        """
        sums: list[Tensor] = []
        if selections is None:
            yield sums
            return

        def pool(_module: nn.Module, _inputs: Any, output: Any) -> None:
            states = output[0] if isinstance(output, tuple) else output
            sums.append(masked_sum(states, selections).to(selections.device))

        with ExitStack() as hooks:
            for module in (*self.layers, self.final_norm):
                hooks.enter_context(module.register_forward_hook(pool))
            yield sums

    @contextmanager
    def decoder_call(self) -> Iterator[dict[str, Any]]:
        """Catch the keyword arguments with which the model calls its decoder, and the `output`."""
        call: dict[str, Any] = {}
        with self.decoder.register_forward_hook(
            lambda _module, _args, kwargs, output: call.update(kwargs, output=output), with_kwargs=True
        ):
            yield call

    @contextmanager
    def vision_memo(self) -> Iterator[Callable[[], None]]:
        """Record what the vision encoder returns. After each call of the yielded `rewind`, replay it.

        The encoder sees no text in any family, unlike the Q-Former that may follow it.
        """
        encode = self.vision.forward
        recorded: list[Any] = []
        pending: list[Any] = []

        def forward(*args: Any, **kwargs: Any) -> Any:
            if not pending:
                recorded.append(encode(*args, **kwargs))
                pending.append(recorded[-1])
            output = pending.pop(0)
            # Callers overwrite fields of the output, such as `pooler_output`.
            return type(output)(**output) if isinstance(output, dict) else output

        with replaced(self.vision, forward):
            yield lambda: pending.extend(recorded)


def attention(model: nn.Module) -> set[nn.Module]:
    """Its attention modules and their parts."""
    return {part for name, part in model.named_modules() if "attn" in name or "attention" in name}


@contextmanager
def replaced(module: nn.Module, forward: Callable[..., Any]) -> Iterator[None]:
    """The module's hooks still run."""
    own, module.forward = module.forward, forward
    try:
        yield
    finally:
        module.forward = own


def masked_sum(states: Tensor, selections: Tensor) -> Tensor:
    """[batch, tokens, width] summed in float32 over each of the selections [batch, k, tokens]."""
    selections = selections.to(states.device)
    # Padding may hold NaN, which a weight of zero would not remove.
    return selections.float() @ torch.where(selections.any(1)[..., None], states, 0).float()
