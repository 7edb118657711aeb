"""Training an adapter, against a plain PEFT loop on the same examples."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import peft
import torch
from PIL import Image
from torch import Tensor

from benchmarks.plain import PlainModel
from benchmarks.subjects import CONFIG, PLAN, load_white_box
from benchmarks.timing import Result, largest_gap, timed
from countlens.analyses.repair.methods.adapter.examples import Example, counting_examples
from countlens.analyses.repair.methods.adapter.learner import RATE_OF_B, Learner
from countlens.analyses.repair.methods.adapter.plan import practice
from countlens.analyses.repair.methods.adapter.training import lora_place
from countlens.datasets.images import decode_image
from countlens.datasets.scenes.practice import draw_practice
from countlens.models.local.generative import WhiteBox
from countlens.models.local.lora import adapted
from countlens.models.specs import ModelSource

SETTINGS = CONFIG.repair.adapter
_SCENES = 2


def adapter(source: ModelSource) -> Iterator[Result]:
    """Two scenes as one batch, for as many epochs as the default has, in float32 and with no anchor."""
    model = load_white_box(source, "float32")
    plain = PlainModel(model)
    full_stop = model.prompter.reply_tokens("7.")[-1]
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        examples = _one_batch(model, folder)
        with adapted(model, lora_place(SETTINGS), folder, checkpointing=False) as lora:
            lora.find_shortcuts(examples[0].passes(model)[0])
            learner = Learner(model, lora)
            _attach_same_adapter(plain, learner)
            ours, ours_s = timed(lambda: _our_loop(learner, examples))
        theirs, plain_s = timed(lambda: _plain_loop(plain, examples, full_stop))
    size = f"{len(examples)} images, {_count_questions(examples)} questions, {SETTINGS.epochs} epochs"
    yield Result("adapter", plain_s, ours_s, largest_gap(ours, theirs), f"{size}; largest gap in a step's loss")


def _one_batch(model: WhiteBox, folder: Path) -> list[Example]:
    scenes = practice(PLAN).model_copy(update={"scenes": _SCENES, "validation_scenes": 0})
    dataset = folder / "practice.parquet"
    draw_practice(scenes, dataset)
    return counting_examples(model, [dataset], "train", folder)


def _count_questions(examples: list[Example]) -> int:
    return sum(len(example.questions) for example in examples)


def _attach_same_adapter(plain: PlainModel, learner: Learner) -> None:
    """Both sides start from the same random weights."""
    ours = learner.lora.config
    config = peft.LoraConfig(r=ours["r"], lora_alpha=ours["lora_alpha"], target_modules=ours["target_modules"])
    plain.model = peft.get_peft_model(plain.model, config)
    peft.set_peft_model_state_dict(plain.model, dict(learner.weights))


def _our_loop(learner: Learner, examples: list[Example]) -> list[float]:
    """Each step's mean loss."""
    rate = SETTINGS.learning_rate
    return [learner.step(examples, anchor=None, anchor_weight=0, rate=rate) for _ in range(SETTINGS.epochs)]


def _plain_loop(plain: PlainModel, examples: list[Example], full_stop: int) -> list[float]:
    """Each step's mean loss, with a whole pass for each question."""
    a_matrices = [weight for name, weight in plain.model.named_parameters() if "lora_A" in name]
    b_matrices = [weight for name, weight in plain.model.named_parameters() if "lora_B" in name]
    rate = SETTINGS.learning_rate
    groups = [{"params": a_matrices, "lr": rate}, {"params": b_matrices, "lr": RATE_OF_B * rate}]
    optimizer = torch.optim.Adam(groups, betas=(0.9, 0.98))
    n_questions = _count_questions(examples)

    losses = []
    for _ in range(SETTINGS.epochs):
        mean_loss = 0.0
        for example in examples:
            for question, reply in zip(example.questions, example.replies, strict=True):
                image = decode_image(example.image.read_bytes())
                loss = _plain_loss(plain, image, question, reply, full_stop) / n_questions
                loss.backward()
                mean_loss += loss.item()
        torch.nn.utils.clip_grad_norm_(a_matrices + b_matrices, 1)
        optimizer.step()
        optimizer.zero_grad()
        losses.append(mean_loss)
    return losses


def _plain_loss(plain: PlainModel, image: Image.Image, question: str, reply: list[int], full_stop: int) -> Tensor:
    """The reply's negative log-probability. A full stop is accepted in place of its end token."""
    inputs = plain.inputs([image], [question])
    prompt = inputs.pop("input_ids")
    del inputs["attention_mask"]
    logits = plain.model(input_ids=torch.cat([prompt, prompt.new_tensor([reply])], 1), **inputs).logits
    probabilities = logits[0, -len(reply) - 1 : -1].softmax(1)  # [reply's tokens, vocabulary]
    *number, end_token = reply
    of_number = probabilities[range(len(number)), number]
    of_ending = probabilities[-1, end_token] + probabilities[-1, full_stop]
    return -(of_number.log().sum() + of_ending.log())
