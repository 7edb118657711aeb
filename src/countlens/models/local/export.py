"""A repaired checkpoint, for plain transformers."""

import shutil
from pathlib import Path
from typing import Any

import peft
import torch
from torch import Tensor
from transformers import AutoModelForImageTextToText

from countlens.core.errors import InputError
from countlens.core.files import read_json, write_json
from countlens.models.local.pretrained import load_processor, load_weights
from countlens.models.local.runtime import choose_runtime
from countlens.models.record import ADAPTER, ADAPTER_WEIGHTS, ModelRecord


def load_base(record: ModelRecord, dtype: str) -> Any:
    if (record.folder() / ADAPTER).is_file():
        raise InputError(
            f"{record.checkpoint} holds a PEFT adapter, which an export would lose. Merge it into its base with "
            "PEFT's merge_and_unload(), and run the study on the merged model."
        )
    return load_weights(AutoModelForImageTextToText, record, choose_runtime("cpu", dtype))


def save_with_rows(model: Any, record: ModelRecord, tokens: Tensor, rows: Tensor, folder: Path) -> None:
    """The head gets a matrix of its own, so tied input embeddings stay as they were."""
    head = model.get_output_embeddings()
    head.weight = torch.nn.Parameter(head.weight.index_copy(0, tokens, rows), requires_grad=False)
    # Either flag alone would let a later tie_weights() overwrite the head.
    for config in (model.config, model.config.get_text_config()):
        config.tie_word_embeddings = False
    model.save_pretrained(folder)
    load_processor(record).save_pretrained(folder)


def save_merged(record: ModelRecord, adapter: Path, folder: Path) -> None:
    """In float32: bfloat16 would round much of a small update away."""
    peft.PeftModel.from_pretrained(load_base(record, "float32"), adapter).merge_and_unload().save_pretrained(folder)
    load_processor(record).save_pretrained(folder)


def save_unmerged(record: ModelRecord, adapter: Path, folder: Path) -> None:
    """With the processor, whose options the adapter was trained under."""
    write_json(folder / ADAPTER, read_json(adapter / ADAPTER) | record.as_peft_base())
    shutil.copyfile(adapter / ADAPTER_WEIGHTS, folder / ADAPTER_WEIGHTS)
    load_processor(record).save_pretrained(folder)
