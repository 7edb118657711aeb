"""The same arithmetic, faster, on a CPU."""

import ctypes
import platform
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.activations import GELUTanh

from countlens.models.local.runtime import Runtime

_NAME = "countlens_cpu"
_NEEDS = {torch.bfloat16: "avx512_bf16", torch.float32: "avx2"}
_MOST_COPIED_BYTES = 4e9
_SCORES_IN_CACHE = 2**21
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def tune_for_cpu(vision: Any, others: list[nn.Module], runtime: Runtime) -> None:
    """Call once the weights are final: the linear layers go on to use a copy of theirs."""
    if runtime.device.type != "cpu":
        return
    _keep_freed_memory()
    if runtime.dtype == torch.bfloat16 and hasattr(vision, "config") and vision.config._attn_implementation == "sdpa":
        AttentionInterface.register(_NAME, _attention)
        AttentionMaskInterface.register(_NAME, AttentionMaskInterface()["sdpa"])
        vision.config._attn_implementation = _NAME
    parts = nn.ModuleList([vision, *others])
    able = torch.backends.mkldnn.is_available() and torch.cpu.get_capabilities().get(_NEEDS.get(runtime.dtype, ""))
    if able and sum(weight.nbytes for weight in parts.parameters()) <= _MOST_COPIED_BYTES:
        for module in list(parts.modules()):
            fused = getattr(module, "fc1", None) if isinstance(getattr(module, "activation_fn", 0), GELUTanh) else None
            for child in list(module.children()):
                if type(child) is nn.Linear:
                    _prepack(child, gelu=child is fused)
                    if child is fused:
                        module.activation_fn = nn.Identity()


def _keep_freed_memory() -> None:
    """glibc hands large blocks back to the kernel, and faulting them in again costs a fifth of the time."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**30)


def _prepack(linear: nn.Linear, gelu: bool) -> None:
    """Put the weights in oneDNN's layout once, where PyTorch would do so in every call, or use a slower library."""
    packed = torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach(), 1024)
    after: tuple[Any, ...] = ("gelu", [], "tanh") if gelu else ("none", [], "")

    def forward(input: Tensor) -> Any:
        return torch.ops.mkldnn._linear_pointwise(input.contiguous(), packed, linear.bias, *after)

    linear.forward = forward  # type: ignore[method-assign]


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
