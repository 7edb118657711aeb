"""The `rows` method: train the answer tokens' rows of the head against the frozen rest.

The frozen rows enter a softmax only through their log-sum-exp, which is computed once. That leaves a
problem of a dozen classes, small enough to train every learning rate side by side.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import log_softmax

from countlens.repair.examples import Examples, Fit
from countlens.repair.heads import OriginalHead

_ANCHOR_BATCH = 256


class Reduced(NamedTuple):
    """States with all that the loss needs of the original head."""

    states: Tensor  # [n, width]
    logits: Tensor  # [n, k], of the trained rows, before any soft cap
    rest: Tensor  # [n], log-sum-exp of the others
    rest_max: Tensor  # [n]

    def take(self, index: Tensor) -> "Reduced":
        return Reduced(*(values[index] for values in self))


def train_rows(head: OriginalHead, train: Examples, validation: Examples, anchors: Tensor, settings: Mapping[str, Any], seed: int) -> Fit:
    """`anchors` are states from prompts that aren't about counting, where the head is held to its old output."""
    tokens = train.token[train.in_number].unique()
    rates = torch.tensor(settings["learning_rates"])
    fit, check, hold = (_reduce(head, tokens, states) for states in (train.state, validation.state, anchors))
    targets, check_targets = _classes(train, tokens), _classes(validation, tokens)

    # Adam's steps don't depend on the gradient's scale, so scaling a copy's change sets its learning rate.
    steps = torch.zeros(len(rates), len(tokens), head.weight.shape[1], requires_grad=True)
    optimizer = torch.optim.Adam([steps], lr=1, fused=True)

    def outcomes(data: Reduced, rest: Tensor, change: Tensor) -> Tensor:
        """[rates, n, k + 1]: the trained rows' logits, then the rest as one."""
        logits = head.cap(data.logits + data.states @ change.mT)
        return torch.cat([logits, rest.expand(len(change), -1)[..., None]], -1)

    old = log_softmax(outcomes(hold, hold.rest, steps.detach()[:1]), -1)
    generator = torch.Generator().manual_seed(seed)
    best = (-1.0, 0.0, 0, steps.detach()[0])
    for epoch in range(1, settings["epochs"] + 1):
        for index in train.batches(settings["batch_size"], generator):
            change = rates[:, None, None] * steps
            batch = fit.take(index)
            log_p = log_softmax(outcomes(batch, batch.rest, change), -1)
            loss = -log_p[:, torch.arange(len(index)), targets[index]].sum() / settings["batch_size"]
            if settings["anchor_weight"] and len(anchors):
                drawn = torch.randint(len(anchors), (_ANCHOR_BATCH,), generator=generator)
                batch = hold.take(drawn)
                drift = old[:, drawn] - log_softmax(outcomes(batch, batch.rest, change), -1)
                loss = loss + settings["anchor_weight"] * (old[:, drawn].exp() * drift).sum() / _ANCHOR_BATCH
            optimizer.zero_grad()
            loss.backward()  # type: ignore[no-untyped-call]
            optimizer.step()
        change = rates[:, None, None] * steps.detach()
        scores = validation.accuracy(outcomes(check, check.rest_max, change).argmax(-1) == check_targets)
        if (score := float(scores.max())) > best[0]:
            winner = int(scores.argmax())
            best = (score, settings["learning_rates"][winner], epoch, change[winner])
    score, rate, epoch, change = best
    return Fit(tokens, head.weight[tokens].float() + change, rate, epoch, score)


def _reduce(head: OriginalHead, tokens: Tensor, states: Tensor) -> Reduced:
    parts = []
    for chunk, logits in head.chunks(states):
        rest = head.cap(logits).index_fill(1, tokens, -torch.inf)
        parts.append((chunk, logits[:, tokens], rest.logsumexp(1), rest.amax(1)))
    return Reduced(*(torch.cat(values) for values in zip(*parts, strict=True)))


def _classes(examples: Examples, tokens: Tensor) -> Tensor:
    """Before and after the number, the right class is the rest: no digit may fire there."""
    matches = examples.token[:, None] == tokens
    unseen = examples.in_number & ~matches.any(1)
    return torch.where(matches.any(1), matches.int().argmax(1), torch.where(unseen, -1, len(tokens)))
