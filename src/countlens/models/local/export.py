"""A checkpoint with a new output head, for plain transformers."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from transformers import AutoModelForImageTextToText

from countlens.core.errors import InputError
from countlens.models.local.pretrained import load_processor, load_weights
from countlens.models.local.runtime import choose_runtime
from countlens.models.record import ADAPTER, ModelRecord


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
