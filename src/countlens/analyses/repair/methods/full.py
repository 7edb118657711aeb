"""The `full` method: the paper's fine-tuning of the whole output matrix, with its optimiser settings."""

import torch
from torch.nn.functional import cross_entropy, linear

from countlens.analyses.repair.examples import Fit, Lesson
from countlens.analyses.repair.methods import Settings
from countlens.core.jobs import progress
from countlens.inference.states import END


def fit(lesson: Lesson, settings: Settings, seed: int) -> Fit:
    """Like the paper, train on the answer position alone, where a reply is one token.

    A model that says something first, or a count of several tokens, needs its other positions held in place.
    """
    if not lesson.train.multi_token and lesson.train.step.min() == 0:
        lesson = lesson._replace(train=lesson.train.at_answer(), validation=lesson.validation.at_answer())
    fits = (_fit(lesson, settings, rate, seed) for rate in settings["learning_rates"])
    return max(fits, key=lambda fit: fit.validation_accuracy)


def _fit(lesson: Lesson, settings: Settings, rate: float, seed: int) -> Fit:
    head, train, validation, _, device = lesson
    # In float16, Adam's epsilon rounds to zero.
    dtype = torch.float32 if head.weight.dtype == torch.float16 else head.weight.dtype
    weight = head.weight.to(device, dtype, copy=True).requires_grad_()
    bias = head.bias.to(weight)
    states, check_states = (examples.state.to(weight) for examples in (train, validation))
    targets, check_targets = (e.token.where(e.token != END, head.stamp["end_token"]) for e in (train, validation))
    optimizer = torch.optim.AdamW([weight], lr=rate, weight_decay=0.01)
    plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer, "max", factor=0.5, patience=5)
    generator = torch.Generator().manual_seed(seed)
    best = Fit(torch.arange(len(weight)), head.weight, rate, 0, -1.0)
    for epoch in progress(range(1, settings["epochs"] + 1), f"full head at {rate:g}"):
        for index in train.batches(settings["batch_size"], generator):
            optimizer.zero_grad()
            cross_entropy(linear(states[index], weight, bias), targets[index].to(device)).backward()
            optimizer.step()
        with torch.no_grad():
            predicted = torch.cat([linear(chunk, weight, bias).argmax(1) for chunk in check_states.split(512)])
        score = float(validation.accuracy(predicted.cpu() == check_targets))
        plateau.step(score)
        if score > best.validation_accuracy:
            best = best._replace(rows=weight.detach().to("cpu", copy=True), epoch=epoch, validation_accuracy=score)
    return best
