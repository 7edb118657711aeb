"""Blocks below the first adapted one give the same output in every epoch, so they run once for each example."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from countlens.core.files import atomic
from countlens.models.local.anatomy import replaced


@dataclass(frozen=True)
class Shortcut:
    blocks: Sequence[nn.Module]
    needed: list[int]  # The blocks whose output something other than the next block reads

    @classmethod
    def through(cls, blocks: Sequence[nn.Module], run: Callable[[], Tensor]) -> "Shortcut":
        """Gradients show what is needed: many families read the last block but one, and some read several."""
        if not blocks:
            return cls([], [])
        outputs: dict[int, Any] = {}

        def cut(index: int, forward: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
            output = outputs[index] = forward(*args, **kwargs)
            if isinstance(output, Tensor):
                outputs[index] = output.detach().requires_grad_()
                return outputs[index].clone()
            return output

        with ExitStack() as stack:
            for index, block in enumerate(blocks):
                stack.enter_context(replaced(block, partial(cut, index, block.forward)))
            states = run()
        if not all(isinstance(output, Tensor) for output in outputs.values()):
            return cls([], [])
        gradients = torch.autograd.grad(states.float().abs().sum(), list(outputs.values()), allow_unused=True)
        return cls(blocks, [index for index, gradient in zip(outputs, gradients, strict=True) if gradient is not None])

    @contextmanager
    def taken(self, file: Path) -> Iterator[None]:
        """For one pass. The blocks are skipped if `file` has their outputs, which it has afterwards."""
        stored = load_file(file) if file.is_file() else {}
        made = {}

        def skip(index: int, hidden_states: Tensor, *_: Any, **__: Any) -> Tensor:
            return stored.get(str(index), hidden_states).to(hidden_states.device)

        def keep(index: int, _module: nn.Module, _args: Any, output: Tensor) -> None:
            made[str(index)] = output.detach().to("cpu", copy=True).contiguous()

        with ExitStack() as stack:
            for index, block in enumerate(self.blocks):
                if stored:
                    stack.enter_context(replaced(block, partial(skip, index)))
                elif index in self.needed:
                    stack.enter_context(block.register_forward_hook(partial(keep, index)))
            yield
        if made:
            with atomic(file) as scratch:
                save_file(made, scratch)
