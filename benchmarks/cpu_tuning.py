"""What each part of the CPU tuning gains, on layers of SmolVLM-500M's sizes with random weights.

Times are those of the processor, with one thread, so other work on the machine disturbs them little. Only the last
row has several threads, since its gain comes from how they are used.
"""

import copy
import math
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from statistics import median

import torch
from torch import Tensor, nn
from transformers import AttentionInterface, SiglipVisionConfig
from transformers.models.siglip.modeling_siglip import SiglipEncoderLayer

from benchmarks.timing import Result, timed
from countlens.models.local import cpu
from countlens.models.local.runtime import Runtime, choose_runtime

_PATCHES = 1024
_VISION = SiglipVisionConfig(
    hidden_size=768, intermediate_size=3072, num_attention_heads=12, attn_implementation="sdpa"
)
# The inputs and outputs of a decoder layer's seven matrices.
_DECODER_LAYER = [(960, 960), (960, 320), (960, 320), (960, 960), (960, 2560), (960, 2560), (2560, 960)]
_DECODER_LAYERS = 4  # Enough that the weights don't stay in the cache, as in the whole model

Work = Callable[[], Tensor]


def cpu_tuning(n_images: int = 4, repeats: int = 5) -> Iterator[Result]:
    """One result for each part that this CPU uses."""
    # In a new process, since glibc's settings can't be taken back.
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        yield from process.submit(_measure, n_images, repeats).result()


@torch.inference_mode()
def _measure(n_images: int, repeats: int) -> list[Result]:
    torch.set_num_threads(1)
    torch.manual_seed(0)
    runtime = choose_runtime("cpu")
    block = SiglipEncoderLayer(_VISION).to(runtime.dtype).eval()
    states = torch.randn(n_images, _PATCHES, _VISION.hidden_size, dtype=runtime.dtype)

    results = [_kept_memory(block, states, repeats), _contiguous_embeddings(block, states, repeats)]
    if runtime.dtype == torch.bfloat16:
        results.append(_attention(block, states, repeats))
    results.append(_vision_mlp(block.mlp, states, runtime, repeats))
    results += _decoding(n_images, runtime, 5 * repeats)
    return results


def _kept_memory(block: nn.Module, states: Tensor, repeats: int) -> Result:
    """The two sides can't take turns here, so the plain one goes first."""

    def work() -> Tensor:
        return block(states, None)

    expected = work()
    plain_s = median(_processor_time(work) for _ in range(repeats))
    cpu.keep_freed_memory()
    gap = _relative_gap(work(), expected)
    tuned_s = median(_processor_time(work) for _ in range(repeats))
    return _result("memory", plain_s, tuned_s, gap, f"a vision block on {len(states)} images")


def _contiguous_embeddings(block: nn.Module, states: Tensor, repeats: int) -> Result:
    transposed = states.mT.contiguous().mT  # As a convolution over the patches leaves them
    note = f"a vision block on {len(states)} images"
    return _compare("contiguous", lambda: block(transposed, None), lambda: block(states, None), repeats, note)


def _attention(block: SiglipEncoderLayer, states: Tensor, repeats: int) -> Result:
    heads = states.unflatten(-1, (_VISION.num_attention_heads, -1)).transpose(1, 2)  # [images, heads, patches, size]
    arguments = (block.self_attn, heads, heads, heads, None)
    fused = AttentionInterface()["sdpa"]
    note = f"a vision block's attention on {len(states)} images"
    return _compare(
        "attention", lambda: fused(*arguments)[0], lambda: cpu.attention_by_heads(*arguments)[0], repeats, note
    )


def _vision_mlp(mlp: nn.Module, states: Tensor, runtime: Runtime, repeats: int) -> Result:
    untuned = copy.deepcopy(mlp)
    cpu.Tuning(nn.Identity(), [mlp], runtime)
    part = "packing" if cpu.packing_pays(runtime.dtype) else "gelu"
    note = f"a vision block's MLP on {len(states)} images"
    return _compare(part, lambda: untuned(states), lambda: mlp(states), repeats, note)


def _decoding(n_rows: int, runtime: Runtime, repeats: int) -> list[Result]:
    """One step of decoding, with one thread and with two."""
    sizes = _DECODER_LAYER * _DECODER_LAYERS
    untuned = nn.ModuleList(nn.Linear(n_in, n_out, bias=False, dtype=runtime.dtype) for n_in, n_out in sizes)
    tuned = copy.deepcopy(untuned)
    cpu.Tuning(nn.Identity(), [tuned], runtime)
    inputs = [torch.randn(n_rows, 1, n_in, dtype=runtime.dtype) for n_in, _ in sizes]
    plain_products = [partial(layer, states) for layer, states in zip(untuned, inputs, strict=True)]
    tuned_products = [partial(layer, states) for layer, states in zip(tuned, inputs, strict=True)]

    note = f"the matrices of {_DECODER_LAYERS} decoder layers on {n_rows} rows, {_route(runtime)}"
    one_thread = _compare(
        "decoding", partial(_run_all, plain_products), partial(_run_all, tuned_products), repeats, note
    )
    torch.set_num_threads(2)
    plain_s = _shortest_time(plain_products, repeats)
    tuned_s = _shortest_time(tuned_products, repeats)
    return [one_thread, _result("decoding-two-threads", plain_s, tuned_s, one_thread.agreement, note)]


def _route(runtime: Runtime) -> str:
    return "with packed weights" if cpu.packing_pays(runtime.dtype) else "without packing"


def _run_all(products: list[Work]) -> Tensor:
    return torch.cat([product() for product in products], -1)


def _shortest_time(products: list[Work], repeats: int) -> float:
    """The sum of each product's shortest time on the clock. A product is brief enough to run undisturbed at times."""
    shortest = [math.inf] * len(products)
    for _ in range(repeats):
        for index, product in enumerate(products):
            _, seconds = timed(product)
            shortest[index] = min(shortest[index], seconds)
    return sum(shortest)


def _compare(part: str, plain: Work, tuned: Work, repeats: int, note: str) -> Result:
    """The two sides take turns, so that a change in the machine's speed meets both."""
    gap = _relative_gap(tuned(), plain())  # This also warms both up.
    plain_s, tuned_s = [], []
    for _ in range(repeats):
        plain_s.append(_processor_time(plain))
        tuned_s.append(_processor_time(tuned))
    return _result(part, median(plain_s), median(tuned_s), gap, note)


def _result(part: str, plain_s: float, tuned_s: float, gap: float, note: str) -> Result:
    return Result(f"cpu-tuning-{part}", plain_s, tuned_s, gap, f"{note}; relative gap in the output")


def _processor_time(work: Work) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def _relative_gap(ours: Tensor, theirs: Tensor) -> float:
    return float((ours.float() - theirs.float()).norm() / theirs.float().norm())
