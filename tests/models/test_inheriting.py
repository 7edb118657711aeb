"""Checkpoints as a trainer saves them, without a processor, whose entry names a `base`."""

import json
import shutil
from pathlib import Path

import peft
import pytest
import torch
from transformers import AutoModelForImageTextToText

from countlens.analyses.plan import Plan
from countlens.core.errors import InputError
from countlens.inference.batching import images_of
from countlens.inference.conformance import check_rows
from countlens.models.load import build_model
from countlens.models.local.fetch import fetch_model
from countlens.models.local.runtime import choose_runtime
from countlens.study.loading import load_config

BASE = "smolvlm-500m"


@pytest.fixture
def fetch(tiny):
    def record(folder):
        catalog = {BASE: tiny(BASE), "mine": {"checkpoint": str(folder), "base": BASE}}
        return fetch_model("mine", Plan(load_config({"catalog": catalog})).entry("mine").source)

    return record


@pytest.fixture(scope="module")
def saved(tiny, tmp_path_factory):
    """One trained model as an adapter, and merged. The adapter names its base as another machine knew it."""
    root = tmp_path_factory.mktemp("saved")
    torch.manual_seed(0)
    model = AutoModelForImageTextToText.from_pretrained(tiny(BASE)["checkpoint"])
    adapted = peft.get_peft_model(model, peft.LoraConfig(target_modules=["v_proj"], init_lora_weights=False))
    adapted.save_pretrained(root / "adapter")
    adapted.merge_and_unload().save_pretrained(root / "full")
    edit(root / "adapter/adapter_config.json", base_model_name_or_path="/scratch/models/base")
    return root


def edit(file, **changes):
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


def log_prob(model):
    (context,) = model.read(model.prepare(images_of(check_rows())[:1], [["How many?"]]))
    return model.log_probs(context, ["3"])[0][0]


def test_both_forms_give_the_trained_model_with_the_bases_processor(saved, fetch, load):
    full, adapter = (build_model(fetch(saved / form), choose_runtime("cpu", "float32")) for form in ("full", "adapter"))
    base = load(BASE)
    assert full.record.feeding == adapter.record.feeding == base.record.feeding
    assert log_prob(full) == pytest.approx(log_prob(adapter), abs=1e-4)
    assert log_prob(full) != pytest.approx(log_prob(base), abs=1e-3)


def test_a_checkpoint_of_another_model_is_refused(saved, fetch, tmp_path):
    full, adapter = (Path(shutil.copytree(saved / form, tmp_path / form)) for form in ("full", "adapter"))
    edit(adapter / "adapter_config.json", base_model_name_or_path=str(full))
    with pytest.raises(InputError, match="says that it adapts"):
        fetch(adapter)
    edit(full / "config.json", text_config={"vocab_size": 99_999})
    with pytest.raises(InputError, match="has other tokens"):
        fetch(full)
    edit(full / "config.json", model_type="qwen2_vl")
    with pytest.raises(InputError, match="of the family 'qwen2_vl'"):
        fetch(full)
