"""The `rows` method: train the answer tokens' rows of the head against the frozen rest.

The frozen rows enter a softmax only through their log-sum-exp, which is computed once. That leaves a
problem of a dozen classes, small enough to train every learning rate side by side.

Left to itself, training makes digits fire in any text. So the loss also counts the squared change of the
rows' logits on anchor states, from prompts that aren't about counting. Training runs in coordinates in
which that penalty is a plain sum of squares.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import log_softmax

from countlens.analyses.repair.examples import Anchors, Examples, Fit, Lesson
from countlens.analyses.repair.heads import OriginalHead
from countlens.analyses.repair.methods import Settings

# An anchor counts for more the likelier a digit is there, since only then can a change alter the text.
_WEIGHT_POWER, _LEAST_WEIGHT = 0.25, 0.05
# Directions that no anchor happens to take are held too, at this share of the average.
_SHRINKAGE = 0.1


class _Reduced(NamedTuple):
    """States with all that the loss needs of the original head."""

    states: Tensor  # [n, width], in the training coordinates
    logits: Tensor  # [n, k], of the trained rows, before any soft cap
    rest: Tensor  # [n], log-sum-exp of the others
    rest_max: Tensor  # [n]


def fit(lesson: Lesson, settings: Settings, seed: int) -> Fit:
    head, train, validation, anchors, _ = lesson
    tokens = train.token[train.in_number].unique()
    basis = torch.eye(head.weight.shape[1]) if anchors is None else _whitening(head, tokens, anchors)
    taught, check = (_reduce(head, tokens, examples.state, basis) for examples in (train, validation))
    targets = _classes(train, tokens)

    # Adam's steps don't depend on the gradient's scale, so scaling a copy's change sets its learning rate.
    rates = torch.tensor(settings["learning_rates"])[:, None, None]
    steps = torch.zeros(len(rates), len(tokens), len(basis), requires_grad=True)
    optimizer = torch.optim.Adam([steps], fused=True)

    def outcomes(data: _Reduced, rest: Tensor, index: Tensor | slice) -> Tensor:
        """[rates, n, k + 1]: the trained rows' logits, then the rest as one."""
        logits = head.cap(data.logits[index] + data.states[index] @ (rates * steps).mT)
        return torch.cat([logits, rest[index].expand(len(rates), -1)[..., None]], -1)

    generator = torch.Generator().manual_seed(seed)
    for epoch in range(settings["epochs"]):
        optimizer.param_groups[0]["lr"] = 1 - epoch / settings["epochs"]
        for index in train.batches(settings["batch_size"], generator):
            log_p = log_softmax(outcomes(taught, taught.rest, index), -1)[:, torch.arange(len(index)), targets[index]]
            loss = -log_p.sum() / settings["batch_size"] + settings["anchor_weight"] * (rates * steps).square().sum()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()

    with torch.no_grad():
        scores = validation.accuracy(
            outcomes(check, check.rest_max, slice(None)).argmax(-1) == _classes(validation, tokens)
        )
        best = int(scores.argmax())
        rows = head.weight[tokens].float() + (rates * steps)[best] @ basis.T
    return Fit(tokens, rows, settings["learning_rates"][best], settings["epochs"], float(scores[best]))


def _whitening(head: OriginalHead, tokens: Tensor, anchors: Anchors) -> Tensor:
    """A basis [width, width] in which a unit step changes a logit by about 1 on the anchors."""
    states = anchors.states.float()
    logits = head.cap(states @ head.weight[tokens].float().T + head.bias[tokens].float())
    weights = (_WEIGHT_POWER * (logits.logsumexp(1) - anchors.log_norm)).exp() + _LEAST_WEIGHT
    variances, directions = torch.linalg.eigh((states * weights[:, None]).T @ states / weights.sum())
    basis: Tensor = directions * (variances + _SHRINKAGE * variances.mean()).rsqrt()
    return basis


def _reduce(head: OriginalHead, tokens: Tensor, states: Tensor, basis: Tensor) -> _Reduced:
    parts = []
    for chunk, logits in head.chunks(states):
        trained = logits[:, tokens]
        rest = head.cap(logits).index_fill_(1, tokens, -torch.inf)
        parts.append((chunk @ basis, trained, rest.logsumexp(1), rest.amax(1)))
    return _Reduced(*(torch.cat(values) for values in zip(*parts, strict=True)))


def _classes(examples: Examples, tokens: Tensor) -> Tensor:
    """Before and after the number, the right class is the rest: no digit may fire there."""
    matches = examples.token[:, None] == tokens
    unseen = examples.in_number & ~matches.any(1)
    return torch.where(matches.any(1), matches.int().argmax(1), torch.where(unseen, -1, len(tokens)))
