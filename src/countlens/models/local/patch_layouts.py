"""How each family's vision encoder takes one square tile, whole, and how its connector is reached.

A processor would crop, split or pad the tile as the catalog entry says, so only its normalisation is used.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from PIL.Image import Image
from torch import Tensor, nn

from countlens.models.local.hooks import Args, Kwargs, StopForward

_FREE_GRID = 32  # The patches along a tile, for an encoder that takes any size


@dataclass(frozen=True)
class Layout:
    """A tile as a vision encoder takes it."""

    grid: int  # The patches along a tile
    patch: int  # A patch's side in pixels
    inputs: Callable[[Sequence[Image]], Kwargs]  # From tiles to the encoder's arguments, with the pixels first

    @property
    def side(self) -> int:
        return self.grid * self.patch


@dataclass(frozen=True)
class _Normalisation:
    scale: float
    mean: Sequence[float] | float
    std: Sequence[float] | float

    @classmethod
    def of(cls, image_processor: Any) -> "_Normalisation":
        scale = image_processor.rescale_factor if image_processor.do_rescale else 1
        if not image_processor.do_normalize:
            return cls(scale, 0, 1)
        return cls(scale, image_processor.image_mean, image_processor.image_std)

    def __call__(self, tiles: Sequence[Image]) -> Tensor:
        """The pixels [tiles, 3, side, side]."""
        colors = torch.from_numpy(np.stack([np.asarray(tile) for tile in tiles]))  # [tiles, side, side, 3]
        pixels = (colors * self.scale - torch.tensor(self.mean)) / torch.tensor(self.std)
        return pixels.permute(0, 3, 1, 2).contiguous()


def transformers_layout(config: Any, image_processor: Any) -> Layout:
    """The layout for a transformers model with this config."""
    if "image_grid_thw" in image_processor.model_input_names:
        return _any_size_layout(image_processor)
    size, patch = _square(config.vision_config.image_size), _square(config.vision_config.patch_size)
    if config.vision_config.model_type == "pixtral":  # It takes any size up to that.
        size = min(size, _FREE_GRID * patch)
    normalise = _Normalisation.of(image_processor)
    if config.model_type == "molmo2":
        return _cut_up_layout(size, patch, normalise)
    return _fixed_size_layout(size, patch, normalise)


def open_clip_layout(vision: Any) -> Layout:
    """The layout for a vision tower of open_clip."""
    normalise = _Normalisation(1 / 255, vision.preprocess_cfg["mean"], vision.preprocess_cfg["std"])
    return _fixed_size_layout(_square(vision.image_size), _square(vision.patch_size), normalise)


def run_encoder(vision: nn.Module, inputs: Kwargs) -> Any:
    """Families differ in the name of the first argument."""
    (_, pixels), *others = inputs.items()
    return vision(pixels, **dict(others))


def _fixed_size_layout(size: int, patch: int, normalise: _Normalisation) -> Layout:
    """Patches of 14 pixels reach only 378 of 384. The tile is then that part, and the encoder never reads the rest."""
    unread = size % patch

    def inputs(tiles: Sequence[Image]) -> Kwargs:
        return {"pixel_values": nn.functional.pad(normalise(tiles), (0, unread, 0, unread))}

    return Layout(size // patch, patch, inputs)


def _cut_up_layout(size: int, patch: int, normalise: _Normalisation) -> Layout:
    """Molmo 2 takes each patch as a vector of pixels."""
    grid = size // patch

    def inputs(tiles: Sequence[Image]) -> Kwargs:
        pixels = normalise(tiles).view(len(tiles), 3, grid, patch, grid, patch)
        patches = pixels.permute(0, 2, 4, 3, 5, 1)  # [tiles, rows, columns, patch, patch, 3]
        return {"pixel_values": patches.reshape(len(tiles), grid**2, -1)}

    return Layout(grid, patch, inputs)


def _any_size_layout(image_processor: Any) -> Layout:
    """Qwen's encoders take any size of which the merged patches are a whole number. Their processor cuts it up."""
    patch, merge = image_processor.patch_size, image_processor.merge_size
    allowed = math.isqrt(image_processor.size["longest_edge"]) // patch  # That is the processor's `max_pixels`.
    n_merged = max(min(_FREE_GRID, allowed) // merge, 1)

    def inputs(tiles: Sequence[Image]) -> Kwargs:
        batch = image_processor(list(tiles), do_resize=False, return_tensors="pt")
        return {"pixel_values": batch["pixel_values"], "grid_thw": batch["image_grid_thw"]}

    return Layout(n_merged * merge, patch, inputs)


def _square(size: int | Sequence[int]) -> int:
    """Configs give a square as its side, or as its height and width."""
    if isinstance(size, int):
        return size
    height, width = size
    if height != width:
        raise ValueError(f"{height} x {width} pixels are no square")
    return height


Connect = Callable[[Any, Layout, Kwargs], Tensor]
"""Runs a model's encoder and connector on a layout's inputs, and gives the tokens [tiles, rows, columns, width]."""


def _through_pixel_shuffle(model: Any, layout: Layout, inputs: Kwargs) -> Tensor:
    states = run_encoder(model.get_encoder("image"), inputs).last_hidden_state
    return _as_grid(model.base_model.connector(states), layout)


def _through_merger(model: Any, layout: Layout, inputs: Kwargs) -> Tensor:
    """The encoder ends in its connector. Qwen3-VL feeds further features into its decoder, which are left out."""
    tokens = run_encoder(model.get_encoder("image"), inputs).pooler_output  # [tiles * tokens, width]
    return _as_grid(tokens.unflatten(0, (len(inputs["grid_thw"]), -1)), layout)


def _through_projector(model: Any, layout: Layout, inputs: Kwargs) -> Tensor:
    """The model chooses the blocks that its projector reads. It is stopped there, before it packs tiles together."""
    projected: list[Tensor] = []

    def stop(_module: nn.Module, _args: Args, tokens: Tensor) -> None:
        projected.append(tokens)
        raise StopForward

    with model.base_model.multi_modal_projector.register_forward_hook(stop), suppress(StopForward):
        model.base_model.get_image_features(**inputs)
    return _as_grid(projected[0], layout)


def _through_projector_with_sizes(model: Any, layout: Layout, inputs: Kwargs) -> Tensor:
    """These models ask for the images' sizes, which matter only after the projector."""
    sizes = [[layout.side, layout.side]] * len(inputs["pixel_values"])
    return _through_projector(model, layout, inputs | {"image_sizes": sizes})


def _through_pooling(model: Any, layout: Layout, inputs: Kwargs) -> Tensor:
    """Molmo 2 is told which patches make up each token: squares of 2 x 2, as its processor has them.

    Over an odd grid the last squares reach past the tile. Each token is then repeated at the places of its patches.
    """
    pixels = inputs["pixel_values"]
    n_tiles, grid = len(pixels), layout.grid
    overhang = grid % 2
    rows = (grid + overhang) // 2
    numbers = torch.arange(grid**2, device=pixels.device).view(grid, grid)
    numbers = nn.functional.pad(numbers, (0, overhang, 0, overhang), value=-1)
    squares = numbers.view(rows, 2, rows, 2).transpose(1, 2).reshape(rows**2, 4)
    features = model.base_model.get_image_features(
        pixel_values=pixels,
        image_token_pooling=squares.repeat(n_tiles, 1),
        image_grids=numbers.new_tensor([[rows, rows, 0, 0]] * n_tiles),
        image_num_crops=numbers.new_ones(n_tiles),
    )
    tokens = torch.stack(features.pooler_output).view(n_tiles, rows, rows, -1)
    if overhang:
        tokens = tokens.repeat_interleave(2, 1).repeat_interleave(2, 2)[:, :grid, :grid]
    return tokens


def _as_grid(tokens: Tensor, layout: Layout) -> Tensor:
    """Arrange a connector's tokens [tiles, tokens, width], which are in reading order."""
    if tokens.shape[1] == layout.grid**2 + 1:
        tokens = tokens[:, 1:]  # A LLaVA can be set to pass its encoder's class token on.
    rows = math.isqrt(tokens.shape[1])
    return tokens.reshape(len(tokens), rows, rows, tokens.shape[-1])


CONNECTORS: dict[str, Connect | None] = {
    "idefics3": _through_pixel_shuffle,
    "smolvlm": _through_pixel_shuffle,
    "llava": _through_projector,
    "gemma3": _through_projector,
    "internvl": _through_projector,
    "paligemma": _through_projector,
    "llava_next": _through_projector_with_sizes,
    "llava_onevision": _through_projector_with_sizes,
    "llava_onevision1_5": _through_merger,
    "qwen2_vl": _through_merger,
    "qwen2_5_vl": _through_merger,
    "qwen3_vl": _through_merger,
    "qwen3_vl_moe": _through_merger,
    "qwen3_5": _through_merger,
    "qwen3_5_moe": _through_merger,
    "molmo2": _through_pooling,
    "blip-2": None,  # A Q-Former's tokens have no places.
    "instructblip": None,
    "clip": None,
    "siglip": None,
}
"""The known families by `model_type`, each with the way to its connector if that gives a grid."""
