"""Each family's grid of patches on this machine's GPU is the one that the CPU gives."""

import os

import pytest
import torch

from countlens.models.load import build_model
from countlens.models.local.patches import PatchEncoder
from countlens.models.local.runtime import choose_runtime
from tests.models.test_patches import FAMILIES, everything, noise

pytestmark = pytest.mark.gpu

DEVICE = os.environ.get("COUNTLENS_TEST_DEVICE", "cuda")


@pytest.mark.parametrize("name", FAMILIES)
def test_a_familys_patches_are_those_of_the_cpu(load, name):
    on_cpu = load(name)
    reference = PatchEncoder.of(on_cpu)
    tiles, blocks = [noise(reference.side, seed) for seed in range(2)], everything(reference)
    expected = reference.encode(tiles, blocks)

    for dtype, tolerance in (("float32", 0.01), ("bfloat16", 0.1)):
        runtime = choose_runtime(DEVICE, dtype)
        shared = PatchEncoder.of(build_model(on_cpu.record, runtime))
        loaded = PatchEncoder.load(on_cpu.record, runtime, depth=1)
        grids = shared.encode(tiles, blocks) + loaded.encode(tiles, [1])
        for ours, theirs in zip(grids, [*expected, expected[0]], strict=True):
            assert (ours.device.type, ours.dtype) == (runtime.device.type, torch.float32)
            assert (ours.cpu() - theirs).norm() < tolerance * theirs.norm()
