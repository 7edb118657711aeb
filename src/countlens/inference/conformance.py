"""Checks that an adapter gives what the model's own library gives, one sample at a time.

The tests run them on a tiny model of each family, and `countlens check` on a user's real weights.
"""

import io
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from countlens.datasets.file import Row
from countlens.datasets.scenes.sprites import Objects, render
from countlens.inference.batching import images_of
from countlens.inference.questions import Questions
from countlens.inference.visits import Visit, visitor_for
from countlens.models.protocols import Answers, Model, Opens

_STATEMENT = "There are a few shapes in the image."
_NEW_TOKENS = 4


class Check(NamedTuple):
    name: str
    passed: bool
    detail: str


def check_rows() -> list[Row]:
    """Three images that differ in size, in count and in the length of their prompts."""
    cases = [
        ("red squares", 2, (336, 336)),
        ("very large magenta circles", 7, (448, 224)),
        ("blue stars", 12, (224, 280)),
    ]
    rows = []
    for index, (label, count, size) in enumerate(cases):
        *_, color, shapes = label.split()
        scene = render([Objects(shapes[:-1], color, 1.0, range(index, index + 2 * count, 2))], 6, 336)
        Image.open(io.BytesIO(scene)).convert("RGB").resize(size).save(data := io.BytesIO(), "PNG")
        options = list(range(1, 13 - index % 2 * 3))
        rows.append(
            {"id": str(index), "label": label, "count": count, "options": options, "image": {"bytes": data.getvalue()}}
        )
    return rows


@torch.inference_mode()
def check_model(model: Model, wording: Mapping[str, str]) -> Iterator[Check]:
    dual = not isinstance(model, Answers)
    opaque = not dual and not isinstance(model, Opens)
    questions = Questions(["closed"] if dual else ["closed", "open"], wording, [])
    visitor = visitor_for(model, questions, "nothing" if opaque else "layers", _NEW_TOKENS)
    # Relative errors. Lower precisions round differently from batch to batch.
    exact = model.runtime.dtype == torch.float32
    tolerance = 1e-4 if exact else 0.1

    def visit(rows: list[Row]) -> list[Visit]:
        return list(visitor.compute(rows, visitor.prepare(rows)))

    def close(name: str, pairs: list[tuple[Any, Any]]) -> Check:
        error = max(_relative_error(*pair) for pair in pairs)
        return Check(name, error <= tolerance, f"relative error {error:.1e}")

    def same(name: str, pairs: list[tuple[Any, Any]]) -> Check:
        agree = sum(ours == theirs for ours, theirs in pairs)
        return Check(name, agree >= (len(pairs) if exact else len(pairs) / 2), f"{agree} of {len(pairs)} agree")

    rows = check_rows()
    batched, singles = visit(rows), [visit([row])[0] for row in rows]
    pairs = list(zip(batched, singles, strict=True))
    yield same(
        "a batch answers as single images do", [(a.answers[k], b.answers[k]) for a, b in pairs for k in a.answers]
    )
    if opaque:
        return
    floats = [name for name, values in batched[0].layers.items() if values.dtype == np.float32]
    yield close(
        "a batch has the states of single images", [(a.layers[n], b.layers[n]) for a, b in pairs for n in floats]
    )
    other = visit([rows[0] | {"image": rows[1]["image"]}])[0]
    seen = "V_mean" if dual else "H_last"
    change = _relative_error(other.layers[seen][-1], singles[0].layers[seen][-1])
    yield Check("another image gives other states", change > 1e-3, f"relative change {change:.1e}")
    if isinstance(model, Opens):
        for name, compared in _against_library(model, questions, rows, batched).items():
            yield (close if isinstance(compared[0][0], np.ndarray) else same)(name, compared)
        yield _check_prompt(model, questions.text(rows[0], "closed"), images_of(rows)[0])


def _against_library(
    model: Opens, questions: Questions, rows: list[Row], visits: list[Visit]
) -> dict[str, list[tuple[Any, Any]]]:
    prompter, images = model.prompter, images_of(rows)
    texts = [[questions.text(row, kind) for row in rows] for kind in questions.kinds]
    *_, open_context = model.read(model.prepare(images, texts))
    scores = model.log_probs(open_context, [_STATEMENT] * len(rows))
    pooling, lens, along, greedy, continuations = [], [], [], [], []
    for i, (row, visit) in enumerate(zip(rows, visits, strict=True)):
        closed, asked_openly = (_inputs(model, images[i], by_image[i]) for by_image in texts)
        end = closed["input_ids"].shape[1] - 1
        hidden, logits = _forward(model, closed, prompter.lead + prompter.number_tokens(row["count"]))
        prompt, answer = hidden[:, : end + 1], end + len(prompter.lead)
        visual = prompt[:, closed["input_ids"][0].cpu() == model.anatomy.image_token]
        expected = {
            "H_last": prompt[:, -1],
            "H_mean": prompt.mean(1),
            "V_last": visual[:, -1],
            "V_mean": visual.mean(1),
        }
        pooling += [(visit.layers[name][:, 0], values) for name, values in expected.items()]
        assert visit.answer_states is not None
        along += [(visit.layers["Answer"][:, 0], hidden[:, answer]), (visit.answer_states.state, hidden[-1, end:])]
        normed = model.anatomy.final_norm(model.runtime.place(hidden[:-1, answer]))
        by_layer = torch.cat([model.logits(normed).cpu(), logits[answer][None]])
        lens += [(visit.layers["Lens_digits"][:, 0], by_layer[:, prompter.digit_tokens])]
        with model.plain() as plain:
            tokens = plain.generate(**asked_openly, max_new_tokens=_NEW_TOKENS, do_sample=False, repetition_penalty=1.0)
        reply = prompter.tokenizer.decode(tokens[0, asked_openly["input_ids"].shape[1] :], skip_special_tokens=True)
        ours = visit.answers["open"][1]
        greedy += [(ours[: len(reply)] if reply[-1:].isdigit() else ours, reply)]  # Ours finishes a number.
        statement = prompter.reply_tokens(_STATEMENT)
        logits = _forward(model, asked_openly, statement)[1][-len(statement) - 1 : -1]
        continuations += [
            (np.array([scores[i][0]]), logits.log_softmax(-1)[range(len(statement)), statement].sum()[None])
        ]
    return {
        "pooled states equal those of output_hidden_states": pooling,
        "the answer position's states equal a plain pass's": along,
        "the lens is norm and head, and ends in the model's logits": lens,
        "decoding is greedy": greedy,
        "cached continuations equal a plain pass": continuations,
    }


def _check_prompt(model: Opens, text: str, image: Image.Image) -> Check:
    ids = _inputs(model, image, text)["input_ids"][0].tolist()
    start = model.prompter.tokenizer.bos_token_id
    doubled = any(ids[i : i + 2] == [start, start] for i in range(len(ids)))
    if model.record.template is None:
        content = [{"type": "image", "image": image}, {"type": "text", "text": text}]
        turn = [{"role": "user", "content": content[::-1] if model.record.text_first else content}]
        theirs = model.prompter.processor.apply_chat_template(
            turn, add_generation_prompt=True, tokenize=True, return_dict=True
        )
        doubled |= ids != [int(token) for token in theirs["input_ids"][0]]
    return Check("the prompt is the processor's own, with no doubled start token", not doubled, f"{len(ids)} tokens")


def _inputs(model: Opens, image: Image.Image, text: str) -> dict[str, Any]:
    return {key: model.runtime.place(value) for key, value in model.prepare([image], [[text]]).inputs[0].items()}


def _forward(model: Opens, inputs: dict[str, Any], reply: list[int]) -> tuple[Tensor, Tensor]:
    """Hidden states [layers, tokens, width] and logits [tokens, vocabulary] of prompt and reply, with no cache."""
    inputs = dict(inputs)
    added = {"input_ids": reply, "attention_mask": [1] * len(reply), "mm_token_type_ids": [0] * len(reply)}
    if "token_type_ids" in inputs:  # All zero where they mark a prefix; otherwise they mark the image.
        added["token_type_ids"] = [int(not inputs["token_type_ids"].any())] * len(reply)
    for key in added.keys() & inputs.keys():
        inputs[key] = torch.cat([inputs[key], inputs[key].new_tensor([added[key]])], 1)
    with model.plain() as plain:
        output = plain(**inputs, output_hidden_states=True)
    hidden = getattr(output, "language_model_outputs", output).hidden_states[1:]
    return torch.cat([layer.float().cpu() for layer in hidden]), output.logits[0].float().cpu()


def _relative_error(ours: Any, theirs: Any) -> float:
    """The worst over all vectors, so that a layer with small states counts as much as one with large ones."""
    ours, theirs = np.asarray(ours), np.asarray(theirs)
    return float((np.linalg.norm(ours - theirs, axis=-1) / np.linalg.norm(theirs, axis=-1)).max())
