"""Checkpoints as people have them: adapters, odd stop tokens, templates that think, broken files."""

import json
import shutil
from pathlib import Path

import peft
import pytest
import torch
from transformers import AutoModelForImageTextToText

from countlens.cli import main
from countlens.core.errors import InputError
from countlens.inference.batching import images_of
from countlens.inference.conformance import check_rows
from countlens.models.local.audit import audit
from countlens.models.record import hash_checkpoint
from tests.tiny import THINKING, reciting, scripted_head, template

MODEL = "smolvlm-500m"
THOUGHT = ["<think>", "</think>", "Row", " has"]


def ask(model, limit=12):
    (text,), (cut_off,), *_ = model.generate(next(model.read(prompts(model))), limit)
    return text, cut_off


def prompts(model):
    return model.prepare(images_of(check_rows())[:1], [["How many?"]])


def audited(model, folder):
    model.record.write(folder / "record.json")
    return json.loads(audit(str(folder / "record.json")))


@pytest.fixture
def copy(tiny, tmp_path):
    return lambda name=MODEL: Path(shutil.copytree(tiny(name)["checkpoint"], tmp_path / name))


def test_an_answer_ends_at_the_templates_end_of_turn(load, tmp_path):
    chat = template("<image>", "<s>", " ").replace("</s>", "<end_of_utterance>")
    model = load(MODEL, checkpoint=reciting(tmp_path, " 3<end_of_utterance>7</s>", chat))
    assert ask(model) == (" 3", False)
    assert audited(model, tmp_path)["missed_stop"]
    assert not audited(load(MODEL), tmp_path)["missed_stop"]


def test_the_tokenizers_end_stops_a_model_whose_config_names_its_start(load, copy):
    folder = copy("instructblip")
    (folder / "generation_config.json").write_text('{"eos_token_id": 1}')
    model = load("instructblip", checkpoint=str(folder))
    (context,) = model.read(prompts(model))
    said = model.generate(context, 5, scripted_head(model, "3</s>5"))
    assert (said.texts, model.prompter.end_token) == (["3"], 2)


def test_the_end_token_is_one_that_stops_the_model(load, copy):
    line_break = load("blip2").prompter.tokenizer.encode("\n", add_special_tokens=False)[0]
    folder = copy("blip2")
    (folder / "generation_config.json").write_text(json.dumps({"eos_token_id": line_break}))
    assert load("blip2", checkpoint=str(folder)).prompter.end_token == line_break

    folder = copy("llava-next")
    (folder / "chat_template.jinja").write_text(template("<image>").replace("</s>", "<\\s> "))
    prompter = load("llava-next", checkpoint=str(folder)).prompter
    assert (prompter.end_token, prompter.stops) == (2, [2])


@pytest.mark.parametrize("special", [False, True])
def test_a_thought_keeps_its_tags_and_is_known_to_be_cut_off(load, tmp_path, special):
    model = load(MODEL, checkpoint=reciting(tmp_path, "<think> 2 some</think>5</s>", None, THOUGHT[:2], special))
    assert ask(model) == ("<think> 2 some</think>5", False)
    assert ask(model, 4) == ("<think> 2 some", True)


def test_template_options_reach_the_template_and_check_asks_for_them(load, tmp_path, capsys):
    folder = reciting(tmp_path, "Row 1 has some</think>4</s>", THINKING, THOUGHT)
    assert main(["check", folder]) == 1
    assert "thinks before it counts" in capsys.readouterr().out
    assert ask(load(MODEL, checkpoint=folder, template_options={"enable_thinking": False})) == ("4", False)
    for keys in ({"template_options": {"thinking": 0}}, {"enable_thinking": 0}, {"processor": {"enable_thinking": 0}}):
        with pytest.raises(InputError, match="template_options"):
            load(MODEL, checkpoint=folder, **keys)


def test_check_notices_a_model_that_talks_first(tmp_path, capsys):
    words = ["Let", " me", " look", " closely", ".", " I", " see"]
    assert main(["check", reciting(tmp_path, "".join(words) + " 4</s>", None, words)]) == 1
    assert "talks before it counts. Raise `max_new_tokens`" in capsys.readouterr().out


@pytest.mark.parametrize("beside", [False, True])
def test_an_adapter_is_applied_as_peft_does(load, copy, tmp_path, beside):
    base = copy()
    settings = peft.LoraConfig(r=2, lora_alpha=16, target_modules=["q_proj", "fc1"], init_lora_weights=False)
    adapted = peft.get_peft_model(AutoModelForImageTextToText.from_pretrained(base), settings)
    folder = base if beside else tmp_path / "adapter"
    adapted.save_pretrained(folder)
    model = load(MODEL, checkpoint=str(folder))
    inputs = prompts(model).inputs[0]
    ours = model.logits(next(model.read(prompts(model))).state)
    torch.testing.assert_close(ours, adapted(**inputs).logits[:, -1], atol=1e-4, rtol=0)
    with adapted.disable_adapter():
        assert (ours - adapted(**inputs).logits[:, -1]).abs().max() > 0.01
    if beside:
        assert audited(model, tmp_path)["adapter"]
    (base / "model.safetensors").write_bytes(b"other weights")
    assert hash_checkpoint(folder) != model.record.revision


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [("model.safetensors", lambda _: b"version https://git-lfs.github.com/spec/v1\n", "safetensors.*git lfs pull"),
     ("model.safetensors", lambda data: data[:-100], "cut short"),
     ("config.json", lambda data: data.replace(b'"use_cache": true', b'"use_cache": null'), "config.json.*use_cache")],
)  # fmt: skip
def test_a_broken_file_is_named(load, copy, file, change, message):
    path = copy("qwen2-vl") / file
    path.write_bytes(change(path.read_bytes()))
    with pytest.raises(InputError, match=message):
        load("qwen2-vl", checkpoint=str(path.parent))
