"""Loading a transformers checkpoint so that nothing is silently left out or ignored."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from huggingface_hub.errors import StrictDataclassError
from safetensors import SafetensorError
from transformers import (
    AutoConfig,
    AutoModel,
    AutoModelForImageTextToText,
    AutoProcessor,
    DynamicCache,
    DynamicLayer,
    GenerationConfig,
)
from transformers.utils import logging

from countlens.core.errors import InputError
from countlens.core.files import read_json
from countlens.models.local.anatomy import cut_config
from countlens.models.local.runtime import Runtime
from countlens.models.record import ADAPTER, ModelRecord


def load_generative(record: ModelRecord, runtime: Runtime) -> Any:
    return load_weights(AutoModelForImageTextToText, record, runtime)


def load_first_blocks(record: ModelRecord, runtime: Runtime, depth: int) -> tuple[Any, int | None]:
    """Load a model of which only the first `depth` vision blocks can run, and say how many the whole encoder has.

    The later blocks and the layers that read text stay on the disk. But an adapter names the layers that it changes,
    so a model with one is read whole. The number is then None, as its blocks can be counted.
    """
    auto_class = AutoModel if record.model_kind.matches else AutoModelForImageTextToText
    try:
        config = AutoConfig.from_pretrained(record.base_folder(), trust_remote_code=record.trust_remote_code)
    except (ValueError, OSError, StrictDataclassError) as error:
        raise _unloadable(record, error) from None
    has_adapter = (record.folder() / ADAPTER).is_file() or record.repair_adapter() is not None
    n_blocks = None if has_adapter else cut_config(config, depth)
    if n_blocks is None:
        return load_weights(auto_class, record, runtime), None
    with _without_warnings():  # transformers would list each weight that stays on the disk.
        return load_weights(auto_class, record, runtime, config), n_blocks


@contextmanager
def _without_warnings() -> Iterator[None]:
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)


def load_weights(auto_class: Any, record: ModelRecord, runtime: Runtime, config: Any = None) -> Any:
    """Load a frozen model, with the adapter in its checkpoint and that of its repair, where it has them.

    A `config` takes the place of the checkpoint's own.
    """
    logging.disable_progress_bar()
    try:
        with _without_adapter(record.base_folder()) as folder:
            model, report = auto_class.from_pretrained(
                folder,
                config=config,
                dtype=runtime.dtype,
                device_map=runtime.device_map,
                trust_remote_code=record.trust_remote_code,
                output_loading_info=True,
                use_kernels=False,  # On a GPU they would be fetched from the hub, unpinned, by every job.
            )
        missing = sorted(report["missing_keys"])
        if (record.folder() / ADAPTER).is_file():
            missing += sorted(model.load_adapter(str(record.folder())).missing_keys)
        if repair := record.repair_adapter():
            record.require_unchanged()
            missing += sorted(model.load_adapter(str(repair)).missing_keys)
    except (ValueError, OSError, StrictDataclassError, SafetensorError) as error:
        raise _unloadable(record, error) from None
    runtime.require_whole(model, record.name)
    if missing:
        raise InputError(
            f"catalog.{record.name}: {record.checkpoint} lacks {len(missing)} weights, such as {missing[0]}, "
            "which would be random. Name a complete checkpoint."
        )
    return model.eval().requires_grad_(False)


@contextmanager
def _without_adapter(folder: Path) -> Iterator[Path]:
    """A view of a folder that hides its adapter. Given both, transformers reports only the adapter's missing keys."""
    if not (folder / ADAPTER).is_file():
        yield folder
        return
    with tempfile.TemporaryDirectory() as view:
        for file in folder.iterdir():
            if not file.name.startswith("adapter_"):
                Path(view, file.name).symlink_to(file.resolve())
        yield Path(view)


def load_processor(record: ModelRecord) -> Any:
    """Load the processor with the options of the entry and of the model's family."""
    folder = record.processor_folder()
    try:
        processor = AutoProcessor.from_pretrained(
            folder, trust_remote_code=record.trust_remote_code, **record.feeding.processor
        )
    except (ValueError, OSError, StrictDataclassError) as error:
        raise _unloadable(record, error) from None
    if not hasattr(processor, "image_processor"):
        raise InputError(f"catalog.{record.name}: {record.checkpoint} takes no images. Name a vision-language model.")
    _require_options_taken(processor, record)
    return processor


def make_greedy(model: torch.nn.Module, pad_token: int, stops: list[int]) -> None:
    """Replace the checkpoint's generation settings, which may ask for beams, sampling, penalties or a fixed cache."""
    for module in model.modules():
        if hasattr(module, "generation_config"):
            module.generation_config = GenerationConfig(pad_token_id=pad_token, eos_token_id=stops)


def has_plain_cache(model: Any) -> bool:
    """Whether each layer keeps the keys and values of all tokens.

    Only then can questions share a prompt's start. They are padded in the middle, which would shift a sliding window
    and enter a recurrent state.
    """
    cache = DynamicCache(config=model.config)
    return all(type(layer) is DynamicLayer for layer in cache.layers)


def randomise(module: torch.nn.Module) -> None:
    """Forget all training: norms become the identity, biases zero, everything else noise."""
    generator = torch.Generator().manual_seed(0)
    for name, parameter in module.named_parameters():
        if parameter.ndim == 1 and name.endswith("weight"):
            parameter.data.fill_(1)
        elif parameter.ndim == 1 and name.endswith("bias"):
            parameter.data.fill_(0)
        else:
            parameter.data.copy_(0.02 * torch.randn(parameter.shape, generator=generator))


def _require_options_taken(processor: Any, record: ModelRecord) -> None:
    """transformers drops an option that it doesn't know without a word."""
    image_settings = processor.image_processor.to_dict()
    settings = processor.to_dict() | image_settings
    # Qwen's processors keep these two under other names.
    size = settings.get("size") or {}
    settings |= {"min_pixels": size.get("shortest_edge"), "max_pixels": size.get("longest_edge")}
    for option, value in record.processor.items():
        if settings.get(option) != value:
            raise InputError(
                f"catalog.{record.name}.processor.{option} has no effect on {type(processor).__name__}. "
                "An option of the chat template goes under `template_options`. "
                f"Remove it, or use one of: {', '.join(sorted(image_settings))}."
            )


def _has_remote_code(folder: Path) -> bool:
    return any("auto_map" in read_json(file) for file in folder.glob("*config.json"))


def _unloadable(record: ModelRecord, error: Exception) -> InputError:
    # transformers refuses untrusted code with a bare ValueError.
    if "trust_remote_code" in str(error) and _has_remote_code(record.base_folder()):
        fix = "It runs code of its own. If you trust that code, add `trust_remote_code: true` to the entry."
    elif isinstance(error, StrictDataclassError):
        fix = f"Correct its config.json: {' '.join(str(error).split())}"
    elif isinstance(error, SafetensorError):
        fix = f"A .safetensors file in it is damaged or cut short ({error}). Copy or download it again."
    else:
        fix = f"{str(error).splitlines()[0]} Check the entry's `checkpoint` and `kind`."
    return InputError(f"catalog.{record.name}: {record.checkpoint} doesn't load as a {record.kind} model. {fix}")
