"""The same arithmetic, faster, on a CPU."""

import ctypes
import platform
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.activations import GELUTanh

from countlens.models.local.runtime import Runtime

_NAME = "countlens_cpu"
# With AVX2 alone, repacking slows the large products down.
_NEEDS = {torch.bfloat16: "avx512_bf16", torch.float32: "avx512_f"}
_MOST_COPIED_BYTES = 4e9
_SCORES_IN_CACHE = 2**21
_FEW_ROWS = 16  # Up to here, as in decoding, oneDNN beats PyTorch's own product.
_ROWS_IN_CACHE = 1024
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4

_Product = Callable[[nn.Linear, Tensor, bool], Any]


class Tuning:
    """Linear layers take a faster route, with AVX-512 through a repacked copy of their weights. Some activate too.

    No later change to the model is hidden by that: a layer that a gradient reaches takes the plain route, one that is
    wrapped or listened to doesn't activate, and `refresh` notices weights that have changed.
    """

    def __init__(self, vision: Any, others: list[nn.Module], runtime: Runtime) -> None:
        self._on = True
        self._packed: dict[nn.Linear, tuple[Tensor, Tensor]] = {}
        self._activated: Tensor | None = None
        if runtime.device.type != "cpu":
            return
        _keep_freed_memory()
        config = getattr(vision, "config", None)
        if runtime.dtype == torch.bfloat16 and config and config._attn_implementation == "sdpa":
            AttentionInterface.register(_NAME, _attention)
            AttentionMaskInterface.register(_NAME, AttentionMaskInterface()["sdpa"])
            config._attn_implementation = _NAME
        if isinstance(embeddings := getattr(vision, "embeddings", None), nn.Module):
            # They come transposed, and the residual stream would stay so through every layer.
            embeddings.register_forward_hook(lambda _, __, x: x.contiguous() if isinstance(x, Tensor) else x)
        parts = nn.ModuleList([vision, *others])
        has = torch.cpu.get_capabilities() if torch.backends.mkldnn.is_available() else {}
        small = sum(weight.nbytes for weight in parts.parameters()) <= _MOST_COPIED_BYTES
        product: _Product
        if has.get(_NEEDS.get(runtime.dtype, "")) and small:
            product = self._with_packed_weights
            vision.register_forward_pre_hook(lambda *_: self.refresh())
        elif has.get("avx2") and runtime.dtype == torch.float32:
            product = _with_own_weights
        else:
            return
        for parent in list(parts.modules()):
            for child in parent.children():
                if type(child) is nn.Linear:
                    self._speed_up(child, parent, product)

    def refresh(self) -> None:
        """Runs before each batch of images. A write through `.data`, as when PEFT merges, leaves no other trace."""
        for linear in [linear for linear, (known, _) in self._packed.items() if not known.equal(_checksum(linear))]:
            del self._packed[linear]

    @contextmanager
    def off(self) -> Iterator[None]:
        self._on = False
        try:
            yield
        finally:
            self._on = True
            self.refresh()

    def _speed_up(self, linear: nn.Linear, parent: nn.Module, product: _Product) -> None:
        gelu: Any = getattr(parent, "activation_fn", None)
        fusable = isinstance(gelu, GELUTanh) and getattr(parent, "fc1", None) is linear

        def forward(input: Tensor) -> Any:
            trained = torch.is_grad_enabled() and any(one.requires_grad for one in (input, *linear.parameters()))
            if trained or not self._on:
                return nn.Linear.forward(linear, input)
            fuse = fusable and parent.fc1 is linear and parent.activation_fn is gelu
            fuse = fuse and not (linear._forward_hooks or gelu._forward_pre_hooks or gelu._forward_hooks)
            output = product(linear, input, fuse)
            self._activated = output if fuse else None
            return output

        linear.forward = forward  # type: ignore[method-assign]
        if fusable:
            gelu.forward = lambda input: input if input is self._activated else GELUTanh.forward(gelu, input)

    def _with_packed_weights(self, linear: nn.Linear, input: Tensor, gelu: bool) -> Any:
        """Put the weights in oneDNN's layout once, where PyTorch would do so in every call, or use a slower library."""
        if linear not in self._packed:
            packed = torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach(), 1024)
            self._packed[linear] = _checksum(linear), packed
        after: tuple[Any, ...] = ("gelu", [], "tanh") if gelu else ("none", [], "")
        return torch.ops.mkldnn._linear_pointwise(input.contiguous(), self._packed[linear][1], linear.bias, *after)


def _with_own_weights(linear: nn.Linear, input: Tensor, gelu: bool) -> Any:
    """A batch's widest activations don't fit in the cache, so each block is activated before the next is computed."""
    if not gelu:
        if not 1 < input.shape[:-1].numel() <= _FEW_ROWS:
            return nn.Linear.forward(linear, input)
        return torch.ops.mkldnn._linear_pointwise(input.contiguous(), linear.weight, linear.bias, "none", [], "")
    rows = input.reshape(-1, linear.in_features)
    output = rows.new_empty(len(rows), linear.out_features)
    bias = rows.new_zeros(()) if linear.bias is None else linear.bias
    for block, results in zip(rows.split(_ROWS_IN_CACHE), output.split(_ROWS_IN_CACHE), strict=True):
        torch.addmm(bias, block, linear.weight.T, out=results)
        torch.ops.aten.gelu_(results, approximate="tanh")
    return output.view(*input.shape[:-1], linear.out_features)


def _checksum(linear: nn.Linear) -> Tensor:
    """Of each row's bits, at the speed of memory."""
    bits = torch.int16 if linear.weight.itemsize == 2 else torch.int32
    return linear.weight.detach().view(bits).sum(1, dtype=bits)


def _keep_freed_memory() -> None:
    """glibc hands large blocks back to the kernel, and faulting them in again costs a fifth of the time."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**30)


def _attention(
    module: nn.Module, query: Tensor, key: Tensor, value: Tensor, attention_mask: Tensor | None, **options: Any
) -> tuple[Tensor, None]:
    """Plain attention over a few heads at a time: PyTorch's fused kernel leaves the bfloat16 units idle."""
    causal = options.get("is_causal") or getattr(module, "is_causal", True)
    if attention_mask is not None or causal or query.shape != key.shape:
        return AttentionInterface()["sdpa"](module, query, key, value, attention_mask, **options)  # type: ignore[no-any-return]
    batch, heads, tokens, size = query.shape
    scale = options.get("scaling") or size**-0.5
    step = max(_SCORES_IN_CACHE // tokens**2, 1)
    output = query.new_empty(batch, tokens, heads, size)
    for row in range(batch):
        for start in range(0, heads, step):
            q, k, v = (tensor[row, start : start + step].contiguous() for tensor in (query, key, value))
            output[row, :, start : start + step] = (((q * scale) @ k.mT).softmax(-1) @ v).transpose(0, 1)
    return output, None
