"""Loading a transformers checkpoint so that nothing is silently left out or ignored."""

from typing import Any

import torch
from transformers import AutoProcessor
from transformers.utils import logging

from countlens.core.errors import InputError
from countlens.models.local.runtime import Runtime
from countlens.models.record import ModelRecord


def load_weights(auto_class: Any, record: ModelRecord, runtime: Runtime) -> Any:
    logging.disable_progress_bar()
    try:
        model, report = auto_class.from_pretrained(
            record.folder(),
            dtype=runtime.dtype,
            device_map="auto" if runtime.spread else runtime.device,
            trust_remote_code=record.trust_remote_code,
            output_loading_info=True,
        )
    except (ValueError, OSError) as error:
        raise _unloadable(record, error) from None
    if missing := sorted(report["missing_keys"]):
        raise InputError(
            f"catalog.{record.name}: {record.checkpoint} lacks {len(missing)} weights, such as {missing[0]}, "
            "which would be random. Name a complete checkpoint."
        )
    return model.eval().requires_grad_(False)


def load_processor(record: ModelRecord) -> Any:
    try:
        processor = AutoProcessor.from_pretrained(
            record.folder(), trust_remote_code=record.trust_remote_code, **record.processor
        )
    except (ValueError, OSError) as error:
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
    if "trust_remote_code" in str(error):
        fix = "It runs code of its own. If you trust that code, add `trust_remote_code: true` to the entry."
    else:
        fix = f"{str(error).splitlines()[0]} Check the entry's `checkpoint` and `kind`."
    return InputError(f"catalog.{record.name}: {record.checkpoint} doesn't load as a {record.kind} model. {fix}")
