"""What a model gives for a batch of pictures: its answer in every way of asking, and the states that are kept."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any, NamedTuple, Protocol

import torch
from PIL.Image import Image
from torch import Tensor

from countlens.datasets.file import Picture, Sample
from countlens.inference.batching import images_of
from countlens.inference.questions import Questions
from countlens.inference.recording import finite_arrays, one_sample, record_states
from countlens.inference.specs import Keep, WayOfAsking
from countlens.inference.states import AnswerStates, Array
from countlens.inference.tiles import TileReply, cut_tiles, encode_tiles
from countlens.inference.ways import BUILT_IN
from countlens.models.counts import Count
from countlens.models.local.generative import WhiteBox
from countlens.models.protocols import Answers, HasCounter, Matches, Model, Served, Usage
from countlens.models.replies import ServerReply


class Answer(NamedTuple):
    question: str
    raw: str
    cut_off: bool = False
    server: ServerReply | None = None
    counted: Count | None = None  # If a counter gave the answer
    usage: Usage | None = None  # None for a model that writes no text
    tiles: tuple["Answer", ...] = ()  # The answers about the image's tiles, if the way of asking has those
    resized: tuple[int, int] | None = None  # The size at which the model saw the image

    def added_cells(self) -> dict[str, object]:
        """Its further columns in the answers file. The tokens are those of the whole image and the tiles together."""
        cells: dict[str, object] = {}
        usages = [answer.usage for answer in (self, *self.tiles) if answer.usage]
        for column, counts in zip(Usage._fields, zip(*usages, strict=True), strict=False):
            cells[column] = None if None in counts else sum(counts)
        if self.tiles:
            cells["tile_replies"] = encode_tiles(TileReply(tile.raw, tile.cut_off) for tile in self.tiles)
        if self.resized:
            cells["resized_width"], cells["resized_height"] = self.resized
        return cells


@dataclass(frozen=True)
class Prediction:
    """What any kind of model gives for one sample."""

    answers: dict[str, Answer] = field(default_factory=dict)  # By the name of the way of asking
    layers: dict[str, Array] = field(default_factory=dict)  # [layers, 1, ...] for each representation
    answer_states: AnswerStates | None = None


class Predictor(Protocol):
    def prepare(self, pictures: list[Picture], /) -> object:
        """Turn a batch into the model's input. Runs in the background."""

    def compute(self, pictures: list[Picture], prepared: Any, /) -> list[list[Prediction]]:
        """For each picture, a prediction for each of its samples. All pictures of a batch have equally many."""


def predictor_for(model: Model, questions: Questions, keep: Keep) -> Predictor:
    if isinstance(model, Answers):
        return TextPredictor(model, questions, keep)
    if isinstance(model, Matches):
        return CaptionPredictor(model, questions, keep)
    if isinstance(model, HasCounter):
        return CountedCaptionPredictor(model, predictor_for(model.base_model(), questions, "nothing"), questions)
    raise TypeError(f"{type(model).__name__} neither answers nor matches captions.")


class _Request(NamedTuple):
    """Ways of asking that are put to one encoding of a batch's images, or of one tile of each."""

    ways: list[WayOfAsking]
    prompts: Any
    is_tile: bool = False


@dataclass(frozen=True)
class TextPredictor:
    """Asks a model that writes. All questions about a picture with one system prompt share one encoding of it."""

    model: Answers[Any, Any]
    questions: Questions
    keep: Keep

    def prepare(self, pictures: list[Picture]) -> list[_Request]:
        images = images_of(pictures)
        requests = []
        for ways in self._asked_together():
            requests.append(_Request(ways, self._prompts(images, pictures, ways)))
            if tiled := [way for way in ways if way.tiles]:
                for tiles in zip(*map(cut_tiles, images), strict=True):
                    requests.append(_Request(tiled, self._prompts(tiles, pictures, tiled), is_tile=True))
        return requests

    def compute(self, pictures: list[Picture], requests: list[_Request]) -> list[list[Prediction]]:
        """The first way of the first request gives the states, if any are kept."""
        turns = _turns(pictures)
        by_turn: list[list[Prediction]] = []
        for request in requests:
            pools = request is requests[0] and self.keep in ("layers", "encoder")
            contexts = self.model.read(request.prompts, pool=len(turns) if pools else 0)
            cases = product(request.ways, enumerate(turns))
            for (way, (turn, samples)), context in zip(cases, contexts, strict=True):
                answers = self._with_sizes(self._answers(context, samples, way), way, request)
                if turn == len(by_turn):
                    by_turn.append(self._with_states(context, samples))
                for prediction, answer in zip(by_turn[turn], answers, strict=True):
                    _add_answer(prediction, way, answer, request.is_tile)
        return _by_picture(by_turn)

    def _asked_together(self) -> list[list[WayOfAsking]]:
        """A system prompt stands before the image, so only ways with the same one can share the image's cache.

        A server gets all the questions of a batch at once, under one token limit. So there each limit is a batch too.
        """
        groups: dict[tuple[str, int], list[WayOfAsking]] = {}
        for way in self.questions.ways:
            limit = way.max_new_tokens if isinstance(self.model, Served) else 0
            groups.setdefault((way.system, limit), []).append(way)
        return list(groups.values())

    def _prompts(self, images: Sequence[Image], pictures: list[Picture], ways: list[WayOfAsking]) -> object:
        texts = []
        for way, samples in product(ways, _turns(pictures)):
            texts.append([self.questions.text(sample, way) for sample in samples])
        return self.model.prepare(images, texts, ways[0].system)

    def _answers(self, context: Any, samples: list[Sample], way: WayOfAsking) -> list[Answer]:
        generated = self.model.generate(context, way.max_new_tokens)
        replies = self.model.details(context) if isinstance(self.model, Served) else [None] * len(samples)
        texts = [self.questions.text(sample, way) for sample in samples]
        counts = generated.counts or [None] * len(samples)
        usage: Sequence[Usage | None] = generated.usage or [None] * len(samples)
        return list(map(Answer, texts, generated.texts, generated.cut_off, replies, counts, usage))

    def _with_sizes(self, answers: list[Answer], way: WayOfAsking, request: _Request) -> list[Answer]:
        """Only the replies to a prompt from the config can be read as points."""
        if way.name in BUILT_IN or not isinstance(self.model, WhiteBox):
            return answers
        sizes = self.model.prompter.resized(request.prompts)
        if sizes is None:
            return answers
        return [answer._replace(resized=size) for answer, size in zip(answers, sizes, strict=True)]

    def _with_states(self, context: Any, samples: list[Sample]) -> list[Prediction]:
        """A prediction for each sample, still without answers."""
        if self.keep == "nothing":
            return [Prediction() for _ in samples]
        if self.keep == "encoder":
            layers = finite_arrays({"Enc": context.pooled["Enc"]})
            return [Prediction(layers=one_sample(layers, index)) for index in range(len(samples))]
        assert isinstance(self.model, WhiteBox)
        counts = [sample.count for sample in samples]
        layers, along_answers = record_states(self.model, context, counts, all_layers=self.keep == "layers")
        return [Prediction({}, one_sample(layers, index), states) for index, states in enumerate(along_answers)]


@dataclass(frozen=True)
class CaptionPredictor:
    """Asks a dual encoder, whose answer is the option with the nearest caption."""

    model: Matches
    questions: Questions
    keep: Keep

    def prepare(self, pictures: list[Picture]) -> dict[str, Tensor]:
        return self.model.prepare(images_of(pictures))

    def compute(self, pictures: list[Picture], pixels: dict[str, Tensor]) -> list[list[Prediction]]:
        pooled = self.model.look(pixels)
        kept = {"layers": ["Enc", "V_mean"], "encoder": ["Enc"]}.get(self.keep, [])
        layers = {name: values for name, values in finite_arrays(pooled).items() if name in kept}
        by_turn = []
        for samples in _turns(pictures):
            predictions = [Prediction(layers=one_sample(layers, index)) for index in range(len(samples))]
            for way in self.questions.ways:
                answers = self._answers(pooled["Enc"][0], samples, way)
                for prediction, answer in zip(predictions, answers, strict=True):
                    prediction.answers[way.name] = answer
            by_turn.append(predictions)
        return _by_picture(by_turn)

    def _answers(self, embeddings: Tensor, samples: list[Sample], way: WayOfAsking) -> list[Answer]:
        captions = [self.questions.captions(sample, way) for sample in samples]
        similarities = self.model.similarities(embeddings, [list(by_option.values()) for by_option in captions])
        answers = []
        for index, (by_option, scores) in enumerate(zip(captions, similarities, strict=True)):
            if not torch.isfinite(scores).all():
                raise FloatingPointError(index)
            nearest = list(by_option)[int(scores.argmax())]
            answers.append(Answer(" | ".join(by_option.values()), str(nearest)))
        return answers


@dataclass(frozen=True)
class CountedCaptionPredictor:
    """Asks a dual encoder that has a counter. That answers where the captions count a label that it knows."""

    model: HasCounter
    of_base: Predictor
    questions: Questions

    def prepare(self, pictures: list[Picture]) -> object:
        return self.of_base.prepare(pictures)

    def compute(self, pictures: list[Picture], pixels: object) -> list[list[Prediction]]:
        by_picture = self.of_base.compute(pictures, pixels)
        counting_ways = [way.name for way in self.questions.ways if way.factor == "count"]
        if not counting_ways:
            return by_picture
        for picture, image, predictions in zip(pictures, images_of(pictures), by_picture, strict=True):
            counts = self.model.counts(image, [sample.label for sample in picture.samples])
            for sample, prediction, count in zip(picture.samples, predictions, counts, strict=True):
                if count is None or sample.captions:  # A photo's own captions may say more than its label.
                    continue
                for name in counting_ways:
                    prediction.answers[name] = prediction.answers[name]._replace(raw=str(count.value), counted=count)
        return by_picture


def _add_answer(prediction: Prediction, way: WayOfAsking, answer: Answer, is_tile: bool) -> None:
    """An answer about a tile joins the one about the whole image, which comes first."""
    if is_tile:
        whole = prediction.answers[way.name]
        answer = whole._replace(tiles=(*whole.tiles, answer))
    prediction.answers[way.name] = answer


def _turns(pictures: Sequence[Picture]) -> list[list[Sample]]:
    """The first sample of each picture, then the second of each, and so on."""
    return [list(turn) for turn in zip(*(picture.samples for picture in pictures), strict=True)]


def _by_picture(by_turn: list[list[Prediction]]) -> list[list[Prediction]]:
    return [list(of_picture) for of_picture in zip(*by_turn, strict=True)]
