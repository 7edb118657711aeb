"""What `countlens check` does with a model."""

import time
from typing import Any, NamedTuple

import torch

from countlens.analyses.plan import Plan
from countlens.cli.cost import expected
from countlens.datasets.file import Picture, Sample
from countlens.datasets.roles import BASELINE
from countlens.datasets.scenes.settings import sample_rows
from countlens.inference.batching import images_of, in_batches
from countlens.inference.conformance import check_model
from countlens.inference.predictions import Answer, Prediction, predictor_for
from countlens.inference.questions import Questions
from countlens.models.load import build_model, connect
from countlens.models.local.fetch import fetch_model
from countlens.models.local.generative import WhiteBox
from countlens.models.local.runtime import choose_runtime
from countlens.models.protocols import Answers, Model, Served
from countlens.scoring.parsing import after_thought, opened_thought, parse_count
from countlens.scoring.reading import read_answer, read_count

_SAMPLES = 16
_SHOWN = 6
_LONG_ANSWER = 128


class _Tried(NamedTuple):
    sample: Sample
    prediction: Prediction


def try_model(plan: Plan, name: str) -> bool:
    """Print the model's checks, some of its answers and its pace. Returns whether its results can be trusted."""
    model = _load(plan, name)
    passed = isinstance(model, Served) or _conforms(model, plan)
    tried, seconds_an_image = _ask(model, plan, name)

    _show_answers(model, tried)
    if isinstance(model, Answers) and not _counts_at_once(model, name, tried):
        passed = False
    if isinstance(model, WhiteBox) and tried[0].prediction.answer_states:
        _compare_read_out(model, tried)

    whole = expected(plan, name, seconds_an_image)
    print(f"\n{seconds_an_image:.2f} s an image, so {whole} of inference in the study '{plan.config.study}'.")
    print("All checks passed." if passed else "Some checks FAILED: don't trust this model's results.")
    return passed


def _load(plan: Plan, name: str) -> Model:
    entry = plan.entry(name)
    if connection := entry.connection:
        model = connect(fetch_model(name, entry.source), connection, None)
        print(f"{entry.checkpoint} on the server at {connection.url}\n")
        return model
    runtime = choose_runtime(plan.device(name), plan.precision(name).dtype)
    model = build_model(fetch_model(name, entry.source), runtime)
    print(f"{entry.checkpoint} at {model.record.revision[:12]}, on {runtime}\n")
    return model


def _conforms(model: Model, plan: Plan) -> bool:
    passed = True
    for check in check_model(model, plan.config.prompts):
        print(f"  {'ok    ' if check.passed else 'FAILED'}  {check.name} ({check.detail})", flush=True)
        passed &= check.passed
    return passed


def _ask(model: Model, plan: Plan, name: str) -> tuple[list[_Tried], float]:
    """Some of the baseline's scenes, asked as the study would; and the seconds that an image takes."""
    asking = plan.inference(name, BASELINE)
    predictor = predictor_for(model, Questions(asking.ways), asking.keep)
    pictures = list(map(Picture.of, sample_rows(plan.scenes(BASELINE), _SAMPLES)))
    start = time.perf_counter()
    results = in_batches(pictures, len(pictures), plan.batch_size(name), predictor.prepare, predictor.compute, name)
    tried = [_Tried(picture.samples[0], prediction) for picture, (prediction,) in results]
    return tried, (time.perf_counter() - start) / len(pictures)


def _first_answer(prediction: Prediction) -> Answer:
    """In the way of asking whose states are kept."""
    return next(iter(prediction.answers.values()))


def _show_answers(model: Model, tried: list[_Tried]) -> None:
    question = _first_answer(tried[0].prediction).question
    prompt = model.prompter.render(question) if isinstance(model, WhiteBox) else question
    print(f"\nPrompt: {prompt!r}\n")
    for sample, prediction in tried[:_SHOWN]:
        answers = ", ".join(f"{way} {answer.raw!r}" for way, answer in prediction.answers.items())
        print(f"  {sample.count} {sample.label}: {answers}")


def _counts_at_once(model: Answers[Any, Any], name: str, tried: list[_Tried]) -> bool:
    """False for a model that the token limit mostly stops while it still thinks or talks."""
    thought_tag = opened_thought(model.prompter.render("")) if isinstance(model, WhiteBox) else ""
    answers: list[Answer] = []
    unread: list[tuple[Sample, Answer]] = []
    for sample, prediction in tried:
        for answer in prediction.answers.values():
            answers.append(answer)
            if read_answer(thought_tag + answer.raw, sample.label, answer.cut_off) is None:
                unread.append((sample, answer))
    n_cut_off = sum(answer.cut_off for answer in answers)
    print(f"\nOf {len(answers)} answers, {n_cut_off} were cut off and {len(unread)} give no count.")

    thinks = bool(thought_tag) or any(after_thought(answer.raw) != answer.raw for answer in answers)
    if thinks:
        print(
            "The model thinks before it counts. If its chat template has a switch, set it in the catalog entry, "
            "such as `template_options: {enable_thinking: false}`. Probes and repair need the count to come first."
        )
    stopped = [(sample, answer) for sample, answer in unread if answer.cut_off]
    if not stopped:
        return True

    sample, answer = stopped[0]
    context = next(model.read(model.prepare(images_of([sample]), [[answer.question]])))
    longer = model.generate(context, _LONG_ANSWER)
    counts_late = not longer.cut_off[0] and read_count(thought_tag + longer.texts[0], sample.label) is not None
    if not (thinks or counts_late):
        return True
    cause = "" if thinks else "The model talks before it counts. "
    print(f"Given {_LONG_ANSWER} tokens, it says {longer.texts[0]!r}.")
    print(f"{cause}Raise `max_new_tokens` in catalog.{name}.")
    return len(stopped) <= len(answers) / 2


def _compare_read_out(model: WhiteBox, tried: list[_Tried]) -> None:
    agreeing = 0
    for _, prediction in tried:
        agreeing += _read_out(model, prediction) == parse_count(_first_answer(prediction).raw)
    print(f"\nThe answer position's read-out agrees with generation on {agreeing} of {len(tried)} images.")
    if agreeing < len(tried):
        print("Where it doesn't, the lens and the repair's `before` understate the model: read `before_generated`.")


def _read_out(model: WhiteBox, prediction: Prediction) -> int | None:
    """The count that the head gives at the answer position."""
    along_answer = prediction.answer_states
    assert along_answer is not None
    state = torch.from_numpy(along_answer.state[along_answer.step == 0])
    token = int(model.logits(model.runtime.place(state)).argmax())
    return parse_count(model.prompter.tokenizer.decode([token], skip_special_tokens=True))
