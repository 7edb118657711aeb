"""Tools for listening to a module's calls, and for stepping into them."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import torch
from torch import Tensor, nn

Args = tuple[Any, ...]
Kwargs = dict[str, Any]

BlockOutput = Tensor | tuple[Any, ...]
"""A transformer block returns its states, or a tuple that starts with them."""


class StopForward(Exception):
    """Raised by a hook that has what it listened for, so that the rest of the model doesn't run."""


def output_states(output: BlockOutput) -> Tensor:
    states: Tensor = output if isinstance(output, Tensor) else output[0]
    return states


def input_states(args: Args, kwargs: Kwargs) -> Tensor:
    """The states with which a transformer block is called, by position or by name."""
    states: Tensor = args[0] if args else kwargs["hidden_states"]
    return states


@contextmanager
def replaced(module: nn.Module, forward: Callable[..., Any]) -> Iterator[None]:
    """Within the block, the module computes with another `forward`. Its hooks still run."""
    own_forward = module.forward
    module.forward = forward
    try:
        yield
    finally:
        module.forward = own_forward


def run_without_head(model: nn.Module, decoder: nn.Module, inputs: Mapping[str, Any]) -> Tensor:
    """Run a model to the end of its decoder, and return the states [batch, tokens, width] after the final norm."""
    caught: list[Tensor] = []

    def stop(_module: nn.Module, _args: Args, output: Any) -> None:
        caught.append(output.last_hidden_state)
        raise StopForward

    with decoder.register_forward_hook(stop), suppress(StopForward):
        model(**inputs, use_cache=False)
    return caught[0]


def visible(mask: Tensor) -> Tensor:
    """Read an attention mask of either kind, boolean or additive, as True where a token may attend."""
    return mask if mask.dtype == torch.bool else mask == 0


def additive_mask(sees: Tensor, dtype: torch.dtype) -> Tensor:
    """Turn booleans [queries, keys] into the mask [1, 1, queries, keys] that is added to attention scores."""
    return torch.where(sees, 0, torch.finfo(dtype).min).to(dtype)[None, None]
