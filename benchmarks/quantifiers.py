"""The quantifier study, against a full pass for each statement, rating and choice."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from benchmarks.plain import PlainModel
from benchmarks.subjects import CONFIG, load_white_box, scene_set
from benchmarks.timing import Result, largest_gap, share_equal, timed
from countlens.analyses.config import narrowed
from countlens.analyses.quantifiers.asking import Asker, StatementScore
from countlens.analyses.quantifiers.specs import QuantifierAsking
from countlens.analyses.quantifiers.vocabulary import STATEMENTS
from countlens.datasets.file import Sample
from countlens.datasets.scenes.settings import sample_rows
from countlens.inference.batching import images_of, in_batches
from countlens.models.specs import ModelSource


@dataclass
class _Answers:
    """What a batch of images gave, question by question, and within a question image by image."""

    log_probs: list[float] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)


def quantifiers(source: ModelSource) -> Iterator[Result]:
    model = load_white_box(source, "float32")
    samples = sample_rows(scene_set("quantifier-scenes"), 1)
    asker = Asker(model, narrowed(QuantifierAsking, CONFIG.quantifiers, dtype="float32"))
    plain = PlainModel(model)
    before_reply = model.prompter.tokenizer.decode(model.prompter.lead)

    theirs, plain_s = timed(lambda: _a_pass_each(plain, asker, samples, before_reply))
    ours, ours_s = timed(lambda: _one_batch(asker, samples))
    same = share_equal(ours.texts, theirs.texts)
    note = f"one image; largest gap in log-probability; {same:.0f}% the same ratings, choices and counts"
    yield Result("quantifiers", plain_s, ours_s, largest_gap(ours.log_probs, theirs.log_probs), note)


def _one_batch(asker: Asker, samples: list[Sample]) -> _Answers:
    results = in_batches(samples, len(samples), len(samples), asker.prepare, asker.compute, "ours")
    by_sample = [of_sample for _, of_sample in results]
    answers = _Answers()
    for by_question in zip(*by_sample, strict=True):
        for answer in by_question:
            if isinstance(answer, StatementScore):
                answers.log_probs.append(answer.logprob)
            else:
                answers.texts.append(answer.raw)
    return answers


def _a_pass_each(plain: PlainModel, asker: Asker, samples: list[Sample], before_reply: str) -> _Answers:
    """The asker only words the questions here."""
    by_sample = [asker.questions(sample) for sample in samples]
    answers = _Answers()
    for by_question in zip(*by_sample, strict=True):
        texts = [question.text for question in by_question]
        if by_question[0].method == "logprob":
            for quantifier in STATEMENTS:
                replies = [before_reply + asker.statement(quantifier, sample.label) for sample in samples]
                answers.log_probs += plain.log_probs(images_of(samples), texts, replies)
        else:
            answers.texts += plain.answer(images_of(samples), texts, asker.settings.max_new_tokens)
    return answers
