"""The same arithmetic, faster, on a CPU. The benchmark case `cpu-tuning` measures what each part gains."""

import ctypes
import math
import platform
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.activations import GELUTanh

from countlens.models.local import internals
from countlens.models.local.runtime import Runtime

_ATTENTION_NAME = "countlens_cpu"
# The instructions with which packed weights pay. With AVX2 alone, packing slows the large products down.
_PACKING_NEEDS = {torch.bfloat16: "avx512_bf16", torch.float32: "avx512_f"}
_MOST_PACKED_BYTES = 4e9
_SCORES_IN_CACHE = 2**21
_ROWS_IN_CACHE = 128
_FEW_ROWS = 32  # Up to here, as in decoding, oneDNN makes better use of several threads than PyTorch's default.
# The numbers of two options of glibc's mallopt.
_M_TRIM_THRESHOLD = -1
_M_MMAP_MAX = -4


class _Packed(NamedTuple):
    weight: Tensor
    checksum: Tensor  # Of the layer's own weight when it was packed


class Tuning:
    """Gives a model's linear layers a faster route. With packed weights, some also apply the GELU that follows them.

    No later change to the model is hidden by that. A layer that a gradient reaches takes the plain route, one that is
    wrapped or has a hook leaves its activation alone, and `refresh` notices weights that have changed.
    """

    def __init__(self, vision: nn.Module, others: list[nn.Module], runtime: Runtime) -> None:
        self._on = True
        self._packed: dict[nn.Linear, _Packed] = {}
        self._activated: Tensor | None = None  # The last layer's output, if that has been through its activation
        if runtime.device.type != "cpu":
            return

        keep_freed_memory()
        if runtime.dtype == torch.bfloat16:
            _use_attention_by_heads(vision)
        embeddings = getattr(vision, "embeddings", None)
        if isinstance(embeddings, nn.Module):
            embeddings.register_forward_hook(_make_contiguous)

        parts = nn.ModuleList([vision, *others])
        weight_bytes = sum(weight.nbytes for weight in parts.parameters())
        if packing_pays(runtime.dtype) and weight_bytes <= _MOST_PACKED_BYTES:
            vision.register_forward_pre_hook(lambda *_: self.refresh())
            for parent, linear in _linear_layers(parts):
                self._use_packed_weights(linear, parent)
        elif runtime.dtype == torch.float32 and _has_instructions("avx2"):
            for _, linear in _linear_layers(parts):
                linear.forward = partial(self._with_own_weights, linear)  # type: ignore[method-assign]
            for module in parts.modules():
                if type(module) is GELUTanh:
                    module.forward = partial(self._gelu, module)

    def refresh(self) -> None:
        """Drop the packed copies of weights that have changed. This runs before each batch of images.

        It takes a checksum, because a write through `.data`, as when PEFT merges, leaves no other trace.
        """
        for linear, packed in list(self._packed.items()):
            if not packed.checksum.equal(_checksum(linear)):
                del self._packed[linear]

    @contextmanager
    def off(self) -> Iterator[None]:
        """Within the block, all linear layers and activations take PyTorch's own route."""
        self._on = False
        try:
            yield
        finally:
            self._on = True
            self.refresh()

    def _with_own_weights(self, linear: nn.Linear, input: Tensor) -> Tensor:
        """The route in float32 that needs no copy of the weights."""
        n_rows = input.shape[:-1].numel()
        if self._on and 1 < n_rows <= _FEW_ROWS and not _is_trained(linear, input):
            return internals.onednn_linear(input, linear.weight, linear.bias, gelu=False)
        return nn.Linear.forward(linear, input)

    def _gelu(self, gelu: nn.Module, input: Tensor) -> Tensor:
        if self._on and input.dtype == torch.float32 and not _is_trained(gelu, input):
            return gelu_by_sigmoid(input)
        output: Tensor = GELUTanh.forward(gelu, input)
        return output

    def _use_packed_weights(self, linear: nn.Linear, parent: nn.Module) -> None:
        gelu: Any = getattr(parent, "activation_fn", None)
        feeds_gelu = isinstance(gelu, GELUTanh) and getattr(parent, "fc1", None) is linear

        def linear_forward(input: Tensor) -> Tensor:
            if _is_trained(linear, input) or not self._on:
                return nn.Linear.forward(linear, input)
            activate = feeds_gelu and _nothing_between(parent, linear, gelu)
            output = self._with_packed_weights(linear, input, activate)
            self._activated = output if activate else None
            return output

        def gelu_forward(input: Tensor) -> Tensor:
            if input is self._activated:
                return input
            output: Tensor = GELUTanh.forward(gelu, input)
            return output

        linear.forward = linear_forward  # type: ignore[method-assign]
        if feeds_gelu:
            gelu.forward = gelu_forward

    def _with_packed_weights(self, linear: nn.Linear, states: Tensor, gelu: bool) -> Tensor:
        """Put the weights in oneDNN's layout once, where PyTorch would do so in every call, or use a slower library."""
        if linear not in self._packed:
            self._packed[linear] = _Packed(internals.pack_weight(linear.weight), _checksum(linear))
        return internals.onednn_linear(states, self._packed[linear].weight, linear.bias, gelu)


def packing_pays(dtype: torch.dtype) -> bool:
    return dtype in _PACKING_NEEDS and _has_instructions(_PACKING_NEEDS[dtype])


def gelu_by_sigmoid(states: Tensor) -> Tensor:
    """GELU's tanh form, x (1 + tanh u) / 2, as x sigmoid(2 u). PyTorch's tanh takes twice as long as these four steps.

    Here u is sqrt(2 / pi) (x + 0.044715 x^3). The rows go block by block, which keeps them in the cache between steps.
    """
    slope = 2 * math.sqrt(2 / math.pi)
    rows = states.reshape(-1, states.shape[-1])
    output = rows.new_empty(rows.shape)
    for x, result in zip(rows.split(_ROWS_IN_CACHE), output.split(_ROWS_IN_CACHE), strict=True):
        torch.addcmul(x.new_tensor(slope), x, x, value=0.044715 * slope, out=result)  # 2 u / x
        result.mul_(x).sigmoid_().mul_(x)
    return output.view(states.shape)


def keep_freed_memory() -> None:
    """Stop glibc from handing large blocks back to the kernel, which would have to fault them in again."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**30)


def attention_by_heads(
    module: nn.Module, query: Tensor, key: Tensor, value: Tensor, attention_mask: Tensor | None, **options: Any
) -> tuple[Tensor, None]:
    """Plain attention over a few heads at a time: PyTorch's fused kernel leaves the bfloat16 units idle."""
    causal = options.get("is_causal") or getattr(module, "is_causal", True)
    if attention_mask is not None or causal or query.shape != key.shape:
        fused: Callable[..., tuple[Tensor, None]] = AttentionInterface()["sdpa"]
        return fused(module, query, key, value, attention_mask, **options)

    batch, n_heads, n_tokens, head_size = query.shape
    scale = options.get("scaling") or head_size**-0.5
    heads_at_once = max(_SCORES_IN_CACHE // n_tokens**2, 1)
    output = query.new_empty(batch, n_tokens, n_heads, head_size)
    for row in range(batch):
        for first in range(0, n_heads, heads_at_once):
            heads = slice(first, first + heads_at_once)
            queries = query[row, heads].contiguous()  # [heads, tokens, head size]
            keys = key[row, heads].contiguous()
            values = value[row, heads].contiguous()
            weights = ((queries * scale) @ keys.mT).softmax(-1)  # [heads, tokens, tokens]
            output[row, :, heads] = (weights @ values).transpose(0, 1)
    return output, None


def _has_instructions(name: str) -> bool:
    return bool(torch.backends.mkldnn.is_available() and torch.cpu.get_capabilities().get(name))


def _use_attention_by_heads(vision: nn.Module) -> None:
    if config := getattr(vision, "config", None):
        AttentionInterface.register(_ATTENTION_NAME, attention_by_heads)
        AttentionMaskInterface.register(_ATTENTION_NAME, AttentionMaskInterface()["sdpa"])
        internals.swap_attention(config, "sdpa", _ATTENTION_NAME)


def _make_contiguous(_module: nn.Module, _args: object, output: object) -> object:
    """Patch embeddings come transposed, and the residual stream would stay so through every layer."""
    return output.contiguous() if isinstance(output, Tensor) else output


def _linear_layers(model: nn.Module) -> Iterator[tuple[nn.Module, nn.Linear]]:
    """Each plain linear layer, after the module that holds it."""
    for parent in model.modules():
        for child in parent.children():
            if type(child) is nn.Linear:
                yield parent, child


def _is_trained(layer: nn.Module, states: Tensor) -> bool:
    if not torch.is_grad_enabled():
        return False
    return states.requires_grad or any(weight.requires_grad for weight in layer.parameters())


def _nothing_between(mlp: nn.Module, linear: nn.Linear, gelu: nn.Module) -> bool:
    """Whether the layer's output still goes straight to the activation, and no hook looks at either."""
    if mlp.fc1 is not linear or mlp.activation_fn is not gelu:
        return False
    hooked = internals.has_output_hook(linear) or internals.has_input_hook(gelu) or internals.has_output_hook(gelu)
    return not hooked


def _checksum(linear: nn.Linear) -> Tensor:
    """Sum the bits of each row of weights, which runs at the speed of memory."""
    bits = torch.int16 if linear.weight.itemsize == 2 else torch.int32
    return linear.weight.detach().view(bits).sum(1, dtype=bits)
