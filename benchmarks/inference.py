"""Answers and states, against the separate passes that the counting paper makes for them."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from statistics import median

import torch
from torch import Tensor, nn
from transformers import AutoModel, AutoProcessor

from benchmarks.plain import PlainModel
from benchmarks.subjects import CONFIG, NEW_TOKENS, default_questions, load, load_white_box, precisions, scene_set
from benchmarks.timing import Result, share_equal, timed
from countlens.datasets.file import Picture, Sample
from countlens.datasets.scenes.settings import sample_rows
from countlens.inference.batching import images_of, in_batches
from countlens.inference.predictions import Prediction, predictor_for
from countlens.inference.questions import Questions
from countlens.inference.specs import CLOSED, OPEN
from countlens.inference.ways import caption_way
from countlens.models.local.cpu import Tuning
from countlens.models.local.generative import WhiteBox
from countlens.models.local.runtime import Runtime
from countlens.models.protocols import Matches, Model
from countlens.models.specs import ModelSource

_DUAL_BATCH = 8


def inference(source: ModelSource) -> Iterator[Result]:
    for dtype, case in precisions("inference").items():
        samples = sample_rows(scene_set("baseline"), 4 if dtype == "float32" else 8)
        yield _inference(load_white_box(source, dtype), case, samples)


def dual_encoder() -> Iterator[Result]:
    samples = sample_rows(scene_set("baseline", objects=["magenta circle"], chains=8), 24)
    source = CONFIG.catalog["siglip-base"].source
    for dtype, case in precisions("dual-encoder").items():
        yield _dual_encoder(load(source, dtype), case, samples)


def _inference(model: WhiteBox, case: str, samples: list[Sample]) -> Result:
    """The samples are one batch, on both sides."""
    questions = default_questions(CLOSED, OPEN)
    closed_way, open_way = questions.ways
    plain = PlainModel(model)

    def four_passes() -> list[str]:
        closed_texts = [questions.text(sample, closed_way) for sample in samples]
        open_texts = [questions.text(sample, open_way) for sample in samples]
        closed_answers = plain.answer(images_of(samples), closed_texts, NEW_TOKENS)
        open_answers = plain.answer(images_of(samples), open_texts, NEW_TOKENS)
        plain.pooled_states(images_of(samples), closed_texts)
        plain.final_states(images_of(samples), closed_texts)
        return closed_answers + open_answers

    def one_pass() -> list[Prediction]:
        return _predict(model, questions, samples, batch_size=len(samples))

    plain.answer(images_of(samples[:1]), ["Warm up."], 2)
    flops = _count_flops(model, one_pass)  # This warms up our side.
    theirs, plain_s = timed(four_passes)
    predictions, ours_s = timed(one_pass)
    ours = _answers(predictions, CLOSED) + _answers(predictions, OPEN)

    # Decoding waits for the weights once for each batch, so the share of the rate depends on the batch's size.
    repeats = max(CONFIG.inference.batch_size // len(samples), 1)
    full_batch = samples * repeats
    rate_before = _matrix_rate(model.runtime)
    _, full_batch_s = timed(lambda: _predict(model, questions, full_batch, batch_size=len(full_batch)))
    rate = (rate_before + _matrix_rate(model.runtime)) / 2
    note = (
        f"{len(samples)} images; {100 * flops / ours_s / rate:.0f}% of the matrix rate of {rate / 1e9:.0f} GFLOP/s, "
        f"and {100 * repeats * flops / full_batch_s / rate:.0f}% in a batch of {len(full_batch)}"
    )
    return Result(case, plain_s, ours_s, share_equal(ours, theirs), note)


def _dual_encoder(model: Model, case: str, samples: list[Sample]) -> Result:
    """The control takes one image at a time, with its captions."""
    assert isinstance(model, Matches)
    runtime = model.runtime
    plain = AutoModel.from_pretrained(model.record.folder(), dtype=runtime.dtype, device_map=runtime.device)
    processor = AutoProcessor.from_pretrained(model.record.folder())
    way = caption_way("count", CONFIG.prompts)
    questions = Questions([way])

    @torch.inference_mode()
    def plain_answer(sample: Sample) -> str:
        captions = questions.captions(sample, way)
        inputs = processor(
            text=list(captions.values()), images=images_of([sample]), padding="max_length", return_tensors="pt"
        )
        output = plain(**inputs.to(runtime.device, runtime.dtype))
        similarities = torch.cosine_similarity(output.image_embeds.float(), output.text_embeds.float())
        nearest = list(captions)[int(similarities.argmax())]
        return str(nearest)

    # Both sides warm up.
    plain_answer(samples[0])
    model.look(model.prepare(images_of(samples[:_DUAL_BATCH])))

    theirs, plain_s = timed(lambda: [plain_answer(sample) for sample in samples])
    predictions, ours_s = timed(lambda: _predict(model, questions, samples, _DUAL_BATCH))
    agreement = share_equal(_answers(predictions, way.name), theirs)
    return Result(case, plain_s, ours_s, agreement, f"{len(samples)} images")


def _predict(model: Model, questions: Questions, samples: list[Sample], batch_size: int) -> list[Prediction]:
    """Do what a shard does, with the states of all layers, but for reading and writing files."""
    predictor = predictor_for(model, questions, "layers")
    pictures = [Picture.of(sample) for sample in samples]
    results = in_batches(pictures, len(pictures), batch_size, predictor.prepare, predictor.compute, "ours")
    by_id = {picture.id: predictions[0] for picture, predictions in results}
    return [by_id[sample.id] for sample in samples]


def _answers(predictions: list[Prediction], way: str) -> list[str]:
    return [prediction.answers[way].raw for prediction in predictions]


def _count_flops(model: WhiteBox, work: Callable[[], object]) -> int:
    """Count the multiplications and additions in the linear layers and in the vision encoder's attention."""
    total = 0
    vision_queries = {module for name, module in model.anatomy.vision.named_modules() if name.endswith("q_proj")}

    def count(linear: nn.Linear, _args: object, output: Tensor) -> None:
        nonlocal total
        total += 2 * output.numel() * linear.in_features
        if linear in vision_queries:  # Each query meets every key, and then every value.
            n_tokens = output.shape[-2]
            total += 2 * 2 * output.numel() * n_tokens

    with ExitStack() as hooks:
        for module in model.model.modules():
            if isinstance(module, nn.Linear):
                hooks.enter_context(module.register_forward_hook(count))
        work()
    return total


def _matrix_rate(runtime: Runtime) -> float:
    """The FLOP/s of one large linear layer, with the kernel that the model's layers use."""
    side = 2048 if runtime.device.type == "cpu" else 8192
    layer = nn.Sequential(nn.Linear(side, side, bias=False)).to(runtime.device, runtime.dtype)
    Tuning(layer, [], runtime)
    matrix = runtime.place(torch.randn(side, side))
    times = []
    with torch.inference_mode():
        for _ in range(15):
            _, seconds = timed(lambda: float(layer(matrix)[0, 0]))
            times.append(seconds)
    return 2 * side**3 / median(times)
