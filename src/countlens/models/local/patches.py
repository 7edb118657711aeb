"""A vision encoder's states as a grid of patches, after any of its blocks.

Encoders put class tokens among their patches, and sort them into merged groups or windows. None of that is assumed:
a few black and white tiles show which token stands for which patch.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from countlens.core.errors import InputError
from countlens.models.families import why_no_patch_grid
from countlens.models.local.anatomy import block_stack
from countlens.models.local.cpu import Tuning
from countlens.models.local.dual import DualEncoder, OpenClipEncoder
from countlens.models.local.generative import WhiteBox
from countlens.models.local.hooks import Args, BlockOutput, Kwargs, StopForward, input_states, output_states
from countlens.models.local.patch_layouts import (
    CONNECTORS,
    Layout,
    open_clip_layout,
    run_encoder,
    transformers_layout,
)
from countlens.models.local.pretrained import load_first_blocks, load_processor
from countlens.models.local.runtime import Runtime, fitting, is_out_of_memory
from countlens.models.record import ModelRecord

CONNECTOR = -1
"""In place of a block's number: what the connector hands to the decoder."""


class PatchEncoder:
    """Encodes square tiles, each once and whole. Make one with `of` or `load`.

    A tile has `side` pixels and `grid` patches along each edge. `n_blocks` is the depth of the whole encoder, however
    much of it was loaded. `has_connector` says whether `encode` takes CONNECTOR.
    """

    def __init__(self, vision: nn.Module, layout: Layout, runtime: Runtime) -> None:
        self.runtime = runtime
        self.side = layout.side
        self.grid = layout.grid
        self._vision = vision
        self._layout = layout
        self._blocks = block_stack(vision)
        self.n_blocks = len(self._blocks)
        self._connect: Callable[[Kwargs], Tensor] | None = None
        self._tokens = self._find_patch_tokens()  # [grid, grid]

    @classmethod
    def of(cls, model: WhiteBox | DualEncoder) -> "PatchEncoder":
        """Share the weights of a loaded model, which stays as it is."""
        _require_grid(model.record)
        with _understanding(model.record):
            if isinstance(model, OpenClipEncoder):
                return cls(model.vision, open_clip_layout(model.vision), model.runtime)
        processor = model.prompter.processor if isinstance(model, WhiteBox) else load_processor(model.record)
        with _understanding(model.record):
            return cls._of_transformers(model.model, processor, model.runtime)

    @classmethod
    def load(cls, record: ModelRecord, runtime: Runtime, depth: int) -> "PatchEncoder":
        """Load the encoder's first `depth` blocks. The connector comes with the last block."""
        if depth < 1:
            raise ValueError(f"The depth is a number of blocks, and can't be {depth}.")
        _require_grid(record)
        with fitting(record, runtime):
            if record.library == "open_clip":  # It has no way to read a part of a checkpoint.
                encoder = cls.of(OpenClipEncoder(record, runtime))
            else:
                model, n_blocks = load_first_blocks(record, runtime, depth)
                processor = load_processor(record)
                Tuning(model.get_encoder("image"), [], runtime)
                with _understanding(record):
                    encoder = cls._of_transformers(model, processor, runtime)
                encoder.n_blocks = n_blocks or encoder.n_blocks
        record.require_unchanged()
        if depth < encoder.n_blocks:
            del encoder._blocks[depth:]
            encoder._connect = None  # This also lets go of the rest of the model.
        return encoder

    @classmethod
    def _of_transformers(cls, model: Any, processor: Any, runtime: Runtime) -> "PatchEncoder":
        layout = transformers_layout(model.config, processor.image_processor)
        encoder = cls(model.get_encoder("image"), layout, runtime)
        family = model.config.model_type
        if family not in CONNECTORS:
            encoder._require_tokens_stay()
        elif connect := CONNECTORS[family]:
            encoder._connect = partial(connect, model, layout)
        return encoder

    @property
    def has_connector(self) -> bool:
        return self._connect is not None

    def encode(self, tiles: Sequence[Image.Image], blocks: Sequence[int]) -> list[Tensor]:
        """For each of `blocks`, which count from 1, its output [tiles, rows, columns, width] in float32.

        The tiles are RGB and `side` pixels square, and go through the encoder as one batch. Each grid covers its whole
        tile: a block's has `grid` rows, and the connector's may have fewer. The pass ends at the last block wanted.
        """
        self._require_valid(tiles, blocks)
        grids: dict[int, Tensor] = {}

        def keep(number: int, _block: nn.Module, _args: Args, output: BlockOutput) -> None:
            states = _by_tile(output_states(output), len(tiles))
            grids[number] = states[:, self._tokens.to(states.device)]
            if grids.keys() == set(blocks):
                raise StopForward

        with _plain_tensors(), ExitStack() as hooks:
            for number in set(blocks) - {CONNECTOR}:
                hooks.enter_context(self._blocks[number - 1].register_forward_hook(partial(keep, number)))
            if self._connect and CONNECTOR in blocks:
                grids[CONNECTOR] = self._connect(self._inputs(tiles))
            else:
                self._run(tiles)
            return [grids[number].to(self.runtime.device, torch.float32) for number in blocks]

    def _require_valid(self, tiles: Sequence[Image.Image], blocks: Sequence[int]) -> None:
        if not tiles or not blocks:
            raise ValueError("Name at least one tile and one block.")
        for tile in tiles:
            if tile.size != (self.side, self.side) or tile.mode != "RGB":
                raise ValueError(f"A tile must be RGB and {self.side} pixels square, not {tile.mode} and {tile.size}.")
        for number in blocks:
            if number == CONNECTOR and not self.has_connector:
                raise ValueError("This encoder has no connector with a grid, or was loaded without it.")
            if number != CONNECTOR and not 1 <= number <= len(self._blocks):
                raise ValueError(f"Block {number} is not among the loaded blocks, 1 to {len(self._blocks)}.")

    def _inputs(self, tiles: Sequence[Image.Image]) -> Kwargs:
        return self.runtime.place_all(self._layout.inputs(tiles))

    def _run(self, tiles: Sequence[Image.Image]) -> None:
        """Run the encoder until a hook stops it."""
        with _plain_tensors(), suppress(StopForward):
            run_encoder(self._vision, self._inputs(tiles))

    def _find_patch_tokens(self) -> Tensor:
        """For each patch [grid, grid], the position of its token among a tile's.

        The patches are numbered, and for each bit one tile is white where a patch's number has it, and black elsewhere.
        Before the first block a token knows only its own patch, so the tiles spell out that patch's number.
        """
        n_patches = self.grid**2
        numbers = np.arange(n_patches).reshape(self.grid, self.grid)
        black, white = self._embed(np.zeros_like(numbers)), self._embed(np.ones_like(numbers))
        contrast: Tensor = (white - black).norm(dim=-1)  # That of class and register tokens is zero.
        tokens = contrast.topk(n_patches).indices

        spelled = torch.zeros_like(tokens)
        for bit in range((n_patches - 1).bit_length()):
            states = self._embed((numbers >> bit) & 1)
            is_white = (states - white).norm(dim=-1) < (states - black).norm(dim=-1)
            spelled += is_white[tokens] * 2**bit
        if sorted(spelled.tolist()) != list(range(n_patches)):
            raise ValueError(f"its tokens don't each stand for one of {self.grid} x {self.grid} patches")
        return tokens[spelled.argsort()].view(self.grid, self.grid)

    def _embed(self, is_white: np.ndarray) -> Tensor:
        """The first block's input [tokens, width] for a tile whose patches [grid, grid] are black or white."""
        pattern = Image.fromarray(255 * is_white.astype(np.uint8))
        tile = pattern.resize((self.side, self.side), Image.Resampling.NEAREST).convert("RGB")
        caught: list[Tensor] = []

        def stop(_block: nn.Module, args: Args, kwargs: Kwargs) -> None:
            caught.append(input_states(args, kwargs))
            raise StopForward

        with self._blocks[0].register_forward_pre_hook(stop, with_kwargs=True):
            self._run([tile])
        return _by_tile(caught[0], 1)[0].float()

    def _require_tokens_stay(self) -> None:
        """For an unknown family: each block must run once on the last one's output, with each tile kept apart."""
        calls: list[tuple[Tensor, Tensor]] = []

        def note(block: nn.Module, args: Args, kwargs: Kwargs, output: BlockOutput) -> None:
            calls.append((input_states(args, kwargs), output_states(output)))
            if block is self._blocks[-1]:
                raise StopForward

        with ExitStack() as hooks:
            for block in self._blocks:
                hooks.enter_context(block.register_forward_hook(note, with_kwargs=True))
            self._run([Image.new("RGB", (self.side, self.side), color) for color in ("black", "white")])

        each_ran_once = len(calls) == len(self._blocks)
        keep_shape = all(given.shape == made.shape for given, made in calls)
        are_chained = all(made.equal(given.to(made.device)) for (_, made), (given, _) in pairwise(calls))
        if not (each_ran_once and keep_shape and are_chained):
            raise ValueError("its tokens are merged or moved between its blocks")
        together = _by_tile(calls[0][0], 2)[0].float()
        alone = self._embed(np.zeros((self.grid, self.grid)))
        if (together - alone).norm() > self.runtime.tolerance * alone.norm():
            raise ValueError("it mixes the tokens of several tiles")


def _by_tile(states: Tensor, n_tiles: int) -> Tensor:
    """[tiles, tokens, width]. Qwen's blocks have the tokens of all tiles in one row."""
    return states.reshape(n_tiles, -1, states.shape[-1])


@contextmanager
def _plain_tensors() -> Iterator[None]:
    """Compute without gradients, but so that a head can be trained on the result, which inference mode forbids."""
    with torch.inference_mode(False), torch.no_grad():
        yield


def _require_grid(record: ModelRecord) -> None:
    kind = record.model_kind
    checkpoint = str(record.base_folder()) if kind.has_states else record.checkpoint
    if reason := why_no_patch_grid(checkpoint, kind):
        raise _no_grid(record, reason)


@contextmanager
def _understanding(record: ModelRecord) -> Iterator[None]:
    """An encoder of an unknown family may lack any attribute, and refuse its arguments in any way."""
    try:
        yield
    except (AttributeError, LookupError, TypeError, ValueError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and is_out_of_memory(error):
            raise
        raise _no_grid(record, f"countlens doesn't understand its vision encoder ({error})") from error


def _no_grid(record: ModelRecord, reason: str) -> InputError:
    return InputError(
        f"catalog.{record.name}: the patches of {record.checkpoint} can't be read as a grid, because {reason}. "
        "Choose another model for the counter."
    )
