"""Loading a transformers checkpoint so that nothing is silently left out or ignored."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from huggingface_hub.errors import StrictDataclassError
from safetensors import SafetensorError
from transformers import AutoProcessor
from transformers.utils import logging

from countlens.core.errors import InputError
from countlens.core.files import read_json
from countlens.models.local.runtime import Runtime
from countlens.models.record import ADAPTER, ModelRecord


def load_weights(auto_class: Any, record: ModelRecord, runtime: Runtime) -> Any:
    logging.disable_progress_bar()
    try:
        with _without_adapter(record.base_folder()) as folder:
            model, report = auto_class.from_pretrained(
                folder,
                dtype=runtime.dtype,
                device_map="auto" if runtime.spread else runtime.device,
                trust_remote_code=record.trust_remote_code,
                output_loading_info=True,
                use_kernels=False,  # On a GPU they would be fetched from the hub, unpinned, by every job.
            )
        missing = sorted(report["missing_keys"])
        if (record.folder() / ADAPTER).is_file():
            missing += sorted(model.load_adapter(str(record.folder())).missing_keys)
        if record.repair:
            record.require_unchanged()
            missing += sorted(model.load_adapter(record.repair["folder"]).missing_keys)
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
    """Given both at once, transformers reports only the adapter's missing weights."""
    if not (folder / ADAPTER).is_file():
        yield folder
        return
    with tempfile.TemporaryDirectory() as view:
        for file in folder.iterdir():
            if not file.name.startswith("adapter_"):
                Path(view, file.name).symlink_to(file.resolve())
        yield Path(view)


def load_processor(record: ModelRecord) -> Any:
    folder = record.folder() if any(record.folder().glob("*processor_config.json")) else record.base_folder()
    try:
        processor = AutoProcessor.from_pretrained(
            folder, trust_remote_code=record.trust_remote_code, **record.processor
        )
    except (ValueError, OSError, StrictDataclassError) as error:
        raise _unloadable(record, error) from None
    if not hasattr(processor, "image_processor"):
        raise InputError(f"catalog.{record.name}: {record.checkpoint} takes no images. Name a vision-language model.")
    settings = processor.to_dict() | processor.image_processor.to_dict()
    size = settings.get("size") or {}
    settings |= {"min_pixels": size.get("shortest_edge"), "max_pixels": size.get("longest_edge")}
    for option, value in record.processor.items():
        if settings.get(option) != value:
            raise InputError(
                f"catalog.{record.name}.processor.{option} has no effect on {type(processor).__name__}. "
                "An option of the chat template goes under `template_options`. "
                f"Remove it, or use one of: {', '.join(sorted(processor.image_processor.to_dict()))}."
            )
    return processor


def randomise(module: torch.nn.Module) -> None:
    """Forget all training: norms become the identity, biases zero, everything else noise."""
    generator = torch.Generator().manual_seed(0)
    for name, parameter in module.named_parameters():
        if parameter.ndim == 1 and name.endswith(("weight", "bias")):
            parameter.data.fill_(name.endswith("weight"))
        else:
            parameter.data.copy_(0.02 * torch.randn(parameter.shape, generator=generator))


def _unloadable(record: ModelRecord, error: Exception) -> InputError:
    configs = (read_json(file) for file in record.base_folder().glob("*config.json"))
    if "trust_remote_code" in str(error) and any("auto_map" in config for config in configs):
        fix = "It runs code of its own. If you trust that code, add `trust_remote_code: true` to the entry."
    elif isinstance(error, StrictDataclassError):
        fix = f"Correct its config.json: {' '.join(str(error).split())}"
    elif isinstance(error, SafetensorError):
        fix = f"A .safetensors file in it is damaged or cut short ({error}). Copy or download it again."
    else:
        fix = f"{str(error).splitlines()[0]} Check the entry's `checkpoint` and `kind`."
    return InputError(f"catalog.{record.name}: {record.checkpoint} doesn't load as a {record.kind} model. {fix}")
