"""One test that every family passes."""

from dataclasses import replace

import pytest
import torch
from transformers import AutoModelForImageTextToText

from countlens.analyses.repair.export import export_head
from countlens.analyses.repair.heads import TrainedHead, head_hash
from countlens.analyses.repair.specs import HeadTraining
from countlens.analyses.repair.stamps import HeadStamp
from countlens.core.errors import InputError
from countlens.inference.batching import images_of
from countlens.inference.conformance import check_model, check_rows, plain_pass
from countlens.inference.first_check import require_sound
from countlens.study.loading import load_config
from tests.tiny import DUAL, GENERATIVE, scripted_head

PROMPTS = load_config({}).prompts
IMAGES = images_of(check_rows())
QUESTIONS = [["How many?", "How many stars are there?", "Few?"], ["Why", "Which statement fits best", "A photo of"]]


def failures(model):
    checks = list(check_model(model, PROMPTS))
    assert len(checks) == (3 if model.record.kind == "dual-encoder" else 9)
    return [check for check in checks if not check.passed]


@pytest.mark.parametrize("name", [*GENERATIVE, *DUAL])
def test_the_backend_gives_what_the_library_gives(load, name):
    assert failures(load(name)) == []


@pytest.mark.parametrize("name", GENERATIVE)
def test_continuations_match_a_plain_pass_to_1e_4_with_the_image_encoded_once(load, name):
    model = load(name)
    encodings = []
    with model.anatomy.vision_blocks[0].register_forward_hook(lambda *_: encodings.append(1)):
        contexts = list(model.read(model.prepare(IMAGES, QUESTIONS)))
    assert len(encodings) == 1

    statements = ["There are many.", "There are a lot of red stars in the image.", "Some"]
    for context, texts in zip(contexts, QUESTIONS, strict=True):
        scores = model.log_probs(context, statements)
        for image, text, statement, ours in zip(IMAGES, texts, statements, scores, strict=True):
            tokens = model.prompter.reply_tokens(statement)
            logits = plain_pass(model, image, text, tokens).logits[-len(tokens) - 1 : -1]
            expected = float(logits.log_softmax(-1)[range(len(tokens)), tokens].sum())
            assert ours == pytest.approx((expected, len(tokens)), abs=1e-4)


@pytest.mark.parametrize("name", GENERATIVE)
def test_questions_read_side_by_side_answer_as_they_do_alone(load, name):
    model = load(name)
    few = ["Are there few stars?", "Are there few red stars?", "Are there few a?"]
    a_lot = ["Are there a lot of stars?", "Are there a lot of red stars?", "Are there a lot of a?"]
    questions = [QUESTIONS[0], few, a_lot, *QUESTIONS]

    def replies(contexts):
        texts, states = [], []
        for context in contexts:
            generation = model.generate(context, 3)
            texts += generation.texts
            states += generation.states
        return texts, states

    texts, states = replies(model.read(model.prepare(IMAGES, questions), groups=[1, 2, 2]))
    texts_alone, states_alone = replies(next(model.read(model.prepare(IMAGES, [one]))) for one in questions)
    assert texts == texts_alone
    torch.testing.assert_close(states, states_alone, atol=1e-4, rtol=0)


@pytest.mark.parametrize("name", GENERATIVE)
def test_an_exported_head_survives_loading_and_tying(load, name, tmp_path):
    model = load(name)
    tokens = torch.tensor(model.prompter.digit_tokens)
    stamp = HeadStamp(
        **dict(model.record.stamp()),
        train="d",
        content="",
        prompt="open",
        method="rows",
        seed=0,
        counts=(0, 9),
        dtype="float32",
        base_head=head_hash(model.head.weight),
        settings=HeadTraining(epochs=1, batch_size=1, learning_rates=(1,)),
    )
    rows = torch.randn(10, 32, generator=torch.Generator().manual_seed(0))
    head = TrainedHead(tokens, rows, torch.zeros(10), stamp)
    export_head(head, model.record, tmp_path / "export")

    plain = AutoModelForImageTextToText.from_pretrained(tmp_path / "export")
    plain.tie_weights()
    assert torch.equal(plain.get_input_embeddings().weight, model.model.get_input_embeddings().weight)
    assert torch.equal(plain.get_output_embeddings().weight, model.head.weight.index_copy(0, tokens, rows))

    prompts = model.prepare(IMAGES[:1], [QUESTIONS[0][:1]])
    (context,) = model.read(prompts)
    ours = model.generate(context, 4, lambda states: head.logits(states, model.head(states)))
    expected, (states,) = ours.texts, ours.states
    generated = plain.generate(**prompts.inputs[0], max_new_tokens=len(states), do_sample=False, repetition_penalty=1.0)
    reply = generated[:, context.mask.shape[1] :]
    assert model.prompter.tokenizer.batch_decode(reply, skip_special_tokens=True) == expected


@pytest.mark.parametrize("name", GENERATIVE)
def test_prompts_without_an_image_batch_like_single_ones(load, name):
    model = load(name)

    def states(texts):
        return next(model.read(model.prompter.prepare_text(texts))).state

    alone = torch.cat([states([text]) for text in QUESTIONS[0]])
    torch.testing.assert_close(states(QUESTIONS[0]), alone, atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("name", "before", "end", "shared"),
    [("qwen2.5-vl", "assistant\n", "<end>", True), ("qwen3-vl", "assistant\n", "<end>", True),
     ("qwen3.5", "<think>\n\n</think>\n\n", "<end>", False), ("gemma3", "model\n", "<end>", False),
     ("internvl3.5", "assistant\n", "<end>", True), ("llava-onevision-1.5", "assistant\n", "<end>", True),
     ("smolvlm2-500m", "assistant: ", "<end_of_utterance>", True), ("llava-onevision", "assistant:", "</s>", True)],
)  # fmt: skip
def test_a_number_starts_and_ends_where_the_template_has_it(load, name, before, end, shared):
    prompter = load(name).prompter
    prompts = prompter.prepare(IMAGES[:1], [["Why?"], ["How?"]])
    assert (prompts.endings is not None) == shared
    tokens = prompts.inputs[0]["input_ids"][0].tolist()
    if shared:
        tokens += prompts.endings[0][0]
    assert prompter.tokenizer.decode(tokens + prompter.lead).endswith(before)
    assert prompter.tokenizer.decode(prompter.end_token) == end and prompter.end_token in prompter.stops


def test_without_its_switch_qwen3_5_starts_in_a_thought(load):
    model = load("qwen3.5", template_options={"enable_thinking": True})
    assert model.prompter.render("Why?").endswith("<think>\n") and failures(model) == []


@pytest.mark.parametrize(
    "name", ["smolvlm-500m", "qwen2-vl", "qwen2.5-vl", "qwen3-vl", "gemma3", "paligemma2", "siglip-base", "coca"]
)
def test_bfloat16_passes_too(load, name):
    assert failures(load(name, "bfloat16")) == []


def test_visual_tokens_need_not_be_contiguous(load):
    assert failures(load("smolvlm-500m", processor={"do_image_splitting": True})) == []


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("fault", ["positions", "padding", "second best"])
def test_a_real_fault_stops_the_first_shard(load, monkeypatch, tmp_path, dtype, fault):
    monkeypatch.chdir(tmp_path)
    model = load("qwen2-vl", dtype)
    extend, logits = model._extend, model.logits

    def with_shifted_positions(context, *rest):
        return extend(replace(context, position=context.position + 3), *rest)

    def with_padding_as_text(context, tokens, valid, *rest):
        return extend(context, tokens, torch.ones_like(valid), *rest)

    def without_the_best(*arguments):
        values = logits(*arguments)
        return values.scatter(-1, values.argmax(-1, keepdim=True), -9.0)

    faults = {
        "positions": ("_extend", with_shifted_positions),
        "padding": ("_extend", with_padding_as_text),
        "second best": ("logits", without_the_best),
    }
    with monkeypatch.context() as patched:
        patched.setattr(model, *faults[fault])
        patched.setattr(model, "_head_checked", True)
        with pytest.raises(InputError, match="fails the check"):
            require_sound(model)
    require_sound(model)
    monkeypatch.setattr(model, "read", None)
    require_sound(model)  # Passed once, it isn't run again.


@pytest.mark.parametrize(("script", "said"), [("a123.b", "a123."), ("a1234567890", "a1234567"), ("xyz", "xy")])
def test_a_number_runs_up_to_six_tokens_past_the_limit(load, script, said):
    model = load("qwen2-vl")
    (context,) = model.read(model.prepare(IMAGES[:1], [["How many?"]]))
    generation = model.generate(context, 2, scripted_head(model, script))
    assert (generation.texts, generation.cut_off) == ([said], [True])
