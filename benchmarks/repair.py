"""Training the digits' rows of a head, against the counting paper's fine-tuning of all of it."""

from collections.abc import Iterator

import torch
from torch import Tensor

from benchmarks.states import constructed
from benchmarks.subjects import CONFIG, load_white_box, precisions
from benchmarks.timing import Result, timed
from countlens.analyses.config import narrowed
from countlens.analyses.repair.examples import Examples, TrainingSet
from countlens.analyses.repair.heads import CHUNK, OriginalHead
from countlens.analyses.repair.methods import full, rows
from countlens.analyses.repair.specs import HeadTraining
from countlens.analyses.repair.stamps import OriginalHeadStamp
from countlens.models.local.runtime import choose_runtime
from countlens.models.specs import ModelSource

_SIGNAL = 5  # A repaired head then scores 50 to 70%, as SmolVLM-500M's does.
_DIGIT_LEAD = 25  # Added to each digit's logit: a real model's states already favour digits over all other tokens.
# The rate that the default search picks for both methods. At lower ones, neither converges in so few epochs.
_SETTINGS = narrowed(HeadTraining, CONFIG.repair, learning_rates=[1e-2], anchor_weight=0)
_SHORTENED = narrowed(HeadTraining, _SETTINGS, epochs=15)  # Each epoch of the control takes the same time.


def repair(source: ModelSource) -> Iterator[Result]:
    """The head is the model's own. Our method computes in float32 anyway, and the paper's gains from bfloat16."""
    model = load_white_box(source, "auto")
    weight = model.head.weight.cpu()
    digits = model.prompter.digit_tokens
    del model
    for dtype, case in precisions("repair").items():
        yield _repair(case, weight.to(getattr(torch, dtype)), digits)


def _repair(case: str, weight: Tensor, digits: list[int]) -> Result:
    train, validation, test = _examples(weight, digits)
    stamp = OriginalHeadStamp.model_construct(softcap=None, end_token=0)  # Training reads no other field.
    head = OriginalHead(weight, weight.new_zeros(len(weight)), [], stamp)
    device = choose_runtime().device
    data = TrainingSet(head, train, validation, device=device)

    # A warm-up, since the first optimiser imports much.
    rows.fit(TrainingSet(head, validation, validation), narrowed(HeadTraining, _SETTINGS, epochs=1), seed=0)
    _, ours_s = timed(lambda: rows.fit(data, _SETTINGS, seed=0))
    of_rows = rows.fit(data, _SHORTENED, seed=0)
    of_whole, shortened_s = timed(lambda: full.fit(data, _SHORTENED, seed=0))
    plain_s = shortened_s * _SETTINGS.epochs / _SHORTENED.epochs

    ours = _accuracy(weight.index_copy(0, of_rows.tokens, of_rows.rows.to(weight)), test)
    theirs = _accuracy(of_whole.rows, test)
    note = (
        f"{len(train.state)} states, {_SETTINGS.epochs} epochs, no anchors; the control's time is scaled up from "
        f"{_SHORTENED.epochs} epochs; accuracy after those {ours:.1f} (on cpu) minus {theirs:.1f} (on {device})"
    )
    return Result(case, plain_s, ours_s, ours - theirs, note)


def _examples(weight: Tensor, digits: list[int]) -> tuple[Examples, Examples, Examples]:
    """Constructed states with one position each, split by chain into training, validation and test."""
    samples, features = constructed(colors=1, chains=160, width=weight.shape[1], signal=_SIGNAL)
    raises_each_digit = torch.linalg.pinv(weight[digits].float()).sum(1)  # [width], by a logit of 1
    examples = Examples(
        state=torch.from_numpy(features) + _DIGIT_LEAD * raises_each_digit,
        sample=torch.arange(len(samples)),
        step=torch.zeros(len(samples), dtype=torch.long),
        token=torch.tensor([digits[count] for count in samples["count"]]),
    )
    chain = samples["group"]
    return examples.of(chain < 7), examples.of(chain.between(7, 10)), examples.of(chain > 10)


def _accuracy(weight: Tensor, test: Examples) -> float:
    predicted = torch.cat([(states.to(weight) @ weight.T).argmax(1) for states in test.state.split(CHUNK)])
    return 100 * float((predicted == test.token).float().mean())
